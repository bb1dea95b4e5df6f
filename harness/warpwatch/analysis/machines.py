"""Change points in the series of one machine, which share their runs: `detect_together`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from warpwatch.analysis.candidates import SHORTEST_LEVEL
from warpwatch.analysis.changes import NOISE_FLOOR, ChangePoint, Detection, described, detect_changes
from warpwatch.analysis.lookalikes import Step
from warpwatch.analysis.noise import Floats, Numbers, median, noise_width
from warpwatch.analysis.panel import LEAST_OTHERS, JointStep, Member, Panel
from warpwatch.analysis.steps import NEAR, find_steps

MACHINE_LIMIT = 0.07  # the most, in all, that a series' joint steps are put down to the machine with no other evidence
SERIES_LIMIT = 0.1  # and the most that any one of them may be in the series itself
ALIKE = 2.0  # a series that moved more than this many times as far as the rest has a step of its own
FOLLOWING_SCORE = 3.0  # standard errors of correlation that show a series to follow the rest from run to run
CALMER = 0.95  # of its jumps, the most that a series may keep if taking out the machine's noise is to be worth it
SLIGHT_WIDTHS = 0.9  # of the noise as measured; a calmer series still wanders as far as it did
CLEAR_WIDTHS = 3.0  # of the calmer series' noise; a step of so many is not slight, however noisy the machine is
PLAIN_WIDTHS = 2.0  # a step of so many noise widths stands whatever the other series did
_LEAST_POINTS = 2 * SHORTEST_LEVEL


@dataclass(frozen=True)
class Track:
    """A noisy series with no gaps. Equal places are the same run, and equal benchmarks are cases of the same code."""

    benchmark: str
    places: Numbers
    values: Floats
    least_step: float


@dataclass(frozen=True)
class Sharing:
    joint: JointStep
    small: bool  # so small that it is the machine's, unless something speaks for a commit


@dataclass(frozen=True)
class TrackChanges:
    found: Detection
    shared: Mapping[int, Sharing] = field(default_factory=dict)  # by the position of a change


def detect_together(tracks: Sequence[Track], *, presumed: bool = False) -> list[TrackChanges]:
    """Finds each track's steps with the machine's noise taken out, and tells which of them the rest took too.

    `presumed` says that nothing names the machine, so that a track counts only if its noise follows the others'.
    """
    results = [TrackChanges(detect_changes(track.values, least_step=track.least_step)) for track in tracks]
    chosen = [at for at, track in enumerate(tracks) if len(track.values) >= _LEAST_POINTS and track.values.min() > 0]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(tracks[at].benchmark for at in chosen))}
    if len(numbers) <= LEAST_OTHERS:
        return results
    members = [_member(numbers[tracks[at].benchmark], tracks[at], results[at].found) for at in chosen]
    panel = Panel(members)
    for index, (at, member) in enumerate(zip(chosen, members, strict=True)):
        found, part = results[at].found, _machines_part(member, panel.others(index))
        if part is not None:
            found = _looked_again(member, part, found, panel, tracks[at].least_step)
        if part is not None or not presumed:
            own_noise = member.jitter if part is None else noise_width(member.logs - part, NOISE_FLOOR)
            results[at] = TrackChanges(found, _shared(member, found, panel, own_noise))
    return results


def _member(benchmark: int, track: Track, found: Detection) -> Member:
    """Its own steps are left out of its residuals, so that no step is ever subtracted from another series."""
    logs = np.log(track.values)
    residuals = logs.copy()
    for start, stop in pairwise([0, *(point.position for point in found.changes), len(logs)]):
        residuals[start:stop] -= median(logs[start:stop])
    return Member(benchmark, track.places, logs, residuals, noise_width(logs, NOISE_FLOOR))


def _machines_part(member: Member, others: Floats) -> Floats | None:
    """What of this series' noise is the machine's, if that is worth taking out.

    The weight is fitted to the jumps between neighbours, so that it owes nothing to a step.
    """
    own, theirs = np.diff(member.residuals) / member.jitter, np.diff(others)
    bounded_own, bounded_theirs = np.tanh(own / 3), np.tanh(theirs / 3)
    error = ((bounded_own @ bounded_own) * (bounded_theirs @ bounded_theirs) / len(own)) ** 0.5
    if bounded_own @ bounded_theirs <= FOLLOWING_SCORE * error:
        return None
    weight = 0.5
    # Each round trusts a jump less the worse it fits, since a series has spikes of its own.
    for _ in range(5):
        trusted = theirs / (1 + ((own - weight * theirs) / 1.5) ** 2)
        weight = float(trusted @ own / (trusted @ theirs))
    left, whole = (np.minimum(np.abs(jumps), 4).sum() for jumps in (own - weight * theirs, own))
    return weight * member.jitter * others if weight > 0 and left < CALMER * whole else None


def _looked_again(member: Member, part: Floats, alone: Detection, panel: Panel, least_step: float) -> Detection:
    """The steps of the calmer series, and those of the series alone that are plain or that the rest took too."""
    everywhere = np.arange(len(member.logs))
    calmer = find_steps(member.logs - part, NOISE_FLOOR, least_step, logarithmic=True)
    as_measured = described(calmer, member.logs, everywhere, least_step).changes
    slight = min(SLIGHT_WIDTHS * member.jitter, CLEAR_WIDTHS * noise_width(member.logs - part, NOISE_FLOOR))
    # A series that stood still while the rest moved has not changed.
    kept = [
        step
        for step, point in zip(calmer, as_measured, strict=True)
        if 2 * _size(point) * step.size > step.size**2 and abs(_size(point)) >= least_step and abs(step.size) >= slight
    ]
    steps: list[Step | ChangePoint] = [*kept]
    for point in alone.changes:
        first, last = point.earliest - SHORTEST_LEVEL, point.latest + SHORTEST_LEVEL
        if not any(first < step.position < last for step in kept) and (
            abs(_size(point)) >= PLAIN_WIDTHS * member.jitter or _joint_step(member, point, panel, member.jitter)
        ):
            steps.append(point)
    return described(sorted(steps, key=lambda step: step.position), member.logs, everywhere, least_step)


def _shared(member: Member, found: Detection, panel: Panel, own_noise: float) -> dict[int, Sharing]:
    shared, total = {}, 0.0
    for point in found.changes:
        if joint := _joint_step(member, point, panel, own_noise):
            # Small steps must not add up to a large regression that nobody is asked about.
            small = max(abs(joint.size), abs(total + joint.size)) < math.log1p(MACHINE_LIMIT)
            small = small and abs(_size(point)) < math.log1p(SERIES_LIMIT)
            total += joint.size * small
            shared[point.position] = Sharing(joint, small)
    return shared


def _joint_step(member: Member, point: ChangePoint, panel: Panel, own_noise: float) -> JointStep | None:
    """The step of the whole machine that this one is part of. A series with more noise of its own may stray further."""
    near = member.places[max(point.earliest, point.position - NEAR) : min(point.latest, point.position + NEAR) + 1]
    least = abs(_size(point)) - own_noise / 2
    joints = filter(None, map(panel.joint_step, near.tolist()))
    alike = [joint for joint in joints if joint.size * _size(point) > 0 and least <= ALIKE * abs(joint.size)]
    return max(alike, key=lambda joint: abs(joint.size), default=None)


def _size(point: ChangePoint) -> float:
    return math.log(point.ratio) if point.ratio else 0.0
