"""What looks like a step and is none: drift, a brief wobble, and flicker between two levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from warpwatch.analysis.candidates import SHORTEST_LEVEL
from warpwatch.analysis.noise import Floats, median

SLOPE_SCORE = 2.5  # standard errors that make a slope real
STEP_SCORE = 4.0  # standard errors by which a step must stand out from a real slope
SLOPE_POINTS = 130  # over more points than this a slope gets the benefit of the doubt, and over fewer a step does
DRIFT_REACH = 150  # points
BRIEF = 25  # points; a level that is left again this soon needs twice the least step, and a shorter one far more
FLICKER_STEPS = 5
FLICKER_SPAN = 150  # points


@dataclass(frozen=True)
class Step:
    """A judged step. `least` is the smallest size that would count there."""

    cut: int  # where it was proposed
    position: int
    earliest: int
    latest: int
    evidence: float
    before: float = 0.0
    after: float = 0.0
    least: float = 0.0

    @property
    def size(self) -> float:
        return self.after - self.before


def without_lookalikes(steps: Sequence[Step], values: Floats) -> list[Step]:
    """Drops the steps that convince alone, but that their neighbours show to be drift, wobble or flicker."""
    edges = [0, *(step.position for step in steps), len(values)]
    dropped = {*_wobbles(steps, edges, values), *_stairs(steps, edges, values), *_flickers(steps)}
    return [step for index, step in enumerate(steps) if index not in dropped]


def _wobbles(steps: Sequence[Step], edges: list[int], values: Floats) -> Iterator[int]:
    """The lower edge of each brief excursion that is small, is a spike, or goes where the series often hops anyway."""
    for index, (up, down) in enumerate(pairwise(steps)):
        if up.size * down.size >= 0:
            continue
        start, stop = up.position, down.position
        height = min(abs(up.size), abs(down.size))
        before = values[max(edges[index], start - 2 * BRIEF) : start]
        after = values[stop : min(edges[index + 3], stop + 2 * BRIEF)]
        level = median(values[start:stop])
        # No level is cut shorter than five points, so a spike of three or four comes with a point that stayed behind.
        away = np.count_nonzero((level - values[start:stop]) * np.sign(up.size) < 0.75 * height)
        if (
            height < up.least * (1 + (BRIEF / (stop - start)) ** 2)
            or away < SHORTEST_LEVEL
            or (stop - start <= 2 * BRIEF and _visits(np.concatenate((before, after)), level, height))
        ):
            yield index if abs(up.size) < abs(down.size) else index + 1


def _stairs(steps: Sequence[Step], edges: list[int], values: Floats) -> Iterator[int]:
    """The stairs that a drift is cut into hold each other up, unless the slope is taken from all of them."""
    for index, step in enumerate(steps):
        if sum(other.size * step.size > 0 for other in steps[max(index - 1, 0) : index + 2]) < 2:
            continue
        first, last = step.position - DRIFT_REACH, step.position + DRIFT_REACH
        near = sorted({min(max(edge, first), last) for edge in edges[max(index - 2, 0) : index + 5]})
        if is_drift([values[start:stop] for start, stop in pairwise(near)], near.index(step.position) - 1):
            yield index


def _flickers(steps: Sequence[Step]) -> Iterator[int]:
    """All but the outer edges of a quick to and fro between two levels."""
    for first in range(len(steps) - FLICKER_STEPS + 1):
        run = steps[first : first + FLICKER_STEPS]
        if run[-1].position - run[0].position <= FLICKER_SPAN and all(
            abs(down.after - up.before) < abs(up.size) / 3 for up, down in pairwise(run)
        ):
            yield from range(first + 1, first + FLICKER_STEPS - 1)


def _visits(around: Floats, level: float, height: float) -> bool:
    """Whether the points round an excursion often hop to its level too, and not merely scatter that far."""
    distances = np.abs(around - level) / height
    there = np.count_nonzero(distances < 0.25)
    return bool(there >= max(len(around) / 16, 3) and np.count_nonzero(distances < 0.6) < 1.5 * there)


def is_drift(levels: Sequence[Floats], index: int, width: float = 0.0) -> bool:
    """Whether the levels slope the way of the step that follows `levels[index]`, and that slope explains it away."""
    means, tilt, leverage, squares = [], 0.0, 0.0, 0.0
    for level in levels:
        centre, count = median(level), len(level)
        limit = 2.5 * max(width, 1.5 * median(np.abs(level - centre)))
        bounded = np.minimum(np.maximum(level - centre, -limit), limit)
        mean = float(bounded.sum()) / count
        means.append(centre + mean)
        tilt += float(bounded @ np.arange(count)) - mean * count * (count - 1) / 2
        leverage += count * (count**2 - 1) / 12
        squares += float(bounded @ bounded) - count * mean**2
    count, before, after = sum(map(len, levels)), len(levels[index]), len(levels[index + 1])
    rise, slope, distance = means[index + 1] - means[index], tilt / leverage, (before + after) / 2
    spread = (max(squares - slope * tilt, 0) / (count - len(levels) - 1)) ** 0.5
    slope_size = np.sign(rise) * slope * leverage**0.5
    jump_size = np.sign(rise) * (rise - slope * distance) / (1 / before + 1 / after + distance**2 / leverage) ** 0.5
    outweighs = slope_size > SLOPE_POINTS / count * jump_size and jump_size < 2 * STEP_SCORE * spread
    return bool(outweighs or (slope_size > SLOPE_SCORE * spread and jump_size < STEP_SCORE * spread))
