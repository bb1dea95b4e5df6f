"""The video instructions, which work on the bytes and half-words of registers."""

import re
from dataclasses import replace

from warpwatch.emulator.ptx.instructions.formulas import call, clamped
from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.syntax import Name, Operand

_FORMULAS = {
    "vadd": "{0}+{1}",
    "vsub": "{0}-{1}",
    "vabsdiff": "__builtin_llabs({0}-{1})",
    "vmin": "{0}<{1}?{0}:{1}",
    "vmax": "{0}>{1}?{0}:{1}",
}
_AVERAGE = "{0}+{1}+({0}+{1}>=0)>>1"
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


@translates(*(f"{name}{count}" for name in (*_FORMULAS, "vavrg", "vset") for count in (2, 4)))
def on_each_part(op: Operation) -> str:
    name, count = op.name[:-1], int(op.name[-1])
    bits, letter = 32 // count, "b" if count == 4 else "h"
    result, kinds, template = _kinds_and_formula(op, name)
    (target, mask), (a, from_a), (b, from_b), (c, from_c) = _operands(op, 4)
    written = _positions(mask, letter, count) if mask else range(count)
    chosen = [
        _positions(selector, letter, 2 * count) if selector else range(first, first + count)
        for selector, first in ((from_a, 0), (from_b, count))
    ]
    if from_c or any(len(positions) != count for positions in chosen):
        raise UnsupportedError
    registers, saturates, parts = [op.read(a, "u32"), op.read(b, "u32")], op.take("sat"), {}
    for index in written:
        inputs = (
            _part(registers[positions[index] // count], kind, bits, positions[index] % count)
            for kind, positions in zip(kinds, chosen, strict=True)
        )
        value = template.format(*inputs)
        parts[index] = clamped(op, value, f"{result}{bits}") if saturates else f"({value})"
    if op.take("add"):
        return op.write(target, "u32", "+".join([op.read(c, "u32"), *parts.values()]))
    return op.write(target, "u32", _merged(op.read(c, "u32"), parts, bits))


@translates(*_FORMULAS, "vshl", "vshr", "vset")
def on_one_part(op: Operation) -> str:
    """Where a GPU saturates or compares otherwise than the ISA says, the modifier is not taken."""
    result, kinds, template = _kinds_and_formula(op, op.name)
    is_uniform, mask = kinds == [result, result], _split(op.operand(0))[1]
    second = op.take("add", *("min", "max") * (is_uniform and op.name in ("vmin", "vmax")))
    saturates = is_uniform and result == "s" and not mask and op.name in _FORMULAS and op.take("sat")
    if op.modifiers:
        raise UnsupportedError(f"its modifier .{op.modifiers[0]}")
    (target, _), *inputs = _operands(op, 4 if second or mask else 3)
    parts = (
        _part(op.read(operand, "u32"), kind, *_field(selector))
        for kind, (operand, selector) in zip(kinds, inputs, strict=False)
    )
    value, (bits, position) = template.format(*parts), _field(mask)
    code = f"s64 v={clamped(op, value, 's32') if saturates else value};"
    if len(inputs) == 2:
        return code + op.write(target, "u32", "v")
    if inputs[2][1] or (second and mask):
        raise UnsupportedError
    c = op.read(inputs[2][0], f"{result}32")
    value = _FORMULAS[f"v{second}"].format("v", c) if second else _merged(c, {position: "v"}, bits)
    return code + op.write(target, "u32", value)


def _kinds_and_formula(op: Operation, name: str) -> tuple[str, list[str], str]:
    """The kinds, `u` or `s`, are those of the result and of the two inputs."""
    result = "u" if name == "vset" else op.need("u32", "s32")[0]
    kinds = [op.need("u32", "s32")[0] for _ in range(2)]
    if name == "vset":
        return result, kinds, f"{{0}}{_RELATIONS[op.need(*_RELATIONS)]}{{1}}"
    if name in ("vshl", "vshr"):
        amount = call(op, "clamp_integer") + "({1},0,32)" if op.need("clamp", "wrap") == "clamp" else "({1}&31)"
        return result, kinds, f"{{0}}{'<<' if name == 'vshl' else '>>'}{amount}"
    return result, kinds, _FORMULAS.get(name, _AVERAGE)


def _operands(op: Operation, count: int) -> list[tuple[Operand, str]]:
    if len(op.operands) != count:
        raise UnsupportedError(f"{len(op.operands)} operands")
    return [_split(operand) for operand in op.operands]


def _split(operand: Operand) -> tuple[Operand, str]:
    """Parts a register from its selector, such as `.b0`."""
    if isinstance(operand, Name) and (found := re.fullmatch(r"(.+)\.([bh][0-7]{1,4})", operand.text)):
        return replace(operand, text=found[1]), found[2]
    return operand, ""


def _positions(selector: str, letter: str, count: int) -> list[int]:
    positions = [int(digit) for digit in reversed(selector[1:])]
    if selector[0] != letter or max(positions) >= count:
        raise UnsupportedError(f"the selector .{selector}")
    return positions


def _field(selector: str) -> tuple[int, int]:
    """Returns the width and the position of the one part that a selector names."""
    if not selector:
        return 32, 0
    if not re.fullmatch("b[0-3]|h[01]", selector):
        raise UnsupportedError(f"the selector .{selector}")
    return 8 if selector[0] == "b" else 16, int(selector[1])


def _part(register: str, kind: str, bits: int, position: int) -> str:
    return f"(s64)({kind}{bits})({register}>>{bits * position})"


def _merged(rest: str, parts: dict[int, str], bits: int) -> str:
    kept = 2**32 - 1 - sum(2**bits - 1 << bits * position for position in parts)
    return "|".join([f"{rest}&{kept}u", *(f"(u32)(u{bits}){part}<<{bits * at}" for at, part in parts.items())])
