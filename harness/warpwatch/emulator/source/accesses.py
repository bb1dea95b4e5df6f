"""Finds where device code reads and writes memory that other lanes see, and which variable each access goes back to.

Addresses are followed by name, through assignments and calls.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from warpwatch.emulator.source.declarations import Variable
from warpwatch.emulator.source.expressions import NAME, is_unary, item_end, items, postfixes, value_end
from warpwatch.emulator.source.launches import callee_start
from warpwatch.emulator.source.origins import DYNAMIC_SHARED, Members, Origin, Relation, actual, narrowed
from warpwatch.emulator.source.statements import Definition
from warpwatch.emulator.source.unit import Unit

Kind = Literal["read", "write", "atomic"]
_STORED = {"__shared__", "__device__", "__managed__"}
_ASSIGNMENT = re.compile(r"\s*(?:[-+*/%&|^]|<<|>>)?=(?!=)")
_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*(?:<[^;{}()|&]*>\s*)?\(")
_NO_CALL = re.compile(r"if|for|while|switch|return|else|constexpr|\w+_cast")
_UNEVALUATED = r"(?:sizeof|decltype|alignof|__typeof__|static_assert)\s*\("
_ATOMIC = re.compile(r"(?:safeA|unsafeA|a|__hip_a|__a)tomic\w+")
_WRITES_FIRST = re.compile(r"(?:__builtin_)?mem(?:cpy|set|move)|__st(?:wb|cg|cs|wt)")
_WRITES_ALL = re.compile(r"swap|(?:__)?sincos\w*|__builtin_nontemporal_store")


@dataclass(frozen=True, eq=False)
class Access:
    origins: frozenset[Origin]
    kind: Kind
    name: tuple[int, int]  # the variable through which it goes
    offset: int  # when it happens: a write comes after its value
    text: str  # equal for the same element, and empty for the accesses of a call
    value: int | None = None  # where the value of an assignment starts


@dataclass(frozen=True)
class _Mention:
    name: str
    at: int
    member: str
    start: int
    end: int
    is_element: bool  # or else an address, or an object that may hold one
    is_object: bool = False  # what a reference or `this` stands for, which may itself lie in shared memory


@dataclass(frozen=True)
class _Call:
    name: str
    at: int
    close: int
    receiver: tuple[int, int]
    arguments: list[tuple[int, int]]


def accesses(unit: Unit, definitions: list[Definition], outside: list[Variable]) -> dict[Definition, list[Access]]:
    """Returns each function's accesses, in the order in which they happen."""
    by_name: dict[str, list[_Function]] = defaultdict(list)
    members = Members.of(unit)
    functions = [_Function(unit, definition, outside, members, by_name) for definition in definitions]
    for function in functions:
        by_name[function.definition.name].append(function)
    passed: dict[str, set[Origin]] = defaultdict(set)
    while sum([function.learn(passed) for function in functions]):
        pass
    resolved = {
        function.definition: [
            replace(one, origins=frozenset(actual(one.origins, passed))) for one in function.accesses()
        ]
        for function in functions
    }
    return {
        definition: sorted((one for one in found if one.origins), key=lambda one: one.offset)
        for definition, found in resolved.items()
    }


def _grow(known: set[Origin], more: Iterable[Origin]) -> bool:
    count = len(known)
    known.update(more)
    return len(known) > count


