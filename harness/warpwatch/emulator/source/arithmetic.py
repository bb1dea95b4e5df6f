"""Gives a GPU's answer where C++ leaves one open: a float beyond an integer's range, and a shift beyond its width.

    (int)x   becomes   (int)in_range<int>(x)          a << n   becomes   a << shift_count(n)

The text does not show every conversion. The compiler checks the rest, and runtime/arithmetic.cpp stops at them.
"""

import re

from warpwatch.emulator.architectures import Architecture
from warpwatch.emulator.source.declarations import INTEGER_TYPE, Variable
from warpwatch.emulator.source.expressions import KEYWORDS_BEFORE_AN_EXPRESSION, angles_end, items, operand_end
from warpwatch.emulator.source.statements import Definition
from warpwatch.emulator.source.unit import RUNTIME, Unit

_ALIAS = re.compile(
    rf"\b(?:(?:typename|class)\s+(\w+)\s*[,>=]|typedef\s+(?:{INTEGER_TYPE})\s*(\w+)\s*;"
    rf"|using\s+(\w+)\s*=\s*(?:{INTEGER_TYPE})\s*;)"
)
_INDEX = re.compile(r"\b(?:threadIdx|blockIdx|blockDim|gridDim)\.[xyz]|\b(?:warpSize|sizeof)\b")
_INTEGER_LITERAL = re.compile(r"(?:0[xX][\da-fA-F']+|\d[\d']*)[uUlL]*")
_NO_OPERAND = re.compile(r"(?:const|noexcept|mutable|sizeof|new)\b|->|&&|[-+*&!]=")


def rewrite(unit: Unit, definitions: list[Definition], architecture: Architecture) -> None:
    aliases = {"uint", "ushort", "ulong"}
    for start, end in unit.own_stretches:
        aliases |= {alias[alias.lastindex or 0] for alias in _ALIAS.finditer(unit.code, start, end)}
    for definition in definitions:
        variables = definition.variables
        names = "|".join(sorted(aliases - {variable.name for variable in variables}))
        conversions = _Conversions(unit, variables, rf"(?:{INTEGER_TYPE}|(?:{names})\b)")
        conversions.in_initialisers(definition)
        conversions.in_casts(definition.body.start, definition.body.end)
        if not architecture.is_amd:  # AMD's shifts wrap their counts, as the host's do.
            _shifts(unit, definition.body.start, definition.body.end)


class _Conversions:
    def __init__(self, unit: Unit, variables: list[Variable], target: str) -> None:
        self._unit, self._target = unit, target
        others = {variable.name for variable in variables if not re.fullmatch(INTEGER_TYPE, variable.type)}
        self._integers = {variable.name for variable in variables} - others

    def in_initialisers(self, definition: Definition) -> None:
        for statement in definition.body.and_within():
            for variable in statement.variables if statement.kind != "lambda" else ():
                if not variable.initialiser or variable.is_pointer or variable.is_reference or variable.rank:
                    continue
                start, end = variable.initialiser
                is_plain = self._unit.code[self._unit.preceding(start)] == "=" and self._unit.code[start] != "{"
                if is_plain and "constexpr" not in variable.specifiers and re.fullmatch(self._target, variable.type):
                    self._convert(variable.type, start, end)

    def in_casts(self, start: int, end: int) -> None:
        unit = self._unit
        for cast in re.compile(rf"\(\s*(?:const\s+)?({self._target})\s*\)\s*").finditer(unit.code, start, end):
            if not self._starts_expression(cast.start()) or _NO_OPERAND.match(unit.code, cast.end()):
                continue
            # After a name that only may be a type, a sign could be a binary operator.
            is_sure = re.fullmatch(INTEGER_TYPE, cast[1]) or unit.code[cast.end()] not in "+-*&"
            if is_sure and (after := operand_end(unit, cast.end())):
                self._convert(cast[1], cast.end(), after)
        for cast in unit.words(rf"(?:static_cast\s*<\s*({self._target})\s*>|({self._target}))\s*\(", start, end):
            operands, after = items(unit, cast.end() - 1), unit.following(unit.partner(cast.end() - 1) + 1)
            if cast[2] and self._may_be_a_type(cast, after):
                continue
            if len(operands) == 1 and unit.code[operands[0][0]] != "{" and "..." not in unit.code[slice(*operands[0])]:
                self._convert(cast[1] or cast[2], *operands[0])

    def _may_be_a_type(self, cast: re.Match[str], after: int) -> bool:
        """Whether `int(...)` may be a declaration or a function's type."""
        unit = self._unit
        return (
            not self._starts_expression(cast.start())
            or unit.code[unit.preceding(cast.start())] in ";{}<."
            or unit.code.endswith("::", 0, cast.start())
            or unit.code[after] in "([{>"
            or unit.code.startswith(("using ", "typedef "), unit.statement_start(cast.start()))
        )

    def _starts_expression(self, offset: int) -> bool:
        before = self._unit.preceding(offset)
        word = self._unit.word_ending_at(before)
        is_after_name = self._unit.code[before] == "]" or self._unit.code.endswith("->", 0, before + 1)
        return word in KEYWORDS_BEFORE_AN_EXPRESSION if word else not is_after_name

    def _convert(self, target: str, start: int, end: int) -> None:
        words = re.findall(r"[\w.']+", _INDEX.sub("", self._unit.code[start:end]))
        if not all(word in self._integers or _INTEGER_LITERAL.fullmatch(word) for word in words):
            self._unit.insert(start, f" {RUNTIME}in_range<{' '.join(target.split())}>(")
            self._unit.insert(end, ")")


def _shifts(unit: Unit, start: int, end: int) -> None:
    for shift in re.compile(r"(?<![<>])(?:<<|>>)(?![<>=])").finditer(unit.code, start, end):
        if shift[0] == ">>" and _closes_templates(unit, shift.start()):
            continue
        after = operand_end(unit, shift.end())
        while after and (operator := re.compile(r"\s*[-+*/%](?!=)").match(unit.code, after)):
            after = operand_end(unit, operator.end())
        count = unit.code[shift.end() : after].strip() if after else ""
        if after and not re.fullmatch(r"([12]?\d|3[01])[uU]?|std::endl", count):
            unit.insert(shift.end(), f" {RUNTIME}shift_count(")
            unit.insert(after, ")")


def _closes_templates(unit: Unit, shift: int) -> bool:
    openings = re.compile(r"\w\s*<(?![<=])").finditer(unit.code, unit.statement_start(shift), shift)
    ends = [angles_end(unit, opening.end() - 1) for opening in openings]
    return shift + 1 in ends or ends.count(None) > 1
