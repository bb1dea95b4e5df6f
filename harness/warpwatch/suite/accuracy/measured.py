"""The bounds of a bare reference, from how far the formula itself moves in the kernel's precision."""

import math
from dataclasses import replace

import numpy as np

from warpwatch.suite.accuracy.bounds import (
    FAIR_BIAS,
    TERMS_A_TRUNCATION,
    TYPICAL_ROUNDING,
    Bounds,
    rows_of,
    sample_of,
)
from warpwatch.suite.accuracy.formula import FEW_ELEMENTS, FLOAT32, FLOAT64, Deviations, Formula
from warpwatch.suite.accuracy.placement import as_type, beside, decoded, fetched, module_of, rounded_to, size_of, taken
from warpwatch.suite.accuracy.tracing import Trace
from warpwatch.suite.accuracy.whole_output import judge_whole
from warpwatch.suite.formats import Array, Format

# In units of the measured deviation: how far one element may be off, and all of them in the root mean square.
_ELEMENT = 12.0
_RMS = 1.5
# The next narrower type is thousands of times coarser, so there is room for the worst point of a fast approximation.
_WIDE_ELEMENT = 36.0
_WIDE_RMS = 2.5
_LEAST_BIAS = 0.5
_OF_THE_WORST_ROW = 2.0  # is allowed to each element of a gradient besides
_OF_A_TOTAL = 0.05
# Fast-math functions are off by a few roundings, of their result or of numbers near 1.
_FAST_MATH = 2.0
_TYPICAL_ROW = 0.9  # a quantile
_COARSE = 256  # roundings of float32, beyond which a reference must have used a narrower type


def measured_bounds(formula: Formula, name: str, precision: Format | None) -> Bounds:
    output, value = formula.outputs[name], as_type(formula.answers[name], "float64")
    sample = sample_of(tuple(value.shape))
    if not formula.as_it_stands:
        return _bounds(formula, name, precision, value, sample, None)
    own = decoded(formula.as_it_stands[name], output)
    bounds = _bounds(formula, name, precision, value, sample, own)
    # A kernel may lean as far as the reference itself does.
    return replace(bounds, bias=bounds.bias * max(1.0, 2 * judge_whole(taken(own, sample), bounds, output).bias))


