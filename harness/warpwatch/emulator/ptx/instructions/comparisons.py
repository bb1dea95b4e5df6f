"""Comparing, and choosing by the result."""

from warpwatch.emulator.ptx.instructions.floats import widened
from warpwatch.emulator.ptx.instructions.formulas import BOOLEANS, FLOATS, INTEGERS, UNTYPED, formula, sources, unsigned
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.value_types import BITS

_ORDERED = {"eq": "{0}=={1}", "lt": "{0}<{1}", "le": "{0}<={1}", "gt": "{0}>{1}", "ge": "{0}>={1}"}
_OF_INTEGERS = _ORDERED | {"ne": "{0}!={1}"}
_OF_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_OF_FLOATS = _ORDERED | {
    "ne": "__builtin_islessgreater({0},{1})",
    "equ": "!__builtin_islessgreater({0},{1})",
    "neu": "{0}!={1}",
    "ltu": "!({0}>={1})",
    "leu": "!({0}>{1})",
    "gtu": "!({0}<={1})",
    "geu": "!({0}<{1})",
    "num": "!__builtin_isunordered({0},{1})",
    "nan": "__builtin_isunordered({0},{1})",
}
_CLASSES = {
    "finite": "__builtin_isfinite({0})",
    "infinite": "__builtin_isinf({0})",
    "number": "{0}=={0}",
    "notanumber": "{0}!={0}",
    "normal": "__builtin_isnormal({0})||{0}==0",
    "subnormal": "__builtin_isfinite({0})&&!__builtin_isnormal({0})&&{0}!=0",
}
_ONES = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}
_CHOSEN = (*UNTYPED, *INTEGERS, "f32", "f64")


@translates("setp")
def set_predicate(op: Operation) -> str:
    (first, second), (tests, combined) = op.pair(0), _compare(op)
    if first is op.operand(0):
        return op.write(first, "pred", f"({tests[0]}){combined}")
    other = tests[1] if len(tests) > 1 else f"!({tests[0]})"
    code = f"pred v=({tests[0]}){combined},w=({other}){combined};"
    return code + op.write(first, "pred", "v") + op.write(second, "pred", "w")


@translates("set")
def set_value(op: Operation) -> str:
    result = op.need("u16", "s16", "u32", "s32", "f32", "f16", "bf16", "f16x2", "bf16x2")
    tests, combined = _compare(op)
    truth = _ONES.get(result.removesuffix("x2"), 2 ** (BITS[result] // len(tests)) - 1)
    parts = (f"(({test}){combined}?{truth << 16 * index}u:0)" for index, test in enumerate(tests))
    return op.write(0, unsigned(result), "|".join(parts))


@translates("selp")
def select(op: Operation) -> str:
    type_ = op.need(*_CHOSEN)
    return formula(op, type_, "{2}?{0}:{1}", type_, type_, "pred")


@translates("slct")
def select_by_sign(op: Operation) -> str:
    type_, tested = op.need(*_CHOSEN), op.need("s32", "f32")
    value = widened(op, "{2}", tested, op.take("ftz"))[0] if tested == "f32" else "{2}"
    return formula(op, type_, value + ">=0?{0}:{1}", type_, type_, tested)


@translates("testp")
def classify(op: Operation) -> str:
    return formula(op, "pred", _CLASSES[op.need(*_CLASSES)], op.need("f32", "f64"))


def _compare(op: Operation) -> tuple[list[str], str]:
    """Returns the test of each value in the registers, and the text that combines one with a further predicate."""
    type_, boolean = op.need(*UNTYPED, *INTEGERS, *FLOATS), op.take(*BOOLEANS)
    a, b, *other = sources(op, type_, type_, *["pred"] * bool(boolean))
    combined = BOOLEANS[boolean] + other[0] if boolean else ""
    if type_ not in FLOATS:
        relation = op.need(*_OF_INTEGERS, *(_OF_UNSIGNED if type_[0] == "u" else ()))
        return [_OF_INTEGERS[_OF_UNSIGNED.get(relation, relation)].format(a, b)], combined
    test, ftz = _OF_FLOATS[op.need(*_OF_FLOATS)], op.take("ftz") if type_ != "f64" else ""
    pairs = zip(widened(op, a, type_, ftz), widened(op, b, type_, ftz), strict=True)
    return [test.format(*pair) for pair in pairs], combined
