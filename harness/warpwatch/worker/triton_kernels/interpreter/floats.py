"""The values of Triton's floats. NumPy lacks bfloat16 and the 8-bit ones, so their arrays hold bits."""

from typing import Any

import numpy as np
from triton.runtime.interpreter import TensorHandle, _get_np_dtype

from warpwatch.suite.formats import Array, Format, number_format
from warpwatch.worker.triton_kernels.interpreter.limits import UnsupportedError

_AS_BITS = {
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5b16": "float8_e5m2fnuz",
}
_FORMATS = {name: number_format(ours) for name, ours in _AS_BITS.items()}
_BFLOAT16 = _FORMATS["bf16"]
_storage: dict[str, np.dtype[Any]] = {}


def format_of_bits(dtype: Any) -> Format | None:
    """The format, if arrays of this type hold bits and not values."""
    if (name := dtype.scalar.name) == "fp8e4b15":
        raise UnsupportedError("the type float8e4b15")
    return _FORMATS.get(name)


def storage_of(dtype: Any) -> np.dtype[Any]:
    if (name := dtype.scalar.name) not in _storage:
        _storage[name] = _get_np_dtype(dtype.scalar)
    return _storage[name]


def values_of(handle: Any) -> Array:
    bits = format_of_bits(handle.dtype)
    if bits is _BFLOAT16:
        # Float32 has over twice its digits, so that rounding an operation in both gives what rounding once would.
        return np.asarray(handle.data.astype(np.uint32) << 16).view(np.float32)
    return bits.decode(handle.data) if bits else handle.data


def rounded(values: Array, dtype: Any) -> Any:
    """A handle of these values in that type, rounded to nearest even."""
    bits = format_of_bits(dtype)
    if bits is _BFLOAT16 and values.dtype == np.float32 and not np.isnan(values).any():
        whole = values.view(np.uint32)  # a quick way for the commonest rounding
        return TensorHandle(((whole + (0x7FFF + (whole >> 16 & 1))) >> 16).astype(np.uint16), dtype.scalar)
    data = bits.encode(values) if bits else np.asarray(values).astype(storage_of(dtype), copy=False)
    return TensorHandle(data, dtype.scalar)


def rounded_to_zero(values: Array, dtype: Any) -> Any:
    nearest = rounded(values, dtype)
    # A float's bits count its magnitude, so one less is the next float towards zero.
    bits = nearest.data.view(f"u{nearest.data.itemsize}")
    stepped = bits - (np.abs(values_of(nearest)) > np.abs(values)).astype(bits.dtype)
    if dtype.scalar.name in ("fp8e4b8", "fp8e5b16"):
        stepped[(stepped == 0x80) & (bits != 0x80)] = 0  # these have no negative zero
    return TensorHandle(stepped.view(nearest.data.dtype), dtype.scalar)
