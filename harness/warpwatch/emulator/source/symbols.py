"""Tells the runtime where each __device__ and __constant__ variable lies, so that it knows a symbol by its address."""

import re
from collections.abc import Iterator

from warpwatch.emulator.source.declarations import Variable, variables
from warpwatch.emulator.source.kernels import ATTRIBUTE, DeviceFunction
from warpwatch.emulator.source.unit import RUNTIME, Unit

_EARLY = "__attribute__((init_priority(101)))"  # A constructor of the user's may copy to a symbol.


def device_variables(unit: Unit, functions: list[DeviceFunction]) -> Iterator[tuple[int, list[Variable]]]:
    """Yields the end of each declaration in device memory, with its variables: none if they cannot be named there."""
    heads = {function.start for function in functions}
    markers = unit.words(r"__(?:device|constant|managed|shared)__\b")
    for start, marker in {_start(unit, marker.start()): marker for marker in markers}.items():
        if start in heads or any(function.contains(start) for function in functions):
            continue
        end = unit.next_of(";", marker.end())
        if not _declares_function(unit.code[marker.end() : unit.next_of("=;", marker.end()) + 1]):
            yield end, variables(unit, start, end) if unit.is_at_namespace_scope(start) else []


def _declares_function(head: str) -> bool:
    """Brackets after a name hold parameters, unless they start with a pointer's star or a constructor's literal."""
    outside_subscripts = re.sub(r"\[[^\]]*\]|<[^<>]*>", "", ATTRIBUTE.sub("", head))
    return bool(re.match(r'[^(]*(\boperator\b|\w\s*\((?!\s*[-*"\d.]))', outside_subscripts))


def _start(unit: Unit, marker: int) -> int:
    """Steps back over the definition of a type, as in `struct Point { ... } __device__ origin;`."""
    start = unit.statement_start(marker)
    if unit.code[close := unit.preceding(start)] == "}":
        earlier = unit.statement_start(unit.partner(close))
        return earlier if unit.code.startswith(("struct", "union"), earlier) else start
    return start


def rewrite(unit: Unit, declared: list[tuple[int, list[Variable]]]) -> None:
    for number, (end, found) in enumerate(declared):
        if not found:  # A template or a member. The runtime must then take any variable for a symbol.
            unit.insert(len(unit.text), f"static {RUNTIME}Symbol warpwatch_symbol_{number} {_EARLY};\n")
        for variable in found:
            is_defined = variable.initialiser or "extern" not in variable.specifiers
            if is_defined and "__shared__" not in variable.specifiers:
                symbol = f"warpwatch_symbol_{number}_{variable.name} {_EARLY}"
                place = f"__builtin_addressof({variable.name}), sizeof {variable.name}"
                unit.insert(end + 1, f" static {RUNTIME}Symbol {symbol} ({place});")
