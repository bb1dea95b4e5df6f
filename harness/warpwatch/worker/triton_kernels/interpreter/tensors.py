"""Makes Triton's tensors cheaply. Its own constructors take far longer than most operations on them."""

from typing import Any

import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from warpwatch.suite.formats import Array

_models: dict[tuple[str, tuple[int, ...]], Any] = {}


def with_handle(model: Any, handle: Any) -> Any:
    """A tensor of the model's type."""
    tensor = object.__new__(tl.tensor)
    vars(tensor).update(vars(model), handle=handle)
    return tensor


def tensor_of(data: Array, dtype: Any) -> Any:
    """An array of no dimensions gives a scalar."""
    if (key := (dtype.name, data.shape)) not in _models:
        _models[key] = tl.tensor(None, tl.block_type(dtype, list(data.shape)) if data.shape else dtype)
    return with_handle(_models[key], TensorHandle(data if data.shape else data.reshape(1), dtype))
