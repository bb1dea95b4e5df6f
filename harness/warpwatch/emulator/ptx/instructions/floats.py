"""Arithmetic on floats of every width. What the host's own operators cannot do is a call to operations/."""

from warpwatch.emulator.ptx.instructions.formulas import FLOATS, HALVES, ROUNDINGS, call, flags, format_of, formula
from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates

# How many operands each takes, and its C++ when it rounds to nearest. `{f}` ends the name of a builtin for f32.
_PLAIN = {
    "add": (2, "{0}+{1}"),
    "sub": (2, "{0}-{1}"),
    "mul": (2, "{0}*{1}"),
    "div": (2, "{0}/{1}"),
    "fma": (3, "__builtin_fma{f}({0},{1},{2})"),
    "sqrt": (1, "__builtin_sqrt{f}({0})"),
    "rcp": (1, "1/{0}"),
    "abs": (1, "__builtin_fabs{f}({0})"),
    "neg": (1, "-{0}"),
}


def widened(op: Operation, value: str, type_: str, ftz: str = "") -> list[str]:
    """Returns each float in a register as an f32 or an f64."""
    if type_ not in HALVES:
        return [f"{call(op, 'flushed')}({value})" if ftz else value]
    halves = [value, f"{value}>>16"] if type_.endswith("x2") else [value]
    if type_.startswith("b"):
        return [widened(op, f"FLOAT32((u32)({half})<<16)", "f32", ftz)[0] for half in halves]
    return [f"{call(op, 'widen_half')}({half},{flags(ftz)})" for half in halves]


@translates("fma")
def rounded(op: Operation) -> str:
    type_ = op.need(*FLOATS)
    modifiers = [op.take("rn") if type_ in HALVES else op.take(*ROUNDINGS)]
    if type_ != "f64":
        modifiers += [op.take("ftz"), op.take("sat"), op.take("relu") if type_ in HALVES else ""]
    return _compute(op, "fma" if op.name == "mad" else op.name, type_, *modifiers)


@translates("rcp", "sqrt")
def divide(op: Operation) -> str:
    """An approximate form gives the nearest float, which is within the error that the ISA allows."""
    type_, mode = op.need("f32", "f64"), op.need(*ROUNDINGS, "approx", "full")
    if (op.name, mode, type_) == ("rcp", "approx", "f64"):
        op.need("ftz")
        return formula(op, type_, call(op, "coarse_rcp") + "({0})", type_)
    ftz = op.take("ftz") if type_ == "f32" else ""
    if (op.name, mode, type_) == ("div", "approx", "f32"):
        return _call(op, "quick_div", type_, 2, ftz)
    return _compute(op, op.name, type_, mode if mode in ROUNDINGS else "", ftz)


@translates("rsqrt")
def reciprocal_root(op: Operation) -> str:
    op.need("approx")
    type_, ftz = op.need("f32", "f64"), op.take("ftz")
    if type_ == "f32":
        return _call(op, "rsqrt", type_, 1, ftz)
    return formula(op, type_, call(op, "coarse_rsqrt") + "({0})" if ftz else "1/__builtin_sqrt({0})", type_)


@translates("sin", "cos", "lg2", "ex2", "tanh")
def transcendental(op: Operation) -> str:
    op.need("approx")
    return _call(op, op.name, op.need("f32", *(HALVES if op.name in ("ex2", "tanh") else ())), 1, op.take("ftz"))


def change_sign(op: Operation) -> str:
    type_ = op.need(*FLOATS)
    return _compute(op, op.name, type_, op.take("ftz") if type_ != "f64" else "")


def extreme(op: Operation) -> str:
    type_ = op.need(*FLOATS)
    if type_ == "f64":
        return _call(op, op.name, type_, 2)
    if (xorsign := op.take("xorsign")) and not op.take("abs"):
        raise UnsupportedError
    return _call(op, op.name, type_, 2, op.take("ftz"), op.take("NaN"), xorsign)


@translates("copysign")
def copy_sign(op: Operation) -> str:
    type_ = op.need("f32", "f64")
    return formula(op, type_, f"__builtin_copysign{'f' * (type_ == 'f32')}({{1}},{{0}})", type_, type_)


def _compute(op: Operation, name: str, type_: str, *modifiers: str) -> str:
    count, plain = _PLAIN[name]
    if type_ in HALVES or any(modifier not in ("", "rn") for modifier in modifiers):
        return _call(op, name, type_, count, *modifiers)
    return formula(op, type_, plain.replace("{f}", "f" * (type_ == "f32")), *[type_] * count)


def _call(op: Operation, name: str, type_: str, count: int, *modifiers: str) -> str:
    family, how = ("halves", flags(*modifiers, format_of(type_))) if type_ in HALVES else (type_, flags(*modifiers))
    return formula(op, type_, f"{call(op, f'{family}_{name}')}({'{},' * count}{how})", *[type_] * count)
