"""Number formats: their precision, and storage for those that NumPy lacks."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Format:
    name: str
    storage: np.dtype[Any]
    fraction_bits: int | None = None  # None for integers
    min_exponent: int = 0  # of the smallest normal number
    largest: float = 0.0

    @property
    def is_integer(self) -> bool:
        return self.fraction_bits is None

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding."""
        return 0.0 if self.fraction_bits is None else 2.0 ** -(self.fraction_bits + 1)

    @property
    def underflow(self) -> float:
        """The absolute error near zero. GPUs may flush the subnormals of the wide-range formats."""
        if self.fraction_bits is None:
            return 0.0
        flushed = self.min_exponent <= -126
        return 2.0 ** (self.min_exponent - (0 if flushed else self.fraction_bits))

    def decode(self, stored: Array) -> Array:
        """The exact values: float64, or the integers themselves."""
        if self.is_integer:
            return stored
        if self.name == "bfloat16":
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        elif self.name in _FLOAT8:
            return np.asarray(_float8_values(self.name)[stored])
        with np.errstate(invalid="ignore"):
            return stored.astype(np.float64)

    def encode(self, values: Any) -> Array:
        """Round to nearest, ties to even. An 8-bit float saturates."""
        if self.name == "bfloat16":
            return _encode_bfloat16(np.asarray(values, np.float64))
        if self.name in _FLOAT8:
            return _encode_float8(np.asarray(values, np.float64), self.name)
        with np.errstate(over="ignore"):
            return np.asarray(values, self.storage, order="C")


# Fraction bits, exponent bias and the largest finite value.
_FLOAT8 = {
    "float8_e4m3fn": (3, 7, 448.0),
    "float8_e5m2": (2, 15, 57344.0),
    "float8_e4m3fnuz": (3, 8, 240.0),
    "float8_e5m2fnuz": (2, 16, 57344.0),
}
_NAMED = {
    "bfloat16": Format("bfloat16", np.dtype(np.uint16), 7, -126, (2 - 2.0**-7) * 2.0**127),
    "tfloat32": Format("tfloat32", np.dtype(np.float32), 10, -126, (2 - 2.0**-10) * 2.0**127),
    **{name: Format(name, np.dtype(np.uint8), bits, 1 - bias, most) for name, (bits, bias, most) in _FLOAT8.items()},
}


def number_format(dtype: Any) -> Format:
    """The format of a NumPy type, or of a name such as "bfloat16" or "float8_e4m3fn"."""
    if isinstance(dtype, str) and dtype in _NAMED:
        return _NAMED[dtype]
    try:
        native = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"unknown type {dtype!r}: use a NumPy type or one of {', '.join(_NAMED)}") from None
    if native.name in _NAMED:
        return _NAMED[native.name]
    if native.kind in "iub":
        return Format(native.name, native)
    if native.kind != "f":
        raise TypeError(f"{native} arrays cannot be checked: view them as real floats or integers")
    info = np.finfo(native)
    return Format(native.name, native, int(info.nmant), int(info.minexp), float(info.max))


def _encode_bfloat16(values: Array) -> Array:
    # Rounded once, from float64: going through float32 would round twice.
    _, exponent = np.frexp(values)
    step = np.ldexp(1.0, np.maximum(exponent, -125) - 8)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.asarray(np.rint(values / step) * step, np.float32)
    return np.asarray(rounded.view(np.uint32) >> 16, np.uint16)


@cache
def _float8_values(name: str) -> Array:
    bits, bias, largest = _FLOAT8[name]
    codes = np.arange(128)
    exponent, fraction = codes >> bits, (codes & ((1 << bits) - 1)) / (1 << bits)
    size = np.where(exponent == 0, fraction * 2.0 ** (1 - bias), (1 + fraction) * 2.0 ** (exponent - bias))
    size[size > largest] = np.nan
    if name == "float8_e5m2":
        size[0x7C] = np.inf
    values = np.concatenate([size, -size])
    if name.endswith("fnuz"):
        values[0x80] = np.nan
    return values


def _encode_float8(values: Array, name: str) -> Array:
    table = _float8_values(name)
    finite = table[:128][np.isfinite(table[:128])]
    midpoints = (finite[:-1] + finite[1:]) / 2
    below = np.searchsorted(midpoints, np.abs(values), side="left")
    above = np.searchsorted(midpoints, np.abs(values), side="right")
    codes = np.where(below % 2 == 0, below, above)
    if name == "float8_e5m2":
        codes = np.where(np.isinf(values), 0x7C, codes)
    has_no_negative_zero = name.endswith("fnuz")
    negative = np.signbit(values) & ((codes > 0) | (not has_no_negative_zero))
    not_a_number = 0x80 if has_no_negative_zero else 0x7F
    return np.where(np.isnan(values), not_a_number, codes + 128 * negative).astype(np.uint8)