def _bounds(
    formula: Formula, name: str, precision: Format | None, value: Array, sample: Array, as_it_stands: Array | None
) -> Bounds:
    output, found, xp = formula.outputs[name], formula.deviations(precision), module_of(value)
    trace, rows, elements = found.trace, rows_of(tuple(value.shape)), size_of(value)
    arithmetic = (
        FLOAT64 if output == FLOAT64 or (output.is_integer and found.arithmetic == FLOAT64) else FLOAT32
    ).roundoff
    # A narrow input is no excuse where each element is a few operations into a wider type, or into an integer.
    is_excused = precision is not None or (trace.has_reduction and not output.is_integer)
    is_excused |= as_it_stands is not None and _is_coarse(taken(as_it_stands, sample), taken(value, sample))
    level = max(found.roundoff if is_excused else min(found.roundoff, output.roundoff), arithmetic)
    largest_input = max((size_of(given.array) for given in formula.inputs.values()), default=0)
    serial = 0.3 * math.sqrt(max(trace.longest, trace.unseen))
    with np.errstate(all="ignore"):
        size = _finite(xp.abs(value.reshape(rows)))
        pairs = [(draw[name], value) for draw in found.draws]
        if as_it_stands is not None:
            pairs.append((as_it_stands, rounded_to(value, output)))  # the last rounding is allowed for below
        deviation = _deviation(pairs, value).reshape(rows)
        noise = taken(deviation, sample)
        # Whole numbers are not disturbed, yet each operation on them rounds. A few sums round once or twice in all.
        least = _OF_A_TOTAL if trace.longest > 1 and elements < FEW_ELEMENTS else TYPICAL_ROUNDING
        is_narrow = found.roundoff > arithmetic
        fewest = least * found.roundoff if is_narrow else _FAST_MATH * arithmetic
        scale, relative = _pooled(deviation, size, fewest, cancels=formula.cancels)
        # The share of the deviation that a kernel has if it computes in float32 or wider.
        wide = 1.0 if found.roundoff <= arithmetic else min(1.0, (5 + 2 * serial) * arithmetic / found.roundoff)
        gain = (wide if level <= arithmetic else min(1.0, level / found.roundoff)) * (1 + _unseen(found, arithmetic))
        per_size = gain * relative + arithmetic * (_FAST_MATH + 0.3 * math.sqrt(trace.unseen))
        per_size = np.maximum(per_size, least * level)
        truncated = 2 * arithmetic * is_narrow * max(trace.longest_product, trace.unseen) / TERMS_A_TRUNCATION

        some_scale, some_size = taken(scale, sample), taken(size, sample)
        some_per_size = per_size[sample[:, :1] // max(rows[1], 1), 0]
        typical = gain * some_scale + some_per_size * some_size
        in_float32 = wide * some_scale + (arithmetic * (_FAST_MATH + serial) + truncated / 2) * some_size
        leaning = 2 * _WIDE_RMS * in_float32
        if is_narrow:
            # A sum's error leans in proportion to each element, so the row's scale must not excuse its small ones.
            own = wide * (noise + some_per_size * some_size) + arithmetic * (_FAST_MATH + serial) * some_size
            leaning = 2 * _RMS * own + 5 * arithmetic / found.roundoff * some_scale
        rounded = output.roundoff * some_size
        # TF32 operands are often truncated, and not rounded.
        drift = (truncated + (3 * precision.roundoff if precision else 0.0)) * some_size + output.underflow

        element, most = scale, _ELEMENT if level > arithmetic or output.is_integer else _WIDE_ELEMENT
        of_worst_row = _root_mean_square(scale, "i").max(initial=0.0) if formula.cancels and elements else 0.0
        element *= most * gain
        size *= beside(most * per_size + truncated + 2 * output.roundoff, size)
        element += size
        element += output.underflow + _OF_THE_WORST_ROW * gain * float(of_worst_row)
        if trace.has_rounding and not output.is_integer:
            ties = _deviation([(one, value) for one in formula.at_ties(name, precision)], value).reshape(rows)
            element += ties
            drift = drift + taken(ties, sample)
        return Bounds(
            value=value,
            element=element.reshape(value.shape),
            sample=sample,
            rms=(_RMS if level > arithmetic else _WIDE_RMS) * typical + 0.6 * rounded + drift,
            bias=leaning + _constants_bias(found.trace, max(level, output.roundoff)) * some_size + drift,
            noise=gain * noise,
            ideal=in_float32 + TYPICAL_ROUNDING * (rounded + output.underflow),
            is_measured=True,
            has_product=bool(trace.longest_product or trace.unseen),
            shares_roundings=trace.has_reduction and not 1 < trace.longest <= largest_input / max(elements, 1),
        )


def _constants_bias(trace: Trace, roundoff: float) -> float:
    """The relative bias of a kernel that rounds the formula's constants to its type, or their inverses."""
    fractions = [
        np.frexp([abs(factor), 1 / abs(factor)])[0] / roundoff for factor in trace.factors if 0 < abs(factor) < math.inf
    ]
    rounded = sum(float(np.max(np.abs(np.rint(one) / one - 1))) for one in fractions)
    return FAIR_BIAS * roundoff if trace.unseen else min(FAIR_BIAS * roundoff, _LEAST_BIAS * roundoff + rounded)


def _unseen(found: Deviations, arithmetic: float) -> float:
    """What sums that were out of sight may add, as a multiple of the deviation that the inputs gave."""
    return 0.3 * math.sqrt(found.trace.unseen) * arithmetic / max(found.roundoff, 2 * arithmetic)


def _is_coarse(actual: Array, value: Array) -> bool:
    with np.errstate(all="ignore"):
        errors, sizes = (math.sqrt(_finite(np.square(one)).sum()) for one in (actual - value, value))
    return errors > _COARSE * FLOAT32.roundoff * sizes


def _deviation(pairs: list[tuple[Array, Array]], like: Array) -> Array:
    """The largest over the pairs. Where the formula overflows in that precision, the neighbours speak for it."""
    xp, largest = module_of(like), None
    for draw, value in pairs:
        moved = as_type((draw if xp is np else as_type(draw, "float64")) - value, "float64")
        moved = _finite(xp.abs(moved, out=moved))
        largest = moved if largest is None else xp.maximum(largest, moved, out=moved)
    return xp.zeros_like(like) if largest is None else largest


def _pooled(deviation: Array, size: Array, least: float, *, cancels: bool) -> tuple[Array, Array]:
    """Each element's scale of error, and each row's error relative to its size.

    One draw says little of one element, so it is pooled with its row and its column. A row whose error rests on a few
    large elements says little too, so none counts as better conditioned than most.
    """
    if not size_of(deviation):
        return deviation, np.zeros((len(deviation), 1))
    of_rows, row_sizes = (_root_mean_square(array, "i") for array in (deviation, size))
    relative = _finite(of_rows / row_sizes)
    usual = np.quantile(relative[row_sizes > 0], _TYPICAL_ROW, method="higher") if row_sizes.any() else 0.0
    relative = np.maximum(relative, max(usual, least))
    of_rows = np.maximum(of_rows, relative * row_sizes)
    if cancels and of_rows.any():
        of_rows = np.where(row_sizes > 0, np.maximum(of_rows, np.median(of_rows[of_rows > 0])), of_rows.max())
    of_columns = _root_mean_square(deviation, "j")
    by_column = np.maximum(1.0, _finite(of_columns / _root_mean_square(of_columns[None], "i")))
    pooled = beside(of_rows, deviation)[:, None] * beside(by_column, deviation)
    return module_of(deviation).maximum(deviation, pooled, out=deviation), relative[:, None]


def _root_mean_square(matrix: Array, kept: str) -> Array:
    if module_of(matrix) is np:
        squares = np.einsum(f"ij,ij->{kept}", matrix, matrix)
    else:
        squares = fetched((matrix * matrix).sum("ji".index(kept)))  # einsum would load the vendor's BLAS
    return _finite(np.sqrt(squares * squares.size / size_of(matrix)))


def _finite(array: Array) -> Array:
    """Zeroes what is not finite, in place."""
    if not math.isfinite(float(array.sum())):
        array[~module_of(array).isfinite(array)] = 0.0
    return array
