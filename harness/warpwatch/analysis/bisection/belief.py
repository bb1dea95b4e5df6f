"""The probability that each commit of a range is the culprit, with the step's size and the noise both unknown.

A pair reads the step when the culprit lies between its commits, and nothing otherwise. Only the ratio within a pair
is used, so a machine whose speed wanders does no harm.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warpwatch.analysis.noise import Floats, median

OUTLIER_SHARE = 0.1  # of pairs, which may read anything
OUTLIER_WIDTH = 0.3
SIZE_SPACING = 1.16  # between neighbouring sizes of the grid
LARGEST_SIZE = 12.0  # a log ratio
_NEGLIGIBLE = 14.0  # log likelihood below the best


def _log_density(errors: Floats, widths: Floats) -> Floats:
    bell = np.exp(-0.5 * np.minimum((errors / widths) ** 2, 200)) / (widths * np.sqrt(2 * np.pi))
    stray = 1 / (np.pi * OUTLIER_WIDTH * (1 + (errors / OUTLIER_WIDTH) ** 2))
    density: Floats = np.log((1 - OUTLIER_SHARE) * bell + OUTLIER_SHARE * stray)
    return density


@dataclass(frozen=True)
class Belief:
    culprit: Floats  # for each commit of the range, given that there is a step; the first has none
    changed: float  # the probability of a step of at least half the threshold
    matters: float  # the probability of a step of at least the threshold
    size: float


@dataclass(frozen=True)
class Doubts:
    """How much better than one step the readings fit two steps, or a steady creep, as log likelihood ratios."""

    two_steps: float = 0.0
    creep: float = 0.0  # over the better of one step and two
    between: int = 0  # a commit between the two steps
    early: float = 0.0
    late: float = 0.0


@dataclass(frozen=True)
class Pairs:
    """Readings, with commits numbered from the start of the range."""

    lows: NDArray[np.intp]
    highs: NDArray[np.intp]
    sizes: Floats

    def stretches(self, count: int) -> tuple[NDArray[np.intp], Floats]:
        """The commits that bound stretches which no reading tells apart, and which readings span each stretch."""
        edges = np.unique(np.concatenate(([0, count - 1], self.lows, self.highs)))
        return edges, ((self.lows <= edges[:-1, None]) & (edges[1:, None] <= self.highs)).astype(np.float64)


class StepModel:
    """Models the readings as one step or none, on a grid of sizes and noise widths."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._widths = np.geomspace(min(threshold / 8, 0.01), 0.3, 14)
        steps = np.arange(-9, max(np.log(LARGEST_SIZE / threshold) / np.log(SIZE_SPACING), 1)) + 0.5
        magnitudes = threshold * SIZE_SPACING**steps
        weights = 1 / (1 + magnitudes / 0.3)  # every scale is as likely as another, up to the rare huge ones
        prior = np.concatenate(([weights.sum() * 2], weights, weights))
        sizes = np.concatenate(([0.0], magnitudes, -magnitudes))
        self._sizes = np.repeat(sizes, len(self._widths))
        self._log_prior = np.repeat(np.log(prior), len(self._widths))
        self._grid_widths = np.tile(self._widths, len(sizes))
        self._rows: dict[float, tuple[Floats, Floats]] = {}

    def belief(self, pairs: Pairs, possible: NDArray[np.bool_]) -> Belief:
        """`possible` marks the commits of the range that may be the culprit."""
        edges, spans = pairs.stretches(len(possible))
        counts = np.diff(possible.cumsum()[edges])
        outside, gain = (np.array(rows) for rows in zip(*map(self._row, pairs.sizes.tolist()), strict=True))
        scores = spans[counts > 0] @ gain + (outside.sum(axis=0) + self._log_prior)
        peaks = scores.max(axis=0)
        live = peaks > peaks.max() - _NEGLIGIBLE
        joint = np.exp(scores[:, live] - peaks.max()) * counts[counts > 0, None]
        joint /= joint.sum()
        sizes, by_size = self._sizes[live], joint.sum(axis=0)
        real = np.abs(sizes) >= self._threshold / 2
        changed = float(by_size[real].sum())
        each = np.zeros(len(counts))
        each[counts > 0] = joint[:, real].sum(axis=1) / counts[counts > 0] / (changed or 1)
        return Belief(
            culprit=np.concatenate(([0.0], np.repeat(each, np.diff(edges)))) * possible,
            changed=changed,
            matters=float(by_size[np.abs(sizes) >= self._threshold].sum()),
            size=float(by_size[real] @ sizes[real]) / (changed or 1),
        )

    def doubts(self, pairs: Pairs, count: int) -> Doubts:
        edges, spans = pairs.stretches(count)
        if len(spans) < 2:
            return Doubts()
        whole = median(pairs.sizes[spans.all(axis=0)])
        limit = 4 * max(abs(whole), median(np.abs(pairs.sizes)))
        kept = np.abs(pairs.sizes) <= limit
        gram, sums = (spans * kept) @ spans.T, spans @ (pairs.sizes * kept)
        own = np.maximum(gram.diagonal(), 1)
        determinant = np.outer(own, own) - gram**2
        # parts[i, j] is the least-squares step in stretch i when the other one is in stretch j.
        parts = (np.outer(sums, own) - gram * sums) / np.where(determinant > 0.5, determinant, np.inf)
        explained = parts * sums[:, None]
        first, second = sorted(divmod(int((explained + explained.T).argmax()), len(spans)))
        early, late = float(parts[first, second]), float(parts[second, first])
        single = spans[int((sums**2 / own).argmax())]
        lengths = (pairs.highs - pairs.lows) * kept
        fits = (
            single * median(pairs.sizes[single > 0]),
            spans[first] * early + spans[second] * late,
            lengths * (lengths @ pairs.sizes) / (lengths @ lengths),
        )
        one, two, line = (_log_density((pairs.sizes - fit)[:, None], self._widths).sum(axis=0).max() for fit in fits)
        both_matter = min(abs(early), abs(late)) >= max(self._threshold / 4, abs(whole) / 10)
        between = int(edges[(first + second + 1) // 2])
        return Doubts(float(two - one) if both_matter else 0.0, float(line - max(one, two)), between, early, late)

    def _row(self, size: float) -> tuple[Floats, Floats]:
        """A reading's log likelihood if the culprit is outside its pair, and what is gained if it is inside."""
        if size not in self._rows:
            # The second term bridges the grid, and allows for the small changes that innocent commits make.
            widths = np.hypot(self._grid_widths, 0.07 * self._sizes)
            outside = _log_density(np.array(size), widths)
            self._rows[size] = outside, _log_density(size - self._sizes, widths) - outside
        return self._rows[size]
