"""A device function as a tree of statements, with its parameters and variables."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from warpwatch.emulator.source.declarations import Variable, variables
from warpwatch.emulator.source.expressions import is_unary, items
from warpwatch.emulator.source.kernels import DeviceFunction
from warpwatch.emulator.source.unit import Unit

Kind = Literal["simple", "block", "branch", "loop", "lambda"]
_HEAD = re.compile(r"(if|switch|for|while)\s*(?:constexpr\s*)?\(")
_LABEL = re.compile(r"\s*(?:case\b(?:[^:;]|::)*|\w+\s*):(?!:)|\s*\[\[\w*likely\]\]")
_AFTER_CAPTURES = re.compile(r"\s*(?:__(?:host|device)__\s*)*(?:<[^>]*>\s*)?(?=[({]|mutable)")
_FUNCTION_NAME = re.compile(r"\b(operator\s*\(\s*\)|operator\b[^(]*|[A-Za-z_]\w*)\s*(?:<[^;{}()]*>\s*)?\(")


@dataclass(eq=False)
class Statement:
    kind: Kind
    start: int
    end: int  # its last character
    parent: "Statement | None"
    children: list["Statement"] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)  # a lambda's are its parameters
    has_labels: bool = False

    def contains(self, offset: int) -> bool:
        return self.start <= offset <= self.end

    def and_within(self) -> Iterator["Statement"]:
        yield self
        for child in self.children:
            yield from child.and_within()

    def and_around(self) -> Iterator["Statement"]:
        yield self
        if self.parent:
            yield from self.parent.and_around()

    def innermost(self, offset: int) -> "Statement":
        count = bisect_right(self.children, offset, key=lambda child: child.start)
        return (
            self.children[count - 1].innermost(offset) if count and self.children[count - 1].contains(offset) else self
        )


@dataclass(eq=False)
class Definition:
    function: DeviceFunction
    name: str
    is_constexpr: bool
    parameters: list[Variable | None]  # None for one without a name
    body: Statement

    @property
    def variables(self) -> list[Variable]:
        local = [variable for statement in self.body.and_within() for variable in statement.variables]
        return [*filter(None, self.parameters), *local]


def definitions(unit: Unit, functions: list[DeviceFunction]) -> list[Definition]:
    """Parses each function that is not within another."""
    found: list[Definition] = []
    for function in functions:
        if found and found[-1].function.contains(function.body_start):
            continue
        name, parameters = "", []
        for call in _FUNCTION_NAME.finditer(unit.code, function.start, function.body_start):
            is_nested = unit.code.count("(", function.start, call.start()) > unit.code.count(
                ")", function.start, call.start()
            )
            if not is_nested and not re.fullmatch(r"__\w+__|decltype|sizeof|alignas", call[1]):
                name, parameters = "".join(call[1].split()), _parameters(unit, call.end() - 1)
                break
        if (close := unit.preceding(function.body_start)) and _is_lambda(unit, function) and unit.code[close] == ")":
            name, parameters = "operator()", _parameters(unit, unit.partner(close))
        is_constexpr = bool(re.search(r"\bconstexpr\b", unit.code[function.start : function.body_start]))
        found.append(Definition(function, name, is_constexpr, parameters, _parse(unit, function.body_start, None)))
    return found


def lambda_bodies(unit: Unit, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yields where each outermost lambda's parameters (or, with none, its body) and its body open."""
    while (start := unit.code.find("[", start, end)) >= 0:
        head = _AFTER_CAPTURES.match(unit.code, unit.partner(start) + 1)
        is_lambda = head and is_unary(unit, start) and unit.code[unit.preceding(start)] != ">"
        if head and is_lambda and unit.code[brace := unit.next_of("{;", head.end())] == "{":
            yield head.end(), brace
            start = unit.partner(brace)
        start += 1


def _is_lambda(unit: Unit, function: DeviceFunction) -> bool:
    return bool(re.search(r"[^\]]\]\s*__(host|device)__", unit.code[function.start : function.body_start]))


def _parameters(unit: Unit, opening: int) -> list[Variable | None]:
    return [next(iter(variables(unit, start, end)), None) for start, end in items(unit, opening)]


def _parse(unit: Unit, offset: int, parent: Statement | None) -> Statement:
    while label := _LABEL.match(unit.code, offset):
        offset = label.end()
        if parent:
            parent.has_labels = True
    start = unit.following(offset)
    statement = Statement("simple", start, unit.statement_end(start), parent)
    if unit.code[start] == "{":
        statement.kind, offset = "block", start + 1
        while unit.following(offset) < statement.end:
            statement.children.append(_parse(unit, offset, statement))
            offset = statement.children[-1].end + 1
    elif head := _HEAD.match(unit.code, start):
        statement.kind = "branch" if head[1] in ("if", "switch") else "loop"
        statement.variables = variables(unit, head.end(), unit.next_of(";", head.end()))
        statement.children.append(body := _parse(unit, unit.partner(head.end() - 1) + 1, statement))
        if body.end < statement.end and unit.code.startswith("else", word := unit.following(body.end + 1)):
            statement.children.append(_parse(unit, word + len("else"), statement))
    elif re.compile(r"do\b").match(unit.code, start):
        statement.kind = "loop"
        statement.children.append(_parse(unit, start + len("do"), statement))
    else:
        statement.variables = variables(unit, start, statement.end)
        for parameters, brace in lambda_bodies(unit, start, statement.end):
            closure = Statement("lambda", parameters, unit.partner(brace), statement)
            if unit.code[parameters] == "(":
                closure.variables = list(filter(None, _parameters(unit, parameters)))
            closure.children.append(_parse(unit, brace, closure))
            statement.children.append(closure)
    return statement
