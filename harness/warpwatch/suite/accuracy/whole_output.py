"""Judges all of an output's errors together, which shows what is too small to see in any one element."""

import math
from dataclasses import dataclass

import numpy as np

from warpwatch.suite.accuracy.bounds import Bounds
from warpwatch.suite.accuracy.placement import taken
from warpwatch.suite.formats import Array, Format

_STANDARD_ERRORS = 6
_LOUDEST = 4.0
_LEAST_LOSS = 1.25  # a kernel that loses nothing comes out this high by chance
_FEWEST_ROWS = 8
_FEWEST_FOR_RMS = 16
_FEWEST_FOR_BIAS = 64
# A wrong factor, however well chosen, leaves 9% of the elements off the path of a directed rounding.
_DIRECTED_SHARE, _FEWEST_DIRECTED = 0.97, 200


@dataclass(frozen=True)
class WholeOutput:
    """The first two are shares of what is allowed."""

    rms: float = 0.0
    bias: float = 0.0
    direction: str = ""  # of the bias
    precision_loss: float = 1.0  # the error over that of float32 arithmetic and one rounding, and at least 1


def judge_whole(actual: Array, bounds: Bounds, output: Format, widen: float = 1.0) -> WholeOutput:
    """`actual` holds the output's values at the sample."""
    value = taken(bounds.value, bounds.sample)
    with np.errstate(all="ignore"):
        errors = actual - value
        counts = np.isfinite(errors + bounds.rms + bounds.ideal) & (bounds.rms > 0)
        if not (count := np.count_nonzero(counts)):
            return WholeOutput()
        errors, value = np.where(counts, errors, 0.0), np.where(counts, value, 0.0)
        rms = _rms_over(errors, np.where(counts, widen * bounds.rms, 0.0)) if count >= _FEWEST_FOR_RMS else 0.0
        loss = _rms_over(errors, np.where(counts, bounds.ideal, 0.0))
        loss = loss if loss >= _LEAST_LOSS else 1.0
        if widen == 1 and (directed := _directed_rounding(errors, value, bounds.ideal, output)):
            return WholeOutput(rms, *directed, loss)
        if count < _FEWEST_FOR_BIAS or (bounds.shares_roundings and len(errors) < _FEWEST_ROWS):
            return WholeOutput(rms, precision_loss=loss)
        # A bias is relative, so small elements tell as much as large ones, but for those that are lost in their noise.
        unit = np.where(counts, bounds.bias + bounds.noise, np.inf)
        strictness = np.where(counts, np.abs(value) / bounds.bias, 0.0)
        weights = np.abs(value) / unit * strictness / (strictness.max() or 1.0)
        shares = weights * np.clip(errors / (widen * unit), -_LOUDEST, _LOUDEST)
        fair = weights * np.where(counts, bounds.bias, 0.0) / unit
    distinct = np.unique(np.abs(value)).size
    biases = {
        ("towards zero", "away from zero"): _bias(shares * np.sign(value), fair, distinct),
        ("downwards", "upwards"): _bias(shares, fair, distinct),
    }
    words, bias = max(biases.items(), key=lambda item: abs(item[1]))
    return WholeOutput(rms, abs(bias), words[bias > 0], loss)


def _directed_rounding(errors: Array, value: Array, ideal: Array, output: Format) -> tuple[float, str] | None:
    """The bias of an output that is rounded always the same way, over a quarter of a step; and the way."""
    if output.storage.itemsize > 2 or output.fraction_bits is None:
        return None
    step = np.ldexp(1.0, np.maximum(np.frexp(value)[1] - 1, output.min_exponent) - output.fraction_bits)
    is_normal = (np.abs(value) >= 2.0**output.min_exponent) & (np.abs(value) < output.largest)
    telling = is_normal & (value % step > 0) & (ideal < step / 2)
    steps, signs = errors[telling] / step[telling], np.sign(value[telling])
    for words, lean in {"towards zero": -steps * signs, "downwards": -steps, "upwards": steps}.items():
        is_directed = lean.size >= _FEWEST_DIRECTED and np.mean((lean > 0) & (lean < 1)) >= _DIRECTED_SHARE
        if (
            is_directed
            and np.unique(value[telling]).size >= _FEWEST_DIRECTED
            and 0.4 < (bias := float(lean.mean())) < 0.6
        ):
            return 4 * bias, words
    return None


def _rms_over(errors: Array, limits: Array) -> float:
    """Each row's error over its limit, in the root mean square. Where a few elements decide, they may be unlucky."""
    largest = limits.max(axis=1, keepdims=True)
    rows = largest[:, 0] > 0
    errors, squares = errors[rows] / largest[rows], np.square(limits[rows] / largest[rows])
    if not squares.size:
        return 0.0
    norms = squares.sum(axis=1)
    deciding = float((norms**2 / np.square(squares).sum(axis=1)).sum())
    return math.sqrt(float(np.mean(np.square(errors).sum(axis=1) / norms))) / (1 + 2 / math.sqrt(deciding))


def _bias(shares: Array, fair: Array, distinct: int) -> float:
    """The mean error over what is allowed. A row, a column or a repeated value shares its roundings, so counts once."""
    if not (allowed := float(fair.mean())):
        return 0.0
    mean = float(shares.mean())
    unexplained = shares - mean / allowed * fair
    uncertainties = [float(unexplained.std()) / math.sqrt(distinct)]
    for means in (unexplained.mean(axis=0), unexplained.mean(axis=1)):
        if means.size >= _FEWEST_ROWS:
            uncertainties.append(float(means.std(ddof=1)) / math.sqrt(means.size))
    return mean / (allowed + _STANDARD_ERRORS * max(uncertainties))
