"""Lets the runtime tell which lanes are together at a cross-lane operation that has no mask.

On a GPU, lanes that skip a branch or leave a loop wait for the rest. To imitate that, each thread keeps a path: for
every function and loop that it is in, the iteration and the position of its latest call. Only code that can reach
such an operation pays for this.
"""

import re

from warpwatch.emulator.source.kernels import DeviceFunction
from warpwatch.emulator.source.launches import callee_start
from warpwatch.emulator.source.lockstep import Meeting
from warpwatch.emulator.source.unit import RUNTIME, Unit

_MASKLESS = frozenset(
    ("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor", "__ballot", "__any", "__all", "__activemask", "__match_any",
     "__match_all", "__syncwarp", "wave_barrier", "read_first_lane", "coalesced_threads", "__lanemask_lt",
     "__lanemask_gt")
)  # fmt: skip
_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*(?:<[^;{}()|&]*>\s*)?\(")
_NAMED_LAMBDA = r"auto\s+(\w+)\s*=\s*\["


def rewrite(unit: Unit, functions: list[DeviceFunction], meetings: list[Meeting]) -> None:
    bodies = _named_bodies(unit, functions)
    calls = {brace: list(_CALL.finditer(unit.code, brace, unit.partner(brace))) for brace in bodies}
    tracked = {brace for brace in bodies if any(brace < one.start < unit.partner(brace) for one in meetings)}
    names = set(_MASKLESS) | {bodies[brace] for brace in tracked}
    while found := {brace for brace in bodies.keys() - tracked if any(call[1] in names for call in calls[brace])}:
        tracked |= found
        names |= {bodies[brace] for brace in found}

    marked = {call.start(): call for brace in tracked for call in calls[brace] if call[1] in names}
    events = [*marked, *(meeting.start for meeting in meetings)]
    loops = {keyword: body for brace in tracked for keyword, body in unit.loops(brace).items()}
    # Positions are ranks, not offsets, so that the machine code does not change with comments or the folder's name.
    offsets = [*loops, *(unit.partner(call.end() - 1) for call in marked.values())]
    position = {offset: rank for rank, offset in enumerate(sorted([*offsets, *(one.position for one in meetings)]), 1)}
    called = {call[1] for call in marked.values()}
    kernels = {function.body_start for function in functions if function.is_kernel}
    on_both_sides = [function for function in functions if function.runs_on_host_too]

    def on_device(offset: int) -> str:
        return f"{RUNTIME}is_on_device()" if any(one.contains(offset) for one in on_both_sides) else "true"

    for brace in tracked:
        is_placed = brace in kernels or bodies[brace] in called
        unit.insert(
            brace + 1, f" {RUNTIME}{'Step' if is_placed else 'UnplacedStep'} warpwatch_step{{{on_device(brace + 1)}}}; "
        )
    ends = {keyword: unit.statement_end(keyword) for keyword in loops}
    loops = {keyword: body for keyword, body in loops.items() if any(keyword < at < ends[keyword] for at in events)}
    loops = {
        keyword: body for keyword, body in loops.items() if not _is_jumped_into(unit, tracked, keyword, ends[keyword])
    }
    # Insertions at one offset keep their order, so the outer ones come first.
    for meeting in (meeting for meeting in meetings if meeting.needs_braces):
        unit.insert(meeting.end, " }")
    for keyword, body in loops.items():
        rank = position[keyword]
        unit.insert(body, f" if ({RUNTIME}Iteration warpwatch_turn_{rank}{{warpwatch_loop_{rank}}}; false) {{}} else ")
    for meeting in sorted(meetings, key=lambda meeting: not meeting.is_statement):
        _meet(unit, meeting, position[meeting.position])
    for keyword in loops:
        rank = position[keyword]
        unit.insert(
            keyword, f"if ({RUNTIME}Loop warpwatch_loop_{rank}({rank}, {on_device(keyword)}); false) {{}} else "
        )
    for _, call in sorted(marked.items()):
        start, close = callee_start(unit, call.end(1)), unit.partner(call.end() - 1)
        declares_a_variable = unit.word_ending_at(unit.preceding(start)) not in ("", "return", "else", "do")
        if not declares_a_variable and unit.code[unit.following(close + 1)] != "{":
            unit.insert(start, f"({RUNTIME}reach({position[close]}, {on_device(start)}), ")
            unit.insert(close, ")")


def _is_jumped_into(unit: Unit, bodies: set[int], start: int, end: int) -> bool:
    """Whether a `case` or a `goto` enters a loop, which C++ forbids past the variable that would count its turns."""
    switches = [(word.start(), unit.statement_end(word.start())) for word in unit.words(r"switch\b", start, end)]
    cases = unit.words(r"case\b|default\s*:", start, end)
    if any(not any(first < case.start() < last for first, last in switches) for case in cases):
        return True
    brace = min(brace for brace in bodies if brace < start < unit.partner(brace))
    jumps = (unit.words(rf"goto\s+{label}\b", brace, unit.partner(brace)) for label in unit.labels(start, end))
    return any(not start < jump.start() < end for found in jumps for jump in found)


def _meet(unit: Unit, meeting: Meeting, rank: int) -> None:
    call = f"{RUNTIME}keep_step({rank})"
    if meeting.is_statement:
        unit.insert(meeting.start, f"{'{ ' if meeting.needs_braces else ''}{call}; ")
        return
    unit.insert(meeting.start, f"({call}, ")
    unit.insert(meeting.end, ")")
    # Braces and a null pointer's 0 would lose their meaning as an argument.
    if meeting.value and not re.match(r"\{|(0|__null)\s*$", unit.code[slice(*meeting.value)]):
        unit.insert(unit.preceding(meeting.value[0]) + 1, f" {RUNTIME}value_now(")
        unit.insert(meeting.value[1], ")")


def _named_bodies(unit: Unit, functions: list[DeviceFunction]) -> dict[int, str]:
    """Returns the name of each device function, and of each named lambda in one, by its opening brace's offset."""
    bodies = {}
    for function in functions:
        head = unit.code[function.start : function.body_start]
        if re.search(r"\bconstexpr\b", head):
            continue
        names = (call[1] for call in _CALL.finditer(head) if not re.fullmatch(r"__\w+__|decltype|sizeof", call[1]))
        bodies[function.body_start] = next(names, "")
        for named in unit.words(_NAMED_LAMBDA, function.body_start, function.body_end):
            if unit.code[brace := unit.next_of("{;", named.end() - 1)] == "{":
                bodies[brace] = named[1]
    return bodies
