"""Gives a GPU's answer for a float beyond an integer's range: `(int)x` becomes `(int)(in_range<int>(), x)`.

The text does not show every conversion. The compiler checks the rest, and runtime/arithmetic.cpp stops at them.
"""

import re

from warpwatch.emulator.source.declarations import INTEGER_TYPE, Variable
from warpwatch.emulator.source.expressions import (
    KEYWORDS_BEFORE_AN_EXPRESSION,
    NAME,
    is_unary,
    items,
    operand_end,
    value_end,
)
from warpwatch.emulator.source.statements import Definition
from warpwatch.emulator.source.unit import RUNTIME, Unit

_TYPE_PARAMETER = re.compile(r"\b(?:typename|class)\s+(\w+)\s*[,>=]")
_ALIAS = re.compile(rf"\b(?:typedef\s+(?:{INTEGER_TYPE})\s*(\w+)|using\s+(\w+)\s*=\s*(?:{INTEGER_TYPE}))\s*;")
_DECLARED = re.compile(r"\b(\w+)\s+(\w+)\s*(?=[(=;\[{])")
_BEFORE_A_TYPE = KEYWORDS_BEFORE_AN_EXPRESSION | {"typename", "class", "struct", "const", "new", "operator", "using"}
_INDEX = re.compile(r"\b(?:threadIdx|blockIdx|blockDim|gridDim)\.[xyz]|\b(?:warpSize|sizeof|__null)\b")
_INTEGER_LITERAL = re.compile(r"(?:0[xX][\da-fA-F']+|\d[\d']*)[uUlL]*")
_NO_OPERAND = re.compile(r"(?:const|noexcept|mutable|sizeof|new)\b|->|&&|[-+*&!]=")


def integer_aliases(unit: Unit) -> set[str]:
    return {"uint", "ushort", "ulong"} | {one or other for one, other in _ALIAS.findall(unit.own_code)}


def integer_names(variables: list[Variable], types: str = INTEGER_TYPE) -> set[str]:
    """Returns the names that stand only for integers, or for arrays of them or pointers to them."""
    others = {variable.name for variable in variables if not re.fullmatch(types, variable.type)}
    return {variable.name for variable in variables} - others


def has_only_integers(expression: str, names: set[str]) -> bool:
    words = re.findall(r"[\w.']+", _INDEX.sub("", expression))
    return all(word in names or _INTEGER_LITERAL.fullmatch(word) for word in words)


def rewrite(unit: Unit, definitions: list[Definition], outside: list[Variable]) -> None:
    functions = {definition.name for definition in definitions}
    # A type's name in one scope may be a function's or a variable's in another.
    declared = _DECLARED.findall(_ALIAS.sub("", unit.own_code))
    values = functions | {name for before, name in declared if before not in _BEFORE_A_TYPE}
    aliases = (integer_aliases(unit) | set(_TYPE_PARAMETER.findall(unit.own_code))) - values
    for definition in definitions:
        variables = definition.variables
        own = _TYPE_PARAMETER.findall(unit.code, definition.function.start, definition.body.start)
        names = sorted({*aliases, *own} - {variable.name for variable in variables})
        target = "|".join([INTEGER_TYPE, *(rf"{name}\b" for name in names)])
        conversions = _Conversions(unit, [*outside, *variables], f"(?:{target})", functions)
        conversions.in_initialisers(definition)
        conversions.in_assignments(definition)
        conversions.in_returns(definition)
        conversions.in_casts(definition.body.start, definition.body.end)


class _Conversions:
    def __init__(self, unit: Unit, variables: list[Variable], target: str, functions: set[str]) -> None:
        self._unit, self._target = unit, target
        self._integers = integer_names(variables)
        self._variables = {variable.name for variable in variables}
        self._targets = {variable.name for variable in variables if re.fullmatch(target, variable.type)}
        self._functions = functions - self._variables

    def in_initialisers(self, definition: Definition) -> None:
        for statement in definition.body.and_within():
            for variable in statement.variables if statement.kind != "lambda" else ():
                if not variable.initialiser or variable.is_pointer or variable.is_reference or variable.rank:
                    continue
                is_target = "constexpr" not in variable.specifiers and re.fullmatch(self._target, variable.type)
                if is_target and (value := self._value(*variable.initialiser)):
                    self._convert(variable.type, *value)

    def _value(self, start: int, end: int) -> tuple[int, int] | None:
        """Returns the one value of an initialiser. Braces allow no float, and `int f(Type)` declares a function."""
        unit = self._unit
        if unit.code[unit.preceding(start)] == "=":
            return (start, end) if unit.code[start] != "{" else None
        if unit.code[start] != "(" or len(values := items(unit, start)) != 1:
            return None
        text = unit.code[slice(*values[0])]
        first = NAME.search(text)
        is_value = not first or first.start() or first[0] in self._variables or re.match(r"\w+\s*\(\s*[^\s*&)]", text)
        return values[0] if is_value and "..." not in text and text[0] != "{" else None

    def in_assignments(self, definition: Definition) -> None:
        """Takes `x = ...`, `x[i] = ...` and `*x = ...`. The compiler supplies the type, in case a name is hidden."""
        unit, declared = self._unit, {variable.offset for variable in definition.variables}
        for name in unit.words(NAME.pattern, definition.body.start, definition.body.end):
            if name[0] not in self._targets or name.start() in declared:
                continue
            target, before, after = name[0], unit.preceding(name.start()), unit.following(name.end())
            if unit.code[before] == "*" and is_unary(unit, before):
                target, before = f"*{target}", unit.preceding(before)
            while unit.code[after] == "[":
                target, after = f"{target}[0]", unit.following(unit.partner(after) + 1)
            is_whole = unit.code[before] in ";{}(" or unit.word_ending_at(before) in ("else", "do")
            is_whole = is_whole or (unit.code[before] == ")" and unit.code[unit.preceding(before)] != "*")
            if is_whole and re.compile(r"=(?!=|\s*\{)").match(unit.code, after):
                kind = f"::std::remove_reference_t<decltype({target})>"
                self._convert(kind, unit.following(after + 1), value_end(unit, after + 1))

    def in_returns(self, definition: Definition) -> None:
        unit, body = self._unit, definition.body
        pattern = rf"(?<![\w:])({self._target})\s*\b{re.escape(definition.name)}\s*\("
        if not (result := re.compile(pattern).search(unit.code, definition.function.start, body.start)):
            return
        for statement in body.and_within():
            value = re.compile(r"return\b\s*(?=[^\s;{])").match(unit.code, statement.start)
            if value and not any(around.kind == "lambda" for around in statement.and_around()):
                # A returned local keeps its bare name, so that it is still moved or built in place.
                is_local = unit.code[value.end() : statement.end].strip() in self._variables
                if not is_local or re.fullmatch(INTEGER_TYPE, result[1]):
                    self._convert(result[1], value.end(), statement.end)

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
        text = self._unit.code[start:end]
        function = re.fullmatch(r"[\s&]*(?:\w*::)*(\w+)\s*(?:<.*>\s*)?", text)  # Only its target picks an overload.
        if not has_only_integers(text, self._integers) and not (function and function[1] in self._functions):
            self._unit.insert(start, f" ({RUNTIME}in_range<{' '.join(target.split())}>(), ")
            self._unit.insert(end, ")")
