"""Arithmetic on integers. Kernels are compiled so that signed overflow wraps."""

from warpwatch.emulator.ptx.instructions.formulas import INTEGERS, call, clamped, formula, sources, unsigned
from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.value_types import BITS

_PAIRS = ("u16x2", "s16x2")
_DOUBLED = {"u16": "u32", "u32": "u64", "u64": "u128", "s16": "s32", "s32": "s64", "s64": "__int128"}


@translates("addc", "subc")
def add(op: Operation) -> str:
    type_, sign = op.need(*INTEGERS, *_PAIRS), "+" if op.name.startswith("add") else "-"
    if type_ in _PAIRS:
        return _on_both_halves(op, type_, f"{{0}}{sign}{{1}}")
    if _uses_carry(op):
        a, b = sources(op, type_, type_)
        return _with_carry(op, type_, a, b if sign == "+" else f"~{b}", int(sign == "-"))
    if type_ == "s32" and op.take("sat"):
        return formula(op, type_, clamped(op, f"(s64){{0}}{sign}{{1}}", type_), type_, type_)
    return formula(op, unsigned(type_), f"{{0}}{sign}{{1}}", unsigned(type_), unsigned(type_))


@translates("madc", "mul24", "mad24")
def multiply(op: Operation) -> str:
    if op.name.endswith("24"):
        part, type_ = op.need("lo", "hi"), op.need("u32", "s32")
        product = f"({_DOUBLED[type_]})({{0}}<<8>>8)*({{1}}<<8>>8)" + ">>16" * (part == "hi")
    else:
        part, type_ = op.need("lo", "hi", "wide"), op.need(*INTEGERS)
        type_ = unsigned(type_) if part == "lo" else type_
        product = "{0}*{1}" if part == "lo" else f"({_DOUBLED[type_]}){{0}}*{{1}}" + f">>{BITS[type_]}" * (part == "hi")
    if part == "wide" and BITS[type_] == 64:
        raise UnsupportedError
    result = _DOUBLED[type_] if part == "wide" else type_
    if op.name.startswith("mul"):
        return formula(op, result, product, type_, type_)
    if part != "wide" and _uses_carry(op):
        a, b, c = sources(op, type_, type_, type_)
        return _with_carry(op, type_, product.format(a, b), c, 0)
    if (part, type_) == ("hi", "s32") and op.take("sat"):
        return formula(op, type_, clamped(op, f"(s64)(s32)({product})+{{2}}", type_), type_, type_, type_)
    return formula(op, result, f"({product})+{{2}}", type_, type_, result)


@translates("rem")
def divide(op: Operation) -> str:
    """The host would trap on a zero divisor, and on the lowest number over -1."""
    type_ = op.need(*INTEGERS)
    value, by_minus_one = ("{0}/{1}", "-{0}") if op.name == "div" else ("{0}%{1}", "0")
    if type_[0] == "s":
        value = f"{{1}}==-1?{by_minus_one}:{value}"
    return formula(op, type_, f"!{{1}}?-1:{value}", type_, type_)


def change_sign(op: Operation) -> str:
    type_ = op.need("s16", "s32", "s64")
    return formula(op, type_, "-{0}" if op.name == "neg" else "{0}<0?-{0}:{0}", type_)


def extreme(op: Operation) -> str:
    type_, value = op.need(*INTEGERS, *_PAIRS), "{0}<{1}?{0}:{1}" if op.name == "min" else "{0}>{1}?{0}:{1}"
    if op.take("relu"):
        value = f"({value})<0?0:{value}"
    return _on_both_halves(op, type_, value) if type_ in _PAIRS else formula(op, type_, value, type_, type_)


@translates("sad")
def add_distance(op: Operation) -> str:
    type_ = op.need(*INTEGERS)
    return formula(op, type_, "{2}+({0}<{1}?{1}-{0}:{0}-{1})", type_, type_, type_)


@translates("dp4a", "dp2a")
def dot_product(op: Operation) -> str:
    right = "{1}>>16" if op.name == "dp2a" and op.need("lo", "hi") == "hi" else "{1}"
    signs = ",".join(str(int(op.need("u32", "s32") == "s32")) for _ in range(2))
    return formula(op, "u32", f"{call(op, f'dot_product{op.name[2]}')}({{0}},{right},{signs})+{{2}}", *["u32"] * 3)


def _uses_carry(op: Operation) -> bool:
    return op.name.endswith("c") or "cc" in op.modifiers


def _with_carry(op: Operation, type_: str, a: str, b: str, carry_by_default: int) -> str:
    """A GPU subtracts by adding the complement, so after a subtraction its flag means that nothing was borrowed."""
    type_, carry = unsigned(type_), "carry" if op.name.endswith("c") else carry_by_default
    code = f"{_DOUBLED[type_]} v=({_DOUBLED[type_]})({type_})({a})+({type_})({b})+{carry};"
    return code + f"carry=v>>{BITS[type_]};" * bool(op.take("cc")) + op.write(0, type_, "v")


def _on_both_halves(op: Operation, type_: str, template: str) -> str:
    operands = sources(op, "u32", "u32")
    low, high = (template.format(*(f"({type_[:3]})({one}>>{shift})" for one in operands)) for shift in (0, 16))
    return op.write(0, "u32", f"(u16)({low})|(u32)({high})<<16")
