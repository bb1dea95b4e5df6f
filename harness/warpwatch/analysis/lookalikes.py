"""What looks like a step and is none: drift, a brief wobble, and flicker between two levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from warpwatch.analysis.noise import Floats, Noise, median

SLOPE_SCORE = 2.5  # standard errors that make a slope real
STEP_SCORE = 4.0  # standard errors by which a step must stand out from a real slope
SLOPE_POINTS = 130  # beyond so many points a slope is measured well, and gets ever more benefit of the doubt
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


def without_wobbles(steps: Sequence[Step], values: Floats) -> list[Step]:
    """Drops the weaker edge of each small, brief excursion, and all but the outer edges of a flicker."""
    dropped = set()
    for index, (up, down) in enumerate(pairwise(steps)):
        if up.size * down.size >= 0:
            continue
        length, height = down.position - up.position, min(abs(up.size), abs(down.size))
        start = max(steps[index - 1].position if index else 0, up.position - 2 * BRIEF)
        stop = min(steps[index + 2].position if index + 2 < len(steps) else len(values), down.position + 2 * BRIEF)
        if height < up.least * (1 + (BRIEF / length) ** 2) or (
            length <= 2 * BRIEF
            and _visits(
                np.concatenate((values[start : up.position], values[down.position : stop])),
                median(values[up.position : down.position]),
                height,
            )
        ):
            dropped.add(index if abs(up.size) < abs(down.size) else index + 1)
    for first in range(len(steps) - FLICKER_STEPS + 1):
        run = steps[first : first + FLICKER_STEPS]
        if run[-1].position - run[0].position <= FLICKER_SPAN and all(
            abs(down.after - up.before) < abs(up.size) / 3 for up, down in pairwise(run)
        ):
            dropped.update(range(first + 1, first + FLICKER_STEPS - 1))
    return [step for index, step in enumerate(steps) if index not in dropped]


def _visits(around: Floats, level: float, height: float) -> bool:
    """Whether the points round an excursion often hop to its level too, and not merely scatter that far."""
    distances = np.abs(around - level) / height
    there = np.count_nonzero(distances < 0.25)
    return bool(there >= max(len(around) / 16, 3) and np.count_nonzero(distances < 0.6) < 1.5 * there)


def is_drift(values: Floats, split: int, noise: Noise) -> bool:
    """Whether both levels slope the way of the step, and that slope explains the step away."""
    means, tilt, leverage, squares = [], 0.0, 0.0, 0.0
    for side in (values[:split], values[split:]):
        centre, count = median(side), len(side)
        limit = 2.5 * max(noise.width, 1.5 * median(np.abs(side - centre)))
        bounded = np.minimum(np.maximum(side - centre, -limit), limit)
        mean = float(bounded.sum()) / count
        means.append(centre + mean)
        tilt += float(bounded @ np.arange(count)) - mean * count * (count - 1) / 2
        leverage += count * (count**2 - 1) / 12
        squares += float(bounded @ bounded) - count * mean**2
    count, direction = len(values), np.sign(means[1] - means[0])
    slope = tilt / leverage
    spread = (max(squares - slope * tilt, 0) / (count - 3)) ** 0.5
    slope_size = direction * slope * leverage**0.5
    jump = direction * (means[1] - means[0] - slope * count / 2)
    jump_size = jump / (1 / split + 1 / (count - split) + count**2 / 4 / leverage) ** 0.5
    outweighs = slope_size > min(1, SLOPE_POINTS / count) * jump_size and jump_size < 2 * STEP_SCORE * spread
    return bool(outweighs or (slope_size > SLOPE_SCORE * spread and jump_size < STEP_SCORE * spread))
