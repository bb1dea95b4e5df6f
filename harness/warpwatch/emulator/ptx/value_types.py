"""PTX's types: their sizes, and the C++ types that hold them."""

import ctypes
import struct

from warpwatch.emulator.ptx.syntax import Number

BITS = {f"{kind}{bits}": bits for kind in "bus" for bits in (8, 16, 32, 64)}
BITS |= {"b128": 128, "pred": 1, "f16": 16, "bf16": 16, "f32": 32, "f64": 64, "tf32": 32}
BITS |= dict.fromkeys(("f16x2", "bf16x2", "u16x2", "s16x2"), 32) | {"f32x2": 64}
BITS |= {"e4m3": 8, "e5m2": 8, "e4m3x2": 16, "e5m2x2": 16}


def size_of(type_: str) -> int:
    return -(-BITS[type_] // 8)


def cpp_type(type_: str) -> str:
    """Floats that the host lacks, and pairs, are held as their bits. include/kernel.h defines these names."""
    if type_ in ("f32", "f64", "pred", "s8", "s16", "s32", "s64"):
        return type_
    return f"u{BITS[type_]}"


def bits_of(number: Number, type_: str) -> int:
    """Returns a literal's bits as that type. A literal takes the width of the float that it is used as."""
    if type_ not in ("f32", "f64") or number.float_bits == BITS[type_]:
        return int(number.value % 2 ** BITS[type_]) if type_ != "pred" else int(number.value != 0)
    value: float = number.value
    if number.float_bits:
        raw = number.value.to_bytes(number.float_bits // 8, "little")
        (value,) = struct.unpack("<f" if number.float_bits == 32 else "<d", raw)
    return int.from_bytes(bytes(ctypes.c_float(value) if type_ == "f32" else ctypes.c_double(value)), "little")
