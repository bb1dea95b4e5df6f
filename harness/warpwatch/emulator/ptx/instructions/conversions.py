"""Conversions. A value is widened to a double that rounds as it would, and then is rounded once."""

from warpwatch.emulator.ptx.instructions.floats import widened
from warpwatch.emulator.ptx.instructions.formulas import (
    FLOATS,
    INTEGERS,
    ROUNDINGS,
    call,
    clamped,
    flags,
    format_of,
    formula,
    sources,
)
from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.value_types import BITS

_INTEGERS = ("u8", "s8", *INTEGERS)
_PAIRS_OF_BYTES = ("e4m3x2", "e5m2x2")
_TO_WHOLE_NUMBERS = tuple(f"{rounding}i" for rounding in ROUNDINGS)


@translates("cvt")
def convert(op: Operation) -> str:
    result = op.need(*_INTEGERS, *FLOATS, *_PAIRS_OF_BYTES, "tf32")
    source = op.need(*_INTEGERS, *FLOATS, *_PAIRS_OF_BYTES)
    if result in _INTEGERS and source in _INTEGERS:
        return formula(op, result, _saturated(op, result, source) if op.take("sat") else "{0}", source)
    if result == "tf32":
        how = flags(op.need("rna", "rn", "rz"), op.take("relu"), op.take("satfinite"))
        if source != "f32":
            raise UnsupportedError
        return formula(op, result, f"{call(op, 'round_to_tf32')}({{0}},{how})", source)
    ftz = op.take("ftz") if "f32" in (result, source) else ""
    values = _values(op, result, source, ftz if result != "f16" else "")  # A GPU does not flush on the way to a half.
    if len(values) != 1 + result.endswith("x2"):
        raise UnsupportedError
    if result in _INTEGERS:
        return op.write(0, result, _to_integer(op, values[0], result, source))
    if whole := op.take(*_TO_WHOLE_NUMBERS):
        values = [f"{call(op, 'round_to_whole')}({value},{whole[:2]})" for value in values]
    modifiers = [op.take(*ROUNDINGS), op.take("sat"), op.take("relu"), ftz if result == "f32" else ""]
    if result in ("f32", "f64"):
        return op.write(0, result, _to_float(op, values[0], result, source, modifiers))
    if result in _PAIRS_OF_BYTES:
        if modifiers[0] != "rn":
            raise UnsupportedError
        function, how = "round_to_byte", flags(*modifiers, op.need("satfinite"), result[:4])
    else:
        function, how = "round_to_halves", flags(*modifiers, op.take("satfinite"), format_of(result))
    width = BITS[result] // len(values)
    parts = (f"{call(op, function)}({_as_double(op, one, source)},{how})" for one in values)
    return op.write(0, result, "|".join(f"{part}<<{index * width}" for index, part in enumerate(parts)))


@translates("cvt.pack")
def pack(op: Operation) -> str:
    op.need("sat")
    part, source = op.need(*(f"{kind}{bits}" for kind in "us" for bits in (2, 4, 8, 16))), op.need("s32")
    bits = int(part[1:])
    high, low = (f"({clamped(op, value, part)}&{2**bits - 1})" for value in ("{0}", "{1}"))
    if bits == 16:
        return formula(op, "u32", f"{high}<<16|{low}", source, source)
    return formula(op, "u32", f"{{2}}<<{2 * bits}|{high}<<{bits}|{low}", source, source, op.need("b32"))


def _values(op: Operation, result: str, source: str, ftz: str) -> list[str]:
    """Returns what is converted, in types of the host's, starting with what goes to the lowest bits."""
    if source == "f32":
        operands = sources(op, *[source] * (1 + result.endswith("x2")))
        return [widened(op, operand, source, ftz)[0] for operand in reversed(operands)]
    (value,) = sources(op, source)
    if source in _PAIRS_OF_BYTES:
        return [f"{call(op, 'widen_byte')}({value}>>{shift},{source[:4]})" for shift in (0, 8)]
    return widened(op, value, source)


def _saturated(op: Operation, result: str, source: str) -> str:
    highest = 2 ** (BITS[result] - (result[0] == "s")) - 1
    if source[0] == "u":
        return f"{{0}}>{highest}ull?{highest}ull:{{0}}"
    return clamped(op, "{0}", result) if BITS[result] < 64 else "{0}<0?0:{0}" if result == "u64" else "{0}"


def _to_integer(op: Operation, value: str, result: str, source: str) -> str:
    op.take("sat")  # These always saturate.
    rounding, bits = op.need(*_TO_WHOLE_NUMBERS)[:2], BITS[result]
    for_nan = 2 ** (bits - 1) if source == "f64" or bits == 64 else 0
    function = call(op, "round_to_signed" if result[0] == "s" else "round_to_unsigned")
    return f"{function}({value},{rounding},{bits},{for_nan}ull)"


def _to_float(op: Operation, value: str, result: str, source: str, modifiers: list[str]) -> str:
    if all(modifier in ("", "rn") for modifier in modifiers):
        return value
    if result == "f32":
        return f"{call(op, 'round_to_f32')}({_as_double(op, value, source)},{flags(*modifiers)})"
    if source in ("u64", "s64"):
        return f"{call(op, 'f64_add')}({_in_two_doubles(value, source)},{flags(*modifiers)})"
    return f"{call(op, 'f64_mul')}({value},1,{flags(*modifiers)})"


def _as_double(op: Operation, value: str, source: str) -> str:
    return f"{call(op, 'sum_to_odd')}({_in_two_doubles(value, source)})" if source in ("u64", "s64") else value


def _in_two_doubles(value: str, source: str) -> str:
    """Each half of a 64-bit integer fits a double, so only their sum rounds."""
    return f"({source})({value}&~0xffffffffull),(u32){value}"
