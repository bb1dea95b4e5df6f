"""wmma. The ISA leaves its layouts open, but programs lean on them, so these are the ones that sm_90 has."""

from dataclasses import replace

from warpwatch.emulator.ptx.instructions.fragments import (
    FACTOR_BITS,
    SUM_BITS,
    Fragment,
    factor,
    product,
    sums,
    take_shape,
)
from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates

_FACTORS_OF_SHAPE = {
    **dict.fromkeys(((16, 16, 16), (8, 32, 16), (32, 8, 16)), ("f16", "bf16", "s8", "u8")),
    (16, 16, 8): ("tf32",),
    (8, 8, 4): ("f64",),
    (8, 8, 32): ("s4", "u4"),
    (8, 8, 128): ("b1",),
}
_SHAPES = "|".join("m{}n{}k{}".format(*shape) for shape in _FACTORS_OF_SHAPE)
_REGISTERS_OF_HALVES = 8  # A factor of halves repeats itself until it fills this many.


@translates("wmma.load", "wmma.store")
def transfer(op: Operation) -> str:
    loads, shape = op.name == "wmma.load", take_shape(op, _SHAPES)
    part = op.need("a", "b", "c") if loads else op.need("d")
    bits_by_type = FACTOR_BITS if part in "ab" else SUM_BITS
    fragment = _fragment(part, op.need(*bits_by_type), shape)
    bits, has_columns_as_lines = bits_by_type[fragment.type], part == "b" or (part != "a" and _is_turned(shape))
    is_transposed = (op.need("row", "col") == "row") == has_columns_as_lines
    if (is_transposed and bits < 8) or (fragment.type == "f64" and shape != (8, 8, 4)):
        raise UnsupportedError
    unbroken = fragment.lines if is_transposed else shape[2] if part in "ab" else fragment.length
    stride = op.read(2, "s32") if len(op.operands) > 2 else unbroken
    address = op.address(int(loads), op.take_space())
    arguments = f"{fragment.code},{is_transposed:d},{address},(s64){stride}*{bits}/8,v,{op.site()}"
    if not loads:
        return f"{fragment.read(op, 1, 'v')}store_fragment({arguments});"
    targets, type_ = enumerate(op.items(0, _with_repeats(part, fragment).registers)), fragment.register_type
    writes = (op.write(one, type_, f"v[{index % fragment.registers}]") for index, one in targets)
    return f"{fragment.declared('v')}load_fragment({arguments});{''.join(writes)}"


@translates("wmma.mma")
def multiply(op: Operation) -> str:
    shape = take_shape(op, _SHAPES)
    for _ in "ab":  # A fragment is the same whichever way its matrix lay in memory.
        op.need("row", "col")
    result = op.need(*SUM_BITS)
    names_factors = sum(word in FACTOR_BITS or word in SUM_BITS for word in op.modifiers) > 1
    left, right = (op.need(*FACTOR_BITS) if names_factors else "f16" for _ in "ab")
    types = zip("dabc", (result, left, right, op.need(*SUM_BITS)), strict=True)
    d, a, b, c = (_with_repeats(part, _fragment(part, type_, shape)) for part, type_ in types)
    code = product(op, d, b, a, c) if _is_turned(shape) else product(op, d, a, b, c)
    code += a.read(op, 1, "a") + b.read(op, 2, "b") + c.read(op, 3, "c") + d.declared("d")
    return (
        code
        + f"multiply_fragments(product,{'b,a' if _is_turned(shape) else 'a,b'},c,d,{op.site()});{d.written(op, 'd')}"
    )


def _is_turned(shape: tuple[int, int, int]) -> bool:
    """A GPU makes a wide product as its transpose, with B on the left."""
    return shape[0] < shape[1]


def _fragment(part: str, type_: str, shape: tuple[int, int, int]) -> Fragment:
    m, n, k = shape
    if part not in "ab":
        return sums(type_, max(m, n), min(m, n))
    if type_ not in _FACTORS_OF_SHAPE[shape]:
        raise UnsupportedError("its types")
    lines, is_on_left = m if part == "a" else n, (part == "b") == _is_turned(shape)
    return factor(type_, lines, k, min(lines // 8, 2) if is_on_left else 1)


def _with_repeats(part: str, fragment: Fragment) -> Fragment:
    return replace(fragment, registers=_REGISTERS_OF_HALVES) if part in "ab" and fragment.type == "f16" else fragment