class _Function:
    def __init__(
        self,
        unit: Unit,
        definition: Definition,
        outside: list[Variable],
        members: Members,
        others: dict[str, list["_Function"]],
    ) -> None:
        self._unit, self.definition, self._others, self._members = unit, definition, others, members
        self._id, body = str(definition.body.start), definition.body
        self._locals = definition.variables
        self._variables: dict[str, list[tuple[Variable, int]]] = defaultdict(list)  # with the end of each one's scope
        for variable in (*outside, *filter(None, definition.parameters)):
            self._variables[variable.name].append((variable, body.end))
        for statement in body.and_within():
            scope = statement.parent if statement.kind == "simple" and statement.parent else statement
            for variable in statement.variables:
                self._variables[variable.name].append((variable, scope.end))
        self._origins: dict[str, set[Origin]] = defaultdict(set, this={Origin(self.parameter("this"), "parameter")})
        self._seed(outside)
        self._mentions = list(self._find_mentions(body.start, body.end))
        self._within: dict[tuple[int, int], tuple[list[_Mention], list[_Call]]] = {}
        self._calls = list(self._find_calls(body.start, body.end))
        self._flows = list(self._find_flows())
        self.effects: dict[Kind, set[Origin]] = defaultdict(set)
        self.returned: set[Origin] = set()

    def parameter(self, name: str) -> str:
        return f"{self._id}:{name}"

    def _variable(self, name: str, at: int) -> Variable | None:
        visible = [variable for variable, end in self._variables.get(name, ()) if variable.offset <= at <= end]
        return visible[-1] if visible else None

    def _seed(self, outside: list[Variable]) -> None:
        for variable in (*outside, *self._locals):
            origins, specifiers = self._origins[variable.name], variable.specifiers
            if {"__shared__", "extern"} <= specifiers:
                origins.add(DYNAMIC_SHARED)
            elif specifiers & _STORED:
                origins.add(Origin(str(variable.offset), "shared" if "__shared__" in specifiers else "global"))
        for variable in filter(None, self.definition.parameters):
            if not self.definition.function.is_kernel:
                if variable.rank or not variable.is_number:
                    self._origins[variable.name].add(Origin(self.parameter(variable.name), "parameter"))
            elif variable.is_pointer or variable.rank:
                self._origins[variable.name].add(Origin(str(variable.offset), "global"))
            elif not variable.is_number:
                self._origins[variable.name].add(Origin(str(variable.offset), "struct", relation="holds"))

    def _find_mentions(self, start: int, end: int) -> Iterator[_Mention]:
        unit, declared = self._unit, {variable.offset for variable in self._locals}
        skipped = [(word.start(), unit.partner(word.end() - 1)) for word in unit.words(_UNEVALUATED, start, end)]
        for word in unit.words(NAME.pattern, start, end):
            variable, before = self._variable(word[0], word.start()), unit.preceding(word.start())
            if word.start() in declared or unit.code.endswith((".", "->", "::"), 0, before + 1):
                continue
            if any(first < word.start() < last for first, last in skipped):
                continue
            if variable and (
                variable.specifiers & _STORED
                or not variable.is_number
                or (variable.rank and variable in self.definition.parameters)
            ):
                yield self._mention(word, variable)
            elif word[0] == "this" or (not variable and self._may_be_member(word)):
                yield replace(self._mention(word, None), name="this", member="" if word[0] == "this" else word[0])

    def _may_be_member(self, word: re.Match[str]) -> bool:
        is_followed = self._unit.code.startswith(("[", "->"), self._unit.following(word.end()))
        return is_followed or word[0] in self._members.pointers or word[0] in self._members.numbers

    def _is_number(self, mention: _Mention) -> bool:
        path = re.fullmatch(r"(?:\w+\s*\.\s*)*(\w+)", self._unit.code[mention.start : mention.end])
        return bool(not mention.is_element and mention.member and path and path[1] in self._members.numbers)

    def _mention(self, word: re.Match[str], variable: Variable | None) -> _Mention:
        """Widens a name to the element or the address that it is part of, as in `*(float4*)(row + i)`."""
        unit, (start, end) = self._unit, word.span()
        member = re.compile(r"\s*\.\s*(\w+)\b(?!\s*\()").match(unit.code, end)
        missing = max(variable.rank, 1) if variable else 1  # the subscripts that would make it an element
        if variable and not (variable.rank or variable.is_pointer):
            is_stored = variable.specifiers & _STORED
            missing -= bool(is_stored or (variable.is_reference and replace(variable, is_reference=False).is_number))
        while True:
            for first, end in postfixes(unit, end):  # noqa: B020
                is_call = unit.code[first] == "("
                if is_call and unit.code[unit.following(end)] != "[" and not _ASSIGNMENT.match(unit.code, end):
                    return _Mention(word[0], word.start(), "", start, end, False)
                missing -= unit.code[first] in "[(-"
            while True:
                before = unit.preceding(start)
                if unit.code[before] in "*&" and is_unary(unit, before):
                    start, missing = before, missing - 1 if unit.code[before] == "*" else 1
                elif unit.code[before] == ")" and unit.code[unit.preceding(before)] in "*&":
                    start = unit.partner(before)
                    missing = int(unit.code[unit.preceding(before)] == "*")
                else:
                    break
            close = unit.next_of(",;", end)
            if unit.code[close] != ")" or (missing <= 0 and (unit.following(end) != close or unit.code[before] != "(")):
                break
            opening = unit.partner(close)
            cast = re.search(r"\w+_cast\s*<[^;{}]*?([*&])\s*>\s*$", unit.code[max(opening - 120, 0) : opening])
            if cast and unit.code[unit.preceding(opening)] == ">":
                start, missing = callee_start(unit, opening), int(cast[1] == "*")
            elif is_unary(unit, opening) and unit.code[unit.preceding(opening)] != ">":
                start = opening
            else:
                break
            end = close + 1
        is_reference = not variable or (variable.is_reference and not (variable.rank or variable.is_pointer))
        is_object = missing > 0 and is_reference and unit.code[start] != "&" and word[0] != "this"
        return _Mention(word[0], word.start(), member[1] if member else "", start, end, missing <= 0, is_object)

    def _find_calls(self, start: int, end: int) -> Iterator[_Call]:
        unit, declared = self._unit, {variable.offset: variable for variable in self._locals}
        for call in _CALL.finditer(unit.code, start, end):
            name, receiver = call[1], (call.start(), call.start())
            if call.start() in declared:  # A constructor.
                name = re.sub(r"<.*", "", declared[call.start()].type).rpartition(":")[2]
            elif unit.code.endswith((".", "->", "template"), 0, unit.preceding(call.start()) + 1):
                receiver = (callee_start(unit, call.end(1)), call.start())
            elif self._variable(name, call.start()):
                name, receiver = "operator()", call.span(1)
            if not _NO_CALL.fullmatch(name):
                yield _Call(name, call.start(), unit.partner(call.end() - 1), receiver, items(unit, call.end() - 1))

    def _find_flows(self) -> Iterator[tuple[Variable, int, int]]:
        """Yields each variable that may be given an address, with the stretch that gives it."""
        unit = self._unit
        for variable in self._locals:
            if variable.initialiser and not variable.is_number:
                yield variable, *variable.initialiser
        for mention in self._mentions:
            target, assignment = self._variable(mention.name, mention.at), _ASSIGNMENT.match(unit.code, mention.end)
            if target and assignment and (not mention.is_element or (target.is_pointer and target.rank)):
                yield target, assignment.end(), item_end(unit, assignment.end())
        for statement in self.definition.body.and_within():
            if statement.kind == "lambda" and statement.parent:
                named = {variable.name for variable in statement.parent.variables}
                for call in (call for call in self._calls if unit.code[slice(*call.receiver)] in named):
                    for variable, argument in zip(statement.variables, call.arguments, strict=False):
                        if not variable.is_number:
                            yield variable, *argument

    def _origins_of(self, mention: _Mention) -> set[Origin]:
        origins, text = self._origins[mention.name], self._unit.code[mention.at : mention.end]
        path = re.match(r"\w+(?:\s*\.\s*\w+\b(?!\s*\())*", text.removeprefix("this->"))
        is_member = mention.member or text.startswith("this->")
        if is_member and path and path[0].rpartition(".")[2].strip() in self._members.arrays:
            return narrowed(origins, mention.member, "own storage")
        is_followed = mention.is_element or "->" in text or mention.member in self._members.pointers
        return narrowed(origins, mention.member, "lies in" if is_followed else "unknown")

    def _addresses(self, start: int, end: int, takes_elements: bool) -> set[Origin]:
        """Returns the origins of the addresses that a stretch may give, which a reference takes from elements too."""
        found: set[Origin] = set()
        if (start, end) not in self._within:
            mentions = [one for one in self._mentions if start <= one.at < end and not self._is_number(one)]
            self._within[start, end] = mentions, [call for call in self._calls if start <= call.at and call.close < end]
        mentions, calls = self._within[start, end]
        hidden = [(one.at, one.end) for one in mentions if one.is_element]
        for call in calls:
            callees = self._others.get(call.name, [])
            returned = {origin for callee in callees for origin in callee.returned}
            found |= {origin for origin in returned if origin.kind != "parameter"}
            if not returned and (callees or _ATOMIC.match(call.name) or call.name.startswith("__")):
                hidden.append((call.receiver[0] - 1, call.close))
        for mention in mentions:
            is_seen = not any(first < mention.at < last for first, last in hidden)
            if is_seen and (takes_elements or not mention.is_element):
                found |= self._origins_of(mention)
        return found

    def _bindings(self, call: _Call, callee: "_Function") -> dict[str, set[Origin]]:
        is_own_method = call.receiver[0] == call.receiver[1]
        bound = {
            callee.parameter("this"): self._origins["this"] if is_own_method else self._addresses(*call.receiver, True)
        }
        for variable, argument in zip(callee.definition.parameters, call.arguments, strict=False):
            if variable:
                takes_elements = bool(variable.is_reference or variable.is_pointer or variable.rank)
                bound[callee.parameter(variable.name)] = self._addresses(*argument, takes_elements)
        return bound

    def learn(self, passed: dict[str, set[Origin]]) -> bool:
        """Follows addresses one step further, and returns whether that found anything new."""
        unit, body, news = self._unit, self.definition.body, []
        for target, start, end in self._flows:
            found = self._addresses(start, end, target.is_reference or target.is_pointer)
            # A pointer from a conversion operator is how templates get at dynamic shared memory.
            is_converted = target.is_pointer and re.fullmatch(r"\s*\w+\s*<.*>\s*[({]\s*[)}]\s*", unit.code[start:end])
            source = self._variable(unit.code[start:end].strip(), start)
            if is_converted or (target.is_pointer and source and "<" in source.type and not source.initialiser):
                found.add(DYNAMIC_SHARED)
            relation: Relation = "lies in" if target.is_pointer else "unknown" if target.is_reference else "holds"
            news.append(_grow(self._origins[target.name], narrowed(found, relation=relation)))
        for word in unit.words(r"return\b", body.start, body.end):
            head = unit.code[self.definition.function.start : body.start].partition(self.definition.name + "(")[0]
            found = self._addresses(word.end(), unit.next_of(";", word.end()), bool(re.search(r"[*&][\s\w]*$", head)))
            if not re.search(r"\b(int|unsigned|float|double|bool|T|u?int\d+_t|size_t)\s+$", head):
                news.append(_grow(self.returned, found))
        for call in self._calls:
            for callee in self._others.get(call.name, []):
                for parameter, origins in self._bindings(call, callee).items():
                    news.append(_grow(passed[parameter], actual(origins, passed)))
        news += [_grow(self.effects[access.kind], access.origins) for access in list(self.accesses())]
        return any(news)

    def accesses(self) -> Iterator[Access]:
        direct = [self._of_element(mention) for mention in self._mentions if mention.is_element or mention.is_object]
        direct = [access for access in direct if access.origins]
        yield from direct
        closures = {
            variable.name: statement
            for statement in self.definition.body.and_within()
            for variable in statement.variables
            if statement.kind == "simple" and statement.children
        }
        for call in self._calls:
            effects = list(self._effects_of(call))
            if closure := closures.get(self._unit.code[slice(*call.receiver)]):
                effects += [(one.kind, set(one.origins)) for one in direct if closure.contains(one.offset)]
                effects += [
                    one for inner in self._calls if closure.contains(inner.at) for one in self._effects_of(inner)
                ]
            for kind, origins in effects:
                if origins:
                    yield Access(frozenset(origins), kind, (call.at, call.at), call.close, "")

    def _of_element(self, mention: _Mention) -> Access:
        unit = self._unit
        own_storage = narrowed(self._origins[mention.name], mention.member, "own storage")
        origins = frozenset(own_storage if mention.is_object else self._origins_of(mention))
        text = "".join(unit.code[mention.start : mention.end].split())
        name = mention.at, mention.at + len(NAME.findall(unit.code, mention.at, mention.end)[0])
        if assignment := _ASSIGNMENT.match(unit.code, mention.end):
            end = value_end(unit, assignment.end())
            return Access(origins, "write", name, end, text, unit.following(assignment.end()))
        steps, after, before = ("++", "--"), unit.following(mention.end), unit.preceding(mention.start)
        is_stepped = unit.code.startswith(steps, after) or unit.code.endswith(steps, 0, before + 1)
        return Access(origins, "write" if is_stepped else "read", name, mention.end, text)

    def _effects_of(self, call: _Call) -> Iterator[tuple[Kind, set[Origin]]]:
        for callee in self._others.get(call.name, []):
            bound = self._bindings(call, callee)
            for kind, origins in callee.effects.items():
                yield kind, actual(origins, bound)
        if call.name in self._others or not call.arguments:
            return
        if _ATOMIC.fullmatch(call.name):
            yield "atomic", self._addresses(*call.arguments[0], False)
        elif _WRITES_ALL.fullmatch(call.name):
            yield "write", self._addresses(call.at + 1, call.close, call.name == "swap")
        elif _WRITES_FIRST.fullmatch(call.name):
            yield "write", self._addresses(*call.arguments[0], False)
            yield "read", self._addresses(call.arguments[0][1], call.close, False)
        elif re.fullmatch(r"__ld\w+|__builtin_nontemporal_load", call.name):
            yield "read", self._addresses(*call.arguments[0], False)
