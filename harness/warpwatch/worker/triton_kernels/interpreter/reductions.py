"""Reductions and scans in a tree, as on a GPU. A sum taken in order would round far worse."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import triton.language as tl

from warpwatch.suite.formats import Array
from warpwatch.worker.triton_kernels.interpreter.tensors import tensor_of


class NotScalarError(Exception):
    """A function that combines two elements has branched on them, so it cannot take whole arrays."""


def reduce(language: Any, input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False) -> Any:
    tensors, axis = _several(input), tl.core._unwrap_if_constexpr(axis)
    rank = len(tensors[0].shape)
    arrays = [one.handle.data.ravel() if axis is None else np.moveaxis(one.handle.data, axis, 0) for one in tensors]
    if operation := _as_numpy(combine_fn, tensors[0].dtype):
        language.steps.add(arrays[0].size)
        # NumPy adds in a tree only along an axis that is packed.
        arrays = [operation.reduce(np.moveaxis(arrays[0], 0, -1).copy(), -1, arrays[0].dtype)[None]]
    while len(arrays[0]) > 1:
        arrays = _combined(language, combine_fn, tensors, [a[0::2] for a in arrays], [a[1::2] for a in arrays])
    if keep_dims:
        arrays = [a.reshape([1] * rank) if axis is None else np.moveaxis(a, 0, axis) for a in arrays]
    else:
        arrays = [a[0, ...] for a in arrays]
    return _like(input, arrays)


def reduce_with_indices(language: Any, input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False) -> Any:
    indices = np.indices(input.handle.data.shape, np.int32)[tl.core._unwrap_if_constexpr(axis)]
    return reduce(language, (input, tensor_of(indices, tl.int32)), axis, combine_fn, keep_dims)


def scan(language: Any, input: Any, axis: Any, combine_fn: Any, reverse: Any = False) -> Any:
    tensors, axis, way = _several(input), tl.core._unwrap_if_constexpr(axis), -1 if reverse else 1
    arrays = [np.moveaxis(one.handle.data, axis, 0)[::way] for one in tensors]
    reach = 1
    while reach < len(arrays[0]):
        # Rolled and not cut, since a tensor's size must be a power of two.
        later = _combined(language, combine_fn, tensors, [np.roll(a, reach, 0) for a in arrays], arrays)
        arrays = [np.concatenate([old[:reach], new[reach:]]) for old, new in zip(arrays, later, strict=True)]
        reach *= 2
    return _like(input, [np.moveaxis(a[::way], 0, axis) for a in arrays])


def _as_numpy(combine: Any, dtype: Any) -> Any:
    """The quick way, for the commonest reductions in types that NumPy rounds as a GPU does."""
    if dtype.name not in ("fp32", "fp64", "int32", "int64"):
        return None
    standard = tl.standard
    known = (
        (standard._sum_combine, np.add),
        (standard._elementwise_max, np.fmax),
        (standard._elementwise_min, np.fmin),
    )
    return next((operation for function, operation in known if function is combine), None)


def _combined(
    language: Any, combine: Any, tensors: Sequence[Any], left: Sequence[Array], right: Sequence[Array]
) -> list[Array]:
    dtypes, shape = [one.dtype for one in tensors], left[0].shape

    def on(arrays: Sequence[Array]) -> list[Array]:
        results = _several(language.call(combine, *map(tensor_of, arrays, dtypes * 2)))
        return [language.variable(result).handle.data for result in results]

    try:
        return [np.broadcast_to(result, shape) if result.shape != shape else result for result in on([*left, *right])]
    except NotScalarError:
        each = [on([array[(*index, ...)] for array in (*left, *right)]) for index in np.ndindex(shape)]
        return [np.concatenate(results).reshape(shape) for results in zip(*each, strict=True)]


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | tl.tuple) else [value]


def _like(given: Any, arrays: Sequence[Array]) -> Any:
    results = tuple(tensor_of(a.copy(), one.dtype) for a, one in zip(arrays, _several(given), strict=True))
    return results[0] if isinstance(given, tl.tensor) else results
