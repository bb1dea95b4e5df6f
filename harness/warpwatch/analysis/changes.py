"""Change points in one series: `detect_changes`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from warpwatch.analysis.lookalikes import Step
from warpwatch.analysis.noise import MAD_TO_SIGMA, Floats, Numbers, median, noise_width, shift
from warpwatch.analysis.steps import find_steps
from warpwatch.metrics import LEAST_STEP

NOISE_FLOOR = 1e-4  # of the level
SIZE_REACH = 50  # points on each side that give a step its size; more would add drift to it
SUSPECT_WIDTHS = 4.0
SUSPECT_AGE = 10  # points; a jump that has lasted longer and is still no change is noise
LEAST_BASELINE = 3  # points


@dataclass(frozen=True)
class ChangePoint:
    """A step in a series. `position` is the index of the new level's first point.

    With 95% confidence the step lies from `earliest` to `latest`, and `ratio`, which is `after` over `before`,
    from `low` to `high`. There is no ratio from zero or across it.
    """

    position: int
    earliest: int
    latest: int
    before: float
    after: float
    ratio: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Detection:
    changes: tuple[ChangePoint, ...] = ()
    suspects: tuple[ChangePoint, ...] = ()  # a jump too recent to tell from a spike


def detect_changes(values: ArrayLike, *, least_step: float = LEAST_STEP, exact: bool = False) -> Detection:
    """The lasting steps in `values`, oldest first. NaN, None and infinities are gaps, and keep their positions.

    `least_step` is a fraction of the level. `exact` says that the values have no noise, as a count of registers has
    none, so that every difference is a change at once.
    """
    series = np.asarray(values, dtype=np.float64)
    if series.ndim != 1:
        raise ValueError(f"a series is one row of numbers, not an array of shape {series.shape}")
    places = np.isfinite(series).nonzero()[0]
    known = series[places]
    if len(known) < 2 or known.min() == known.max():
        return Detection()
    if exact:
        return Detection(tuple(_differences(known, places.tolist())))

    logarithmic = bool(known.min() > 0)
    unit = 1.0 if logarithmic else median(np.abs(known[known != 0]))
    scaled = np.log(known) if logarithmic else np.clip(known, -1e12 * unit, 1e12 * unit) / unit
    steps = find_steps(scaled, NOISE_FLOOR, least_step, logarithmic)
    return described(steps, scaled, places, least_step, None if logarithmic else unit)


def described(
    steps: Sequence[Step | ChangePoint], scaled: Floats, places: Numbers, least_step: float, unit: float | None = None
) -> Detection:
    """Gives each step its size, and looks for a suspect after the last. `scaled` is in `unit`, or else logarithms."""
    edges = [0, *(step.position for step in steps), len(scaled)]
    jump = _recent_jump(scaled[edges[-2] :][-2 * SIZE_REACH :], least_step, unit is None)

    def describe(start: int, stop: int, *cut: int) -> ChangePoint:
        old = scaled[max(start, cut[0] - SIZE_REACH) : cut[0]]
        new = scaled[cut[0] : min(stop, cut[0] + SIZE_REACH)]
        position, earliest, latest = (int(places[index]) for index in cut)
        return ChangePoint(position, earliest, latest, *_size(old, new, unit))

    changes = tuple(
        describe(start, stop, step.position, step.earliest, step.latest)
        for step, start, stop in zip(steps, edges, edges[2:], strict=False)
    )
    first = len(scaled) - jump
    return Detection(changes, (describe(edges[-2], len(scaled), first, first, first),) if jump else ())


def ratio_of(after: float, before: float) -> float | None:
    ratio = after / before if before else -1.0
    return ratio if 0 <= ratio < math.inf else None


def _differences(known: Floats, places: list[int]) -> Iterator[ChangePoint]:
    for index in (known[1:] != known[:-1]).nonzero()[0].tolist():
        before, after, position = float(known[index]), float(known[index + 1]), places[index + 1]
        ratio = ratio_of(after, before)
        yield ChangePoint(position, position, position, before, after, ratio, ratio, ratio)


def _size(
    old: Floats, new: Floats, unit: float | None
) -> tuple[float, float, float | None, float | None, float | None]:
    """Estimates the levels before and after a step, and their ratio with its interval."""
    level, size = median(old), shift(old, new)
    spreads = [median(np.abs(side - median(side))) * MAD_TO_SIGMA for side in (old, new)]
    # A few points cannot show their own noise; the shift is nearly as efficient as a mean.
    variance = spreads[0] ** 2 / len(old) + (spreads[1] if len(new) >= 20 else max(spreads)) ** 2 / len(new)
    margin = (2.0 + 4 / min(len(old), 20)) * 1.1 * variance**0.5
    before, *afters = (
        math.exp(min(value, 709.0)) if unit is None else value * unit
        for value in (level, level + size, level + size - margin, level + size + margin)
    )
    ratio, *bounds = (ratio_of(after, before) for after in afters)
    if ratio is None:
        return before, afters[0], None, None, None
    low, high = sorted(bound or 0.0 for bound in bounds)
    return before, afters[0], ratio, low, high


def _recent_jump(values: Floats, least_step: float, logarithmic: bool) -> int:
    """How many of the last points stand together far from the level before them; 0 when the last one does not."""
    if len(values) <= LEAST_BASELINE:
        return 0
    level = median(values[: max(len(values) - SUSPECT_AGE, min(len(values) // 2, SUSPECT_AGE), LEAST_BASELINE)])
    offsets = (values - level) * (1 if values[-1] > level else -1)
    age = 1
    while age < min(SUSPECT_AGE, len(values) - LEAST_BASELINE) and offsets[-age - 1] > offsets[-age:].mean() / 2:
        age += 1
    usual = offsets[:-age][-SIZE_REACH:]
    centre = median(usual[-2 * SUSPECT_AGE :])  # of late, or a drift would always end in a suspect
    height = median(offsets[-age:]) - centre
    if height <= least_step * (1 if logarithmic else abs(level)):
        return 0
    # Bounded differences give a steadier width than their median does, and spikes still do not widen it.
    width = noise_width(usual, NOISE_FLOOR)
    jumps = np.minimum(np.abs(usual[1:] - usual[:-1]), 4 * width)
    width = max(float(jumps @ jumps / (2 * len(jumps))) ** 0.5, NOISE_FLOOR)
    sudden = offsets[-age] - median(usual[-3:]) > height / 2
    stands_out = sudden and height > SUSPECT_WIDTHS * width * (1 + 25 / len(usual) ** 2)
    seen_before = np.count_nonzero(np.abs(usual - centre - height) < height / 4)
    return age if stands_out and seen_before <= len(usual) / 10 else 0
