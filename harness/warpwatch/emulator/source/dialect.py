"""Rewrites the smaller differences between the vendors' C++ and the host's."""

import re

from warpwatch.emulator.source.kernels import DeviceFunction
from warpwatch.emulator.source.unit import RUNTIME, Unit

_EXT_VECTOR = r"__attribute__\s*\(\s*\(\s*(?:__)?ext_vector_type(?:__)?\s*\("
_IDLE_BODY = re.compile(r"\s*\{?\s*(__threadfence\w*\s*\(\s*\)\s*)?[;}]")


def rewrite(unit: Unit, functions: list[DeviceFunction], *, has_ext_vectors: bool) -> None:
    # As a macro, __noinline__ would break the standard library's __attribute__((__noinline__)).
    for word in unit.words(r"__noinline__\b"):
        if unit.code[unit.preceding(word.start())] not in "(,:[":
            unit.replace(word.start(), word.end(), "__attribute__((noinline))")
    # Unrolling would only lengthen the build.
    for pragma in re.finditer(r"\n#pragma (?:(?:GCC )?unroll|nounroll|clang loop).*", unit.text):
        unit.drop_directive(pragma.start() + 1, pragma.end())
    for function in functions:
        _refuse_assembly(unit, function)
        _share_turns_while_polling(unit, function)
    if not has_ext_vectors:
        for attribute in unit.words(_EXT_VECTOR):
            _ext_vector(unit, attribute)


def _refuse_assembly(unit: Unit, function: DeviceFunction) -> None:
    """Replaces inline assembly with a call that is an error only where it is compiled in, so unused code passes."""
    for statement in unit.words(r"(?:asm|__asm__|__asm)\b[\s\w]*\(", function.body_start, function.body_end):
        instructions = unit.one_line(statement.end(), unit.next_of(":", statement.end()))
        is_only_a_wait = re.fullmatch(r'(["\s;]|\\[nt]|s_waitcnt|s_nop|\w+cnt\(\d+\)|\d+)*', instructions)
        replacement = "(void)0" if is_only_a_wait else f"{RUNTIME}inline_assembly()"
        unit.replace(statement.start(), unit.partner(statement.end() - 1) + 1, replacement)


def _share_turns_while_polling(unit: Unit, function: DeviceFunction) -> None:
    """Makes each loop that may be waiting on a flag yield to other threads, since nothing preempts a thread."""
    mentions_volatile = "volatile" in unit.code[function.start : function.body_end]
    for loop in unit.words(r"while\s*\(", function.body_start, function.body_end):
        close = unit.partner(loop.end() - 1)
        condition = unit.code[loop.end() : close].strip()
        is_expression = not re.match(r"[\w:<>]+[\s*&]+\w+\s*=[^=]|(0|false)$", condition)
        only_waits = _IDLE_BODY.match(unit.code, close + 1) and loop.start() in unit.loops(function.body_start)
        if is_expression and (mentions_volatile or only_waits):
            unit.replace(loop.end() - 1, loop.end(), f"({RUNTIME}poll(), ")


def _ext_vector(unit: Unit, attribute: re.Match[str]) -> None:
    """Spells a typedef or alias of clang's ext_vector_type with GCC's vector_size."""
    start, end = unit.statement_start(attribute.start()), unit.next_of(";", attribute.start())
    lanes = unit.one_line(attribute.end(), unit.partner(attribute.end() - 1))
    attribute_end = unit.partner(unit.code.index("(", attribute.start())) + 1
    rest = unit.code[start : attribute.start()].ljust(attribute_end - start) + unit.code[attribute_end:end]
    declaration = re.search(r"\btypedef\b(?P<element>.*?)\b(?P<name>\w+)\s*$", rest, re.DOTALL) or re.search(
        r"\busing\s+(?P<name>\w+)\s*=(?P<element>.*)", rest, re.DOTALL
    )
    if declaration is None:
        raise unit.error(start, "with g++ the emulator takes ext_vector_type only in a typedef or an alias")
    element = " ".join(declaration["element"].split())
    alias = f"using {declaration['name']} = typename {RUNTIME}ExtVector<{element}, ({lanes})>::type"
    unit.replace(start + declaration.start(), end, alias)
