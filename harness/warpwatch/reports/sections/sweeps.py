"""The cases of each benchmark that differ in one size, so that they can be drawn against it."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from warpwatch.metrics import is_emulated_time, is_own_result
from warpwatch.reports.sections.model import Section
from warpwatch.reports.summary import Summary
from warpwatch.selection import parameters_of
from warpwatch.text import printable

_Parameters = Mapping[str, str]
_Lines = dict[str, dict[str, float]]  # by what the other parameters are, and then by case: its size
_MOST_CASES = 8_000


def _sweeps(summary: Summary) -> list[dict[str, Any]]:
    """A benchmark with an alarm comes first, and then one with a size."""
    cases: defaultdict[str, dict[str, _Parameters]] = defaultdict(dict)
    rows = [row for row in summary.results if is_own_result(row) and row.status == "ok" and not is_emulated_time(row)]
    for row in rows[:_MOST_CASES]:
        cases[row.benchmark][row.case] = parameters_of(row.case)
    alarmed = {alarm.benchmark for alarm in summary.open_alarms}
    found = [
        {"benchmark": benchmark, "name": printable(benchmark), "cases": list(own), "axes": _axes(own)}
        for benchmark, own in cases.items()
        if len(own) > 1
    ]
    return sorted(found, key=lambda one: (one["benchmark"] not in alarmed, not one["axes"]))


def _axes(cases: Mapping[str, _Parameters]) -> list[dict[str, Any]]:
    """Each way to draw the cases against a size, the one with the longest line first."""
    numbers = {case: number for number, case in enumerate(cases)}
    axes: dict[frozenset[frozenset[str]], dict[str, Any]] = {}
    for size in dict.fromkeys(name for parameters in cases.values() for name in parameters):
        sized = {case: own for case, own in cases.items() if _number(own.get(size, "")) is not None}
        # Any two shapes are in step, so that takes three to mean something.
        for follows, fewest in ((_never, 2), (_equals(size), 2), (_in_step(size, sized), 3)):
            if lines := {name: line for name, line in _lines(sized, size, follows).items() if len(line) >= fewest}:
                shown = {name: sorted([x, numbers[case]] for case, x in line.items()) for name, line in lines.items()}
                members = [sized[case] for line in lines.values() for case in line]
                with_it = [n for n in members[0] if n != size and all(n in m and follows(m, n) for m in members)]
                axis = {"name": printable(size) + f" (with {', '.join(with_it)})" * bool(with_it)}
                axes.setdefault(frozenset(map(frozenset, lines.values())), axis | {"lines": list(shown.items())})
    return sorted(axes.values(), key=lambda axis: -max(len(points) for _, points in axis["lines"]))


def _lines(cases: Mapping[str, _Parameters], size: str, follows: Callable[[_Parameters, str], bool]) -> _Lines:
    lines: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for case, own in cases.items():
        fixed = ", ".join(f"{name}={value}" for name, value in own.items() if name != size and not follows(own, name))
        lines[printable(fixed)][case] = _number(own[size]) or 0.0
    return {name: line for name, line in lines.items() if len(set(line.values())) == len(line)}


def _never(_own: _Parameters, _name: str) -> bool:
    return False


def _equals(size: str) -> Callable[[_Parameters, str], bool]:
    """As in square matrices among others."""
    return lambda own, name: own[name] == own[size]


def _in_step(size: str, cases: Mapping[str, _Parameters]) -> Callable[[_Parameters, str], bool]:
    """As where the batch halves each time that the length doubles: one only rises, or only falls, with the other."""
    sizes = {own[size] for own in cases.values()}

    def is_in_step(name: str) -> bool:
        pairs = {(own[size], own.get(name, "")) for own in cases.values()}
        values = {value for _, value in pairs}
        if not len(pairs) == len(sizes) == len(values) or any(_number(value) is None for value in values):
            return False
        along = [float(value) for _, value in sorted(pairs, key=lambda pair: float(pair[0]))]
        return along in (sorted(along), sorted(along, reverse=True))

    names = set(filter(is_in_step, {name for own in cases.values() for name in own}))
    return lambda _, name: name in names


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


SECTION = Section(
    name="sweeps",
    title="Sweeps",
    lead="Each benchmark against one of its sizes. A rival's line and the base's are ours, scaled by the paired ratio.",
    find=_sweeps,
    reach="page",
)
