"""Lets the checks work on an array where it lies, be it NumPy's, CuPy's or PyTorch's. A GPU's is slow to fetch."""

import math
import sys
from typing import Any

import numpy as np

from warpwatch.suite.formats import Array, Format

_ARRAY_CLASSES = {"torch": "Tensor", "cupy": "ndarray"}


def module_of(array: Any) -> Any:
    for name, kind in _ARRAY_CLASSES.items():
        if isinstance(array, getattr(sys.modules.get(name), kind, ())):
            return sys.modules[name]
    return np


def is_tensor(array: Any) -> bool:
    return bool(module_of(array).__name__ == "torch")


def size_of(array: Any) -> int:
    return math.prod(np.shape(array))


def fetched(array: Any) -> Array:
    """The array as NumPy's."""
    if is_tensor(array):
        return np.asarray(array.numpy(force=True))
    return np.asarray(array if module_of(array) is np else array.get())


def beside(values: Array, array: Any) -> Any:
    """NumPy's values, in the framework and on the device of that array."""
    xp = module_of(array)
    return xp.tensor(np.asarray(values), device=array.device) if is_tensor(array) else xp.asarray(values)


def taken(array: Any, indices: Array) -> Array:
    """The elements at those flat indices, as NumPy's."""
    return fetched(array.reshape(-1)[beside(indices, array)])


def as_type(array: Any, name: str) -> Any:
    """A packed array of that type. It is the array itself if that is one."""
    xp = module_of(array)
    if is_tensor(array):
        return array.detach().to(getattr(xp, name)).contiguous()
    return xp.asarray(array, name, order="C")


def copy_of(array: Any) -> Any:
    return array.detach().clone() if is_tensor(array) else module_of(array).array(array)


def decoded(stored: Any, number: Format) -> Any:
    """The exact values. Only NumPy holds a type as raw bits."""
    if module_of(stored) is np:
        return number.decode(stored)
    if number.is_integer:
        return stored
    return stored.double() if is_tensor(stored) else stored.astype(np.float64, copy=False)


def rounded_to(values: Any, number: Format) -> Any:
    stored = number.encode(values) if module_of(values) is np else as_type(values, number.name)
    return decoded(stored, number)


def largest(array: Any) -> float:
    return float(array.max()) if size_of(array) else 0.0
