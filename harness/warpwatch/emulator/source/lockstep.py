"""Finds where the lanes of an AMD wave must meet, for memory to look as it does when they run in lockstep.

Lanes run one after another here, so a lane would miss what a later one has written, and see what it should not yet.
They meet wherever an access may follow a conflicting one with no barrier between. Other code pays nothing.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from warpwatch.emulator.source.accesses import Access, accesses
from warpwatch.emulator.source.declarations import Variable
from warpwatch.emulator.source.origins import overlap
from warpwatch.emulator.source.statements import Definition, Statement
from warpwatch.emulator.source.unit import Unit

_BARRIER = re.compile(r"(?:\w+::)*(?:(__syncthreads)|wave_barrier|__syncwarp|(?:\w+\.)?sync)\s*\([^;]*\)\s*;")

_CHANGE = re.compile(r"\b(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*(\w+)")


@dataclass(frozen=True)
class Meeting:
    """Lanes meet before a statement, or as they evaluate a name."""

    start: int
    end: int
    position: int  # where it stands in the order of the function's events
    is_statement: bool
    needs_braces: bool = False
    value: tuple[int, int] | None = None  # of an assignment, which each lane must have read by then


def meetings(unit: Unit, definitions: list[Definition], outside: list[Variable]) -> list[Meeting]:
    barriers = _barrier_functions(unit, definitions)
    return [
        meeting
        for definition, found in accesses(unit, definitions, outside).items()
        if not definition.is_constexpr and any(access.kind != "read" for access in found)
        for meeting in _Schedule(unit, definition.body, found, barriers).meetings()
    ]


def _barrier_functions(unit: Unit, definitions: list[Definition]) -> set[str]:
    """Returns the names of a project's own wrappers round a barrier."""
    waits: dict[str, bool] = {}
    for one in definitions:
        has_barrier = any(_BARRIER.match(unit.code, statement.start) for statement in one.body.children)
        waits[one.name] = waits.get(one.name, True) and has_barrier and not one.parameters
    return {name for name, always in waits.items() if always}


class _Schedule:
    def __init__(self, unit: Unit, body: Statement, found: list[Access], barriers: set[str]) -> None:
        self._unit, self._accesses = unit, found
        self._statement = {access: body.innermost(access.name[0]) for access in found}
        self._offsets = [access.offset for access in found]
        self._joins: set[Statement] = set()  # Lanes are together before these.
        self._block_barriers: list[Statement] = []  # No lane can go round these.
        for statement in body.and_within():
            barrier = _BARRIER.match(unit.code, statement.start)
            wrapper = re.compile(r"(?:\w+::)*(\w+)\s*\(\s*\)\s*;").match(unit.code, statement.start)
            if barrier or (wrapper and wrapper[1] in barriers):
                self._joins.add(statement)
            if barrier and barrier[1]:
                self._block_barriers.append(statement)

    def meetings(self) -> list[Meeting]:
        found = []
        for access in self._accesses:
            statement = self._statement[access]
            within = self._rivals(access, statement.start, statement.end)
            near = [one for one in within if self._statement[one] is statement and one.offset <= access.offset]
            if access.text and (near or (statement.kind == "loop" and any(self._rivals(access, *_span(statement))))):
                value = (access.value, access.offset) if access.value and near else None
                found.append(Meeting(*access.name, access.offset, is_statement=False, value=value))
            elif self._follows_a_rival(access):
                target = self._outermost_quiet_loop(access)
                if target not in self._joins and target.parent and target.kind != "lambda":
                    self._joins.add(target)
                    needs_braces = target.parent.kind != "block"
                    found.append(Meeting(target.start, target.end + 1, target.start - 1, True, needs_braces))
        return list(dict.fromkeys(found))

    def _rivals(self, access: Access, start: int, end: int) -> Iterator[Access]:
        """Yields the accesses in a stretch that conflict with this one, the latest first."""
        for index in reversed(range(bisect_left(self._offsets, start), bisect_right(self._offsets, end))):
            if self._conflict(self._accesses[index], access):
                yield self._accesses[index]

    def _conflict(self, a: Access, b: Access) -> bool:
        if (a.kind == b.kind and (a.kind != "write" or a is b)) or not overlap(a.origins, b.origins):
            return False
        first, second = self._statement[a], self._statement[b]
        if a.kind == b.kind and first.parent is second.parent and all(one.kind != "shared" for one in a.origins):
            return False  # Lanes that fill in their results are not taken to write over each other's.
        if not a.text or a.text != b.text or first.parent is not second.parent:
            return True
        # The same lanes touch the same elements, unless the subscript has changed, or only some lanes take part.
        between = self._unit.code[min(first.start, second.start) : max(a.name[0], b.name[0])]
        if "?" in between or "&&" in between:
            return True
        if first is second:
            return False
        changed = {name for pair in _CHANGE.findall(between) for name in pair}
        is_in_arm = first.parent is not None and first.parent.kind != "block"
        return is_in_arm or not changed.isdisjoint(re.findall(r"\w+", a.text))

    def _follows_a_rival(self, access: Access) -> bool:
        """Whether a lane can come here from a conflicting access without waiting for the others."""
        here = self._statement[access]
        latest = max(
            (join.start for join in self._joins if join.start <= here.start and _leads_to(join, here)), default=0
        )
        for rival in self._rivals(access, latest, access.offset - 1):
            if self._statement[rival] is not here and not self._reaches_barrier(rival, here.start):
                return True
        loops = (one for one in here.and_around() if one.kind in ("loop", "lambda") and one.start >= latest)
        return any(
            not self._reaches_barrier(rival, loop.end)
            for loop in loops
            for rival in self._rivals(access, here.start, loop.end)
        )

    def _reaches_barrier(self, access: Access, before: int) -> bool:
        return any(
            access.offset < barrier.start < before and _leads_to(barrier, self._statement[access])
            for barrier in self._block_barriers
        )

    def _outermost_quiet_loop(self, access: Access) -> Statement:
        """One meeting before a loop does for all of it, if nothing within it conflicts."""
        target = self._statement[access]
        for around in target.and_around():
            if around.kind == "lambda" or (around.kind == "loop" and any(self._rivals(access, *_span(around)))):
                break
            if around.kind == "loop":
                target = around
        return target


def _span(statement: Statement) -> tuple[int, int]:
    return statement.start, statement.end


def _leads_to(join: Statement, statement: Statement) -> bool:
    """Whether a lane that runs the statement runs the join too."""
    scope = join.parent
    if scope is None or scope.kind != "block" or scope.has_labels:
        return join.contains(statement.start)
    return scope.contains(statement.start)
