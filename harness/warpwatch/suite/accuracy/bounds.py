"""How far one output may be from its answer: each element, and all of them together."""

from dataclasses import dataclass
from math import prod

import numpy as np

from warpwatch.suite.formats import Array

# The root mean square of a rounding's relative error, over its largest.
TYPICAL_ROUNDING = 0.43
# Rounding to nearest has no bias, but a constant that is rounded to the type gives a fair kernel up to one roundoff.
FAIR_BIAS = 1.1
# A matrix unit truncates its sum once in so many terms.
TERMS_A_TRUNCATION = 16
_MOST_SAMPLED = 1 << 15
_MOST_COLUMNS = 1 << 9
_SHORTEST_ROW = 16


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """`value` and `element` have the output's shape. The arrays after `sample` have that of the sample."""

    value: Array
    element: Array
    sample: Array  # flat indices, in rows
    rms: Array  # a row's errors over these, each in the root mean square, must stay under 1
    bias: Array  # what each element may add to the mean error
    noise: Array  # each element's own error of mixed sign, by which it counts for less in that mean
    ideal: Array  # the typical error of a kernel that computes in float32 or wider, and rounds once
    is_measured: bool = False
    has_product: bool = True  # it may come from a matrix product
    is_exact: bool = False
    may_be_negligible: bool = False
    shares_roundings: bool = True  # the elements of a row may all depend on one rounded sum


def rows_of(shape: tuple[int, ...]) -> tuple[int, int]:
    """The output as a matrix. Trailing axes are joined until a row is long enough to have statistics of its own."""
    columns = next((size for axis in reversed(range(len(shape))) if (size := prod(shape[axis:])) >= _SHORTEST_ROW), 0)
    return (prod(shape) // columns, columns) if columns else (1, prod(shape))


def sample_of(shape: tuple[int, ...]) -> Array:
    """The flat indices of the elements on which the whole output is judged: all, or some rows and columns of many."""
    rows, columns = rows_of(shape)
    if rows * columns <= _MOST_SAMPLED:
        return np.arange(rows * columns).reshape(rows, columns)
    rng = np.random.default_rng(0)
    width = min(columns, max(_MOST_COLUMNS, _MOST_SAMPLED // rows))
    down, across = (
        rng.choice(n, min(n, k), replace=False) for n, k in ((rows, _MOST_SAMPLED // width), (columns, width))
    )
    return np.asarray(np.sort(down)[:, None] * columns + np.sort(across))


def sampled(array: Array, shape: tuple[int, ...], sample: Array) -> Array:
    """The sampled elements of an array that broadcasts to the shape."""
    if array.shape == shape and array.flags.c_contiguous:
        return np.asarray(array.reshape(-1)[sample])
    return np.asarray(np.broadcast_to(array, shape).flat[sample] if array.size != 1 else array.reshape(()))
