"""Logic, shifts, and fields of bits."""

from warpwatch.emulator.ptx.instructions.formulas import BOOLEANS, INTEGERS, UNTYPED, call, formula, sources, unsigned
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.value_types import BITS

_WORDS = ("u32", "u64", "s32", "s64")
# The four selectors that each mode of prmt chooses among, the first in the lowest bits.
_SELECTORS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


@translates(*BOOLEANS)
def combine(op: Operation) -> str:
    type_ = op.need("pred", *UNTYPED)
    return formula(op, type_, f"{{0}}{BOOLEANS[op.name]}{{1}}", type_, type_)


@translates("not", "cnot")
def invert(op: Operation) -> str:
    type_ = op.need("pred", *UNTYPED)
    return formula(op, type_, "!{0}" if type_ == "pred" or op.name == "cnot" else "~{0}", type_)


@translates("lop3")
def look_up(op: Operation) -> str:
    boolean, type_ = op.take(*BOOLEANS), op.need("b32")
    a, b, c, _, *other = sources(op, *[type_] * 4, *["pred"] * bool(boolean))
    result, predicate = op.pair(0)
    code = f"u32 v={_truth_table(op.constant(4) % 256, [a, b, c])};"
    if boolean:
        code += op.write(predicate, "pred", f"(v!=0){BOOLEANS[boolean]}{other[0]}")
    return code + op.write(result if boolean else 0, type_, "v")


@translates("shl", "shr")
def shift(op: Operation) -> str:
    type_ = op.need(*UNTYPED, *INTEGERS)
    last = BITS[type_] - 1
    if op.name == "shr" and type_[0] == "s":
        return formula(op, type_, f"{{0}}>>({{1}}>{last}?{last}:{{1}})", type_, "u32")
    sign = "<<" if op.name == "shl" else ">>"
    return formula(op, type_, f"{{1}}>{last}?0:{{0}}{sign}{{1}}", unsigned(type_), "u32")


@translates("shf")
def funnel_shift(op: Operation) -> str:
    amount, type_ = _amount(op.need("clamp", "wrap"), "{2}"), op.need("b32")
    shifted = f"<<{amount}>>32" if op.need("l", "r") == "l" else f">>{amount}"
    return formula(op, type_, "((u64){1}<<32|{0})" + shifted, type_, type_, type_)


@translates("prmt")
def permute(op: Operation) -> str:
    mode, type_ = op.take(*_SELECTORS), op.need("b32")
    selector = f"{_SELECTORS[mode]:#x}ull>>{{2}}%4*16" if mode else "{2}"
    return formula(op, type_, f"{call(op, 'permute_bytes')}({{0}},{{1}},{selector})", type_, type_, type_)


@translates("popc")
def count_ones(op: Operation) -> str:
    return formula(op, "u32", "__builtin_popcountll({0})", op.need("b32", "b64"))


@translates("clz")
def count_leading_zeros(op: Operation) -> str:
    type_ = op.need("b32", "b64")
    return formula(op, "u32", f"{{0}}?__builtin_clzll({{0}})-{64 - BITS[type_]}:{BITS[type_]}", type_)


@translates("bfind")
def find_highest_bit(op: Operation) -> str:
    type_ = op.need(*_WORDS)
    value = "({0}<0?~{0}:{0})" if type_[0] == "s" else "{0}"
    zeros = f"__builtin_clzll({value})"
    found = f"{zeros}-{64 - BITS[type_]}" if op.take("shiftamt") else f"63-{zeros}"
    return formula(op, "u32", f"{value}?{found}:-1", type_)


@translates("fns")
def find_nth_bit(op: Operation) -> str:
    return formula(op, op.need("b32"), call(op, "find_nth_bit") + "({0},{1},{2})", "u32", "u32", "s32")


@translates("brev")
def reverse(op: Operation) -> str:
    type_ = op.need("b32", "b64")
    return formula(op, type_, f"{call(op, 'reverse_bits')}({{0}})>>{64 - BITS[type_]}", type_)


@translates("bfe")
def extract(op: Operation) -> str:
    type_ = op.need(*_WORDS)
    function = call(op, "extract_signed_field" if type_[0] == "s" else "extract_field")
    return formula(op, type_, function + "({0},{1},{2})", type_, "u8", "u8")


@translates("bfi")
def insert(op: Operation) -> str:
    type_ = op.need("b32", "b64")
    return formula(op, type_, call(op, "insert_field") + "({0},{1},{2},{3})", type_, type_, "u8", "u8")


@translates("szext")
def extend(op: Operation) -> str:
    width, type_ = _amount(op.need("clamp", "wrap"), "{1}"), op.need("u32", "s32")
    function = call(op, "extract_signed_field" if type_[0] == "s" else "extract_field")
    return formula(op, type_, f"{function}({{0}},0,{width})", type_, "u32")


@translates("bmsk")
def mask(op: Operation) -> str:
    mode, type_ = op.need("clamp", "wrap"), op.need("b32")
    return formula(op, type_, f"((1ull<<{_amount(mode, '{1}')})-1)<<{_amount(mode, '{0}')}", type_, type_)


def _amount(mode: str, value: str) -> str:
    return f"({value}>32?32:{value})" if mode == "clamp" else f"({value}&31)"


def _truth_table(table: int, inputs: list[str]) -> str:
    """The first input chooses between the table's halves. The compiler folds the constants away."""
    if not inputs:
        return "~0u" if table else "0u"
    high, low = divmod(table, 2**2 ** (len(inputs) - 1))
    if_set, if_clear = _truth_table(high, inputs[1:]), _truth_table(low, inputs[1:])
    return if_set if high == low else f"({inputs[0]}&{if_set}|~{inputs[0]}&{if_clear})"
