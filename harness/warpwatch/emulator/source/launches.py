"""Rewrites `kernel<<<configuration>>>(arguments)` as `(Configuration(configuration), kernel(arguments))`."""

import re

from warpwatch.emulator.source.kernels import DeviceFunction
from warpwatch.emulator.source.unit import RUNTIME, Unit, lacking

_CONDITIONS = {"if", "for", "while", "switch", "constexpr"}
_NOT_PART_OF_A_NAME = {"", "return", "else", "do"}
_VOID_CAST = r"(\(\s*(const\s+)?void\s*(const\s*)?\*\s*\)|(reinterpret|static)_cast\s*<\s*(const\s+)?void\s*\*\s*>)"


def rewrite(unit: Unit, functions: list[DeviceFunction]) -> None:
    for opening in re.finditer(r"<[ \t]*<[ \t]*<", unit.code):
        if unit.word_ending_at(unit.preceding(opening.start())) == "operator":
            continue
        if any(function.contains(opening.start()) and not function.runs_on_host_too for function in functions):
            raise unit.error(opening.start(), lacking("dynamic parallelism (a launch from device code)"))
        closing = _closing_chevrons(unit, opening.end())
        start = callee_start(unit, opening.start())
        unit.replace(start, opening.end(), f"({RUNTIME}Configuration(")
        unit.replace(closing.start(), closing.end() - 1, f"), {unit.one_line(start, opening.start())}")
        unit.replace(end := unit.partner(closing.end() - 1), end + 1, "))")
    # Unpacking an array of arguments takes the kernel's type, which a cast to void* would hide.
    for call in unit.words(rf"(?:cuda|hip)Launch(?:Cooperative)?Kernel\s*\(\s*{_VOID_CAST}"):
        unit.replace(call.start(1), call.end(1))
    for node in unit.words(r"(?:cuda|hip)KernelNodeParams\s+(\w+)"):
        for field in unit.words(rf"{node[1]}\s*\.\s*func\s*=\s*{_VOID_CAST}", node.end()):
            unit.replace(field.start(1), field.end(1))


def _closing_chevrons(unit: Unit, start: int) -> re.Match[str]:
    chevrons = re.compile(r">\s*>\s*>\s*\(")
    offset = unit.next_of(">;", start)
    while unit.code[offset] == ">":
        if match := chevrons.match(unit.code, offset):
            return match
        offset = unit.next_of(">;", offset + 1)
    raise unit.error(start, "expected '>>>' and the kernel's arguments after '<<<'")


def callee_start(unit: Unit, end: int) -> int:
    """Walks back over a postfix expression such as `ns::table<T, (N > 2)>.kernels[i]`."""
    start = end
    while True:
        last = unit.preceding(start)
        character = unit.code[last]
        if character in ")]":
            opening = unit.partner(last)
            if unit.word_ending_at(unit.preceding(opening)) in _CONDITIONS:
                return start
            start = opening
        elif character == "}" and unit.code[start] == ".":  # A temporary, as in `Row{cells}.sum()`.
            start = unit.partner(last)
        elif character == ">" and (last + 1 == start or not unit.code.startswith("::", start)):  # Not `a > ::b`.
            start = _template_arguments_start(unit, last)
        elif (word := unit.word_ending_at(last)) not in _NOT_PART_OF_A_NAME:
            start = last + 1 - len(word)
            last = unit.preceding(start)
            if unit.word_ending_at(last) == "template":
                last = unit.preceding(last + 1 - len("template"))
            joint = next((joint for joint in ("::", "->", ".") if unit.code.endswith(joint, 0, last + 1)), None)
            if joint is None:
                return start
            start = last + 1 - len(joint)
        elif start == end:
            raise unit.error(end, "expected a kernel before '<<<'")
        else:
            return start


def _template_arguments_start(unit: Unit, closing: int) -> int:
    depth, offset = 0, closing
    while offset > 0 and unit.code[offset] not in ";{":
        character, pair = unit.code[offset], unit.code[offset - 1 : offset + 1]
        if character in ")]}":
            offset = unit.partner(offset)
        elif pair in ("<<", "<=", ">=", "->"):
            offset -= 1
        elif character in "<>":
            depth += 1 if character == ">" else -1
            if depth == 0:
                return offset
        offset -= 1
    raise unit.error(closing, "cannot find where this kernel's template arguments begin; put its name in parentheses")
