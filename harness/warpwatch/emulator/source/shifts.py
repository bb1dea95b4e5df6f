"""Gives NVIDIA's answer for a shift beyond its type's width: `a << n` becomes `a << (shift_count(), n)`.

The compiler checks the shifts that are left as they are, and runtime/arithmetic.cpp stops at them.
"""

import re

from warpwatch.emulator.source.arithmetic import has_only_integers, integer_aliases, integer_names
from warpwatch.emulator.source.declarations import INTEGER_TYPE
from warpwatch.emulator.source.expressions import (
    KEYWORDS_BEFORE_AN_EXPRESSION,
    NAME,
    angles_end,
    operand_end,
    value_end,
)
from warpwatch.emulator.source.statements import Definition
from warpwatch.emulator.source.unit import RUNTIME, Unit

_SHIFT = re.compile(r"(?<![<>])(?:<<|>>)=?(?![<>=])")
_CONDITIONS = ("if", "for", "while")
_TIGHTER = re.compile(r"\s*[-+*/%](?!=)")
_OVERLOAD = re.compile(r"\b(?:__device__|constexpr)\b[^;{}]*?\boperator\s*(<<|>>)(?!=)")
_STREAM = re.compile(r"\b(?:[io]*(?:string|f)?stream|cin|cout|cerr|clog)\b")
_BIT_FIELD = re.compile(r"(?:[\w>]\s+|,\s*)([A-Za-z_]\w*)\s*:\s*\w+\s*(?=[;,={])")


def rewrite(unit: Unit, definitions: list[Definition]) -> None:
    overloaded = set(_OVERLOAD.findall(unit.own_code))
    fields, aliases = set(_BIT_FIELD.findall(unit.own_code)), integer_aliases(unit)
    for definition in definitions:
        body = definition.body
        has_streams = definition.function.runs_on_host_too and _STREAM.search(
            unit.code, definition.function.start, body.end
        )
        integers = integer_names(definition.variables, "|".join([INTEGER_TYPE, *aliases])) | aliases
        for shift in _SHIFT.finditer(unit.code, body.start, body.end):
            if not (end := _count_end(unit, shift)):
                continue
            left = unit.code[_left_start(unit, shift.start()) : shift.start()]
            # Another operator must get its own argument, which it may write to or deduce a type from.
            may_be_overloaded = has_streams or shift[0] in overloaded or shift[0].endswith("=")
            if may_be_overloaded and not has_only_integers(re.sub(rf"\b(?:{INTEGER_TYPE})", "", left), integers):
                continue
            # A narrow bit field is promoted to int, which it would not be as an argument.
            last = re.search(r"(\w+)[\s)]*$", left)
            if last and last[1] in fields and not shift[0].endswith("="):
                unit.insert(shift.start(), " * 1 ")
            unit.insert(shift.end(), f" ({RUNTIME}shift_count(), ")
            unit.insert(end, ")")


def _count_end(unit: Unit, shift: re.Match[str]) -> int | None:
    """Returns the offset after the count, if this is a shift that may go beyond the width."""
    is_name = unit.word_ending_at(unit.preceding(shift.start())) == "operator"
    if is_name or (shift[0][0] == ">" and _closes_templates(unit, shift.start())):
        return None
    end = value_end(unit, shift.end()) if shift[0].endswith("=") else operand_end(unit, shift.end())
    while end and (operator := _TIGHTER.match(unit.code, end)):
        end = operand_end(unit, operator.end())
    is_small = end and re.fullmatch(r"([12]?\d|3[01])[uU]?|std::endl", unit.code[shift.end() : end].strip())
    return None if is_small else end


def _left_start(unit: Unit, offset: int) -> int:
    """Returns an offset at or before the start of a shift's left operand."""
    while unit.code[last := unit.preceding(offset)] not in "([{;,=?&|^":
        word = unit.word_ending_at(last)
        is_condition = unit.code[last] == ")" and unit.word_ending_at(unit.preceding(unit.partner(last))) in _CONDITIONS
        # Braces are an operand's only before an operator, as in `Box{1}.value`.
        is_block = unit.code[last] == "}" and NAME.match(unit.code, offset)
        if word in KEYWORDS_BEFORE_AN_EXPRESSION or is_condition or is_block:
            break
        offset = unit.partner(last) if unit.code[last] in ")]}" else last + 1 - max(len(word), 1)
    return offset


def _closes_templates(unit: Unit, shift: int) -> bool:
    openings = re.compile(r"\w\s*<(?![<=])").finditer(unit.code, unit.statement_start(shift), shift)
    ends = [angles_end(unit, opening.end() - 1) for opening in openings]
    return shift + 1 in ends or ends.count(None) > 1
