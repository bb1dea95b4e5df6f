"""What a series does when nothing changes: the width and the shape of its noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]

MAD_TO_SIGMA = 1.4826
BANDWIDTH = 0.65  # of the density estimate, in noise widths
TAIL_SHARES = (0.02, 0.15)  # of the density that is kept for spikes not yet seen, in tame and in wild noise
TAME_NARROWING = 0.65  # tame noise has sharp edges that are worth resolving
HARMLESS_CORRELATION = 0.2  # between neighbours; a short stretch shows this much by chance

_SHARES = np.linspace(0.1, 0.9, 17)
# The density is tabulated over asinh(residual / width): finely in the middle, and far into the tails.
_BINS_PER_UNIT = 16
_MIDDLE = 8 * _BINS_PER_UNIT
_CENTRES = np.sinh(np.arange(-_MIDDLE, _MIDDLE + 1) / _BINS_PER_UNIT)
_SPREADS = np.maximum(BANDWIDTH, 0.2 * np.abs(_CENTRES))[:, None]
_KERNELS = np.exp(-0.5 * ((_CENTRES - _CENTRES[:, None]) / _SPREADS) ** 2) / (_SPREADS * np.sqrt(2 * np.pi))
_TAIL = 1 / (2 * np.pi * (1 + (np.minimum(np.abs(_CENTRES), 12) / 2) ** 2))


def median(values: Floats) -> float:
    """np.median without its overhead, which is most of the cost on a hundred points."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2)


def noise_width(values: Floats, floor: float) -> float:
    """A standard deviation from neighbours' differences, so that neither steps nor spikes widen it."""
    jumps = np.abs(values[1:] - values[:-1])
    width = median(jumps) * MAD_TO_SIGMA / 2**0.5
    if width <= floor and np.count_nonzero(jumps) > max(4, len(jumps) / 8):
        # A coarse timer: most neighbours tie, and the rest differ by a tick.
        width = median(jumps[jumps > 0]) / 3
    return max(width, floor)


def calm_width(values: Floats) -> float:
    """Does as `noise_width`, but from the lower quartile, so that flicker does not widen it either."""
    jumps = np.sort(np.abs(values[1:] - values[:-1]))
    return float(jumps[len(jumps) // 4]) / 0.45


def quantiles(values: Floats) -> Floats:
    return np.sort(values)[(_SHARES * len(values)).astype(np.intp)]


def shift(before: Floats, after: Floats) -> float:
    """The median gap between matching quantiles. Medians alone would jump between the modes of a flicker."""
    return median(quantiles(after) - quantiles(before))


def _bins(scaled: Floats) -> NDArray[np.intp]:
    bins: Floats = np.arcsinh(scaled) * _BINS_PER_UNIT + (_MIDDLE + 0.5)
    return bins.astype(np.intp)


def _mode_width(residuals: Floats) -> float:
    """The standard deviation of a bell as steep as the densest parts of this distribution."""
    ordered, span = np.sort(residuals), max(len(residuals) // 10, 2)
    gaps = np.sort(ordered[span:] - ordered[:-span])
    return float(gaps[len(gaps) // 4]) * len(ordered) / span / 2.6


@dataclass(frozen=True)
class Noise:
    """A stretch's own noise distribution. Timings are skewed, spiky and often have two modes, so none is assumed."""

    width: float  # of one mode
    jitter: float  # from one point to the next, whatever the modes
    memory: float  # how many neighbouring points are worth one independent point
    wildness: float  # how heavy its tails are, from 0 to 1
    shape: Floats  # quantiles
    log_density: Floats

    @classmethod
    def fit(cls, residuals: Floats, floor: float) -> Self:
        residuals = residuals - median(residuals)
        jitter = noise_width(residuals, floor)
        spread = max(median(np.abs(residuals)) * MAD_TO_SIGMA, 0.7 * jitter, floor)
        width = min(max(1.4 * _mode_width(residuals), spread / 6, floor), spread)
        # 0 for tails no heavier than a bell's; 1 once the RMS is a tenth above what the mean deviation implies.
        heaviness = float(residuals @ residuals * len(residuals)) ** 0.5 / (1.2533 * np.abs(residuals).sum() + 1e-12)
        wildness = min(max(10 * (heaviness - 1), 0.0), 1.0)
        width *= TAME_NARROWING + (1 - TAME_NARROWING) * wildness
        tail = TAIL_SHARES[0] + (TAIL_SHARES[1] - TAIL_SHARES[0]) * wildness
        density = _KERNELS.take(_bins(residuals / width), axis=0, mode="clip").sum(axis=0) / len(residuals)
        bounded = np.tanh(residuals / (2 * spread))
        bounded -= bounded.sum() / len(bounded)
        correlation = float(bounded[1:] @ bounded[:-1] / (bounded @ bounded + 1e-9))
        excess = max(correlation - HARMLESS_CORRELATION, 0) / (1 - HARMLESS_CORRELATION)
        log_density = np.log((1 - tail) * density + tail * _TAIL)
        return cls(width, jitter, (1 + excess) / (1.001 - excess), wildness, quantiles(residuals), log_density)

    def level(self, values: Floats) -> float:
        """Returns where this noise has to be centred to look like `values`."""
        return median(quantiles(values) - self.shape)

    def log_likelihood(self, values: Floats, levels: Floats) -> Floats:
        """A row for each level, a column for each value."""
        return self.log_density.take(_bins(values / self.width - (levels / self.width)[:, None]), mode="clip")
