"""Alarms from verdicts and failures, and the words that every report uses for them."""

import math
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from warpwatch.records import BINARY, BUILD, Alarm, Comparison, Result, full_name
from warpwatch.text import counted, percent_change, quantity

if TYPE_CHECKING:
    from warpwatch.analysis.history import Change

SeriesName = tuple[str, str, str, str]  # cell, benchmark, case, metric

_FAILURE_WORDS = {
    "wrong": "wrong result",
    "crashed": "crashed",
    "timeout": "timed out",
    "build-failed": "does not build",
}
_BINARY_CHANGES_LISTED = 12


def series_name(row: Alarm | Comparison | Result) -> SeriesName:
    return row.cell, row.benchmark, row.case, row.metric


def is_open(alarm: Alarm) -> bool:
    return alarm.state in ("new", "known")


def is_regression(verdict: Comparison) -> bool:
    """A verdict with no value at the head repeats a failure, which is an alarm of its own."""
    measured = verdict.head_value is not None and verdict.base_value is not None and verdict.metric != "error"
    return verdict.verdict == "worse" and verdict.gates and measured


def measured_fields(verdict: Comparison) -> dict[str, Any]:
    """What an alarm takes over from a verdict."""
    shared = {field.name for field in fields(Alarm)} & {field.name for field in fields(Comparison)}
    return {name: getattr(verdict, name) for name in shared - {"run"}}


def alarm_of_verdict(verdict: Comparison) -> Alarm:
    return Alarm(**measured_fields(verdict), state="new", good=verdict.base, bad=verdict.head)


def alarm_of_result(row: Result) -> Alarm:
    names = ("cell", "mode", "device", "timer", "benchmark", "case", "metric", "status", "reason", "unit")
    return Alarm(**{name: getattr(row, name) for name in names}, state="new", bad=row.commit, head_value=row.value)


def loss(row: Alarm | Comparison) -> float:
    """How much worse, on a scale where steps add up. A rise from zero is infinite."""
    if row.ratio is not None and row.ratio > 0:
        change = math.log(row.ratio)
    elif row.base_value is None or row.head_value is None or row.base_value == row.head_value:
        change = 0.0
    else:
        change = math.copysign(math.inf, row.head_value - row.base_value)
    return -change if row.higher_is_better else change


def gravity(alarm: Alarm) -> tuple[bool, bool, float]:
    """Sorts failures first, then times, the largest first, then what was read from a binary."""
    return alarm.status == "ok", alarm.benchmark == BINARY, -loss(alarm)


def subject(row: "Alarm | Change | Comparison | Result") -> str:
    if row.benchmark == BINARY:
        return row.case
    return full_name(row.benchmark, row.case)


def what_happened(alarm: Alarm) -> str:
    if alarm.status != "ok":
        return _FAILURE_WORDS[alarm.status]
    if alarm.benchmark == BINARY or alarm.ratio is None:
        return f"{alarm.metric} {quantity(alarm.base_value)} → {quantity(alarm.head_value)}"
    return f"{alarm.metric} {percent_change(alarm.ratio)}"


def values(row: Alarm | Comparison) -> str:
    if row.base_value is None or row.head_value is None:
        return ""
    unit = "" if row.metric == "error" or row.unit == "unit" else row.unit
    return f"{quantity(row.base_value, unit)} → {quantity(row.head_value, unit)}"


def interval(row: Alarm | Comparison) -> str:
    if row.low is None or row.high is None or row.low == row.high:
        return ""
    return f"{percent_change(row.low)} to {percent_change(row.high)}"


def claim(mode: str, device: str) -> str:
    """Compiled, emulated and run on a device are three different claims."""
    known = {"compiled": "compiled, not run", "emulated": "emulated", "host": "ran on the host"}
    return known.get(mode) or f"ran on {device or 'a device'}"


def binary_changes(verdicts: Iterable[Comparison]) -> tuple[str, ...]:
    """Of one cell's comparison of two commits."""
    rows = [row for row in verdicts if row.benchmark == BINARY]
    moved = sorted((row for row in rows if row.base_value != row.head_value), key=lambda row: row.metric == "code_size")
    lines = [f"{row.case}: {row.metric} {quantity(row.base_value)} → {quantity(row.head_value)}" for row in moved]
    quiet = {row.case for row in rows if row.code_changed} - {row.case for row in moved}
    lines += [f"{kernel}: other code, the same resources" for kernel in sorted(quiet)]
    if len(lines) > _BINARY_CHANGES_LISTED:
        lines[_BINARY_CHANGES_LISTED:] = [f"and {counted(len(lines) - _BINARY_CHANGES_LISTED, 'more change')}"]
    return tuple(lines or ["The kernels' machine code did not change."] * bool(rows))


def reproduction(alarm: Alarm, detail: str = "", *, dirty: bool = False, base_cell: str = "") -> str:
    """`detail` is the failed row's, which knows the seed."""
    if "Reproduce: " in detail and alarm.metric != BUILD:
        return detail.rpartition("Reproduce: ")[2]
    head = [] if dirty else [(alarm.culprit or alarm.bad)[:12]]
    if alarm.status != "ok":
        return shlex.join(["warpwatch", "run", *head, *_narrowing(alarm)])
    base = f"{alarm.culprit[:12]}^" if alarm.culprit else alarm.good[:12]
    other = ["--base-cell", base_cell] if base_cell else []
    return shlex.join(["warpwatch", "compare", base, *head, *_narrowing(alarm), *other])


def acceptance_command(alarms: Sequence[Alarm]) -> str:
    first = alarms[0]
    narrowed = [] if first.culprit and len(alarms) > 1 else _narrowing(first)
    return shlex.join(["warpwatch", "accept", (first.culprit or first.bad)[:12], *narrowed, "--reason", "WHY"])


def _narrowing(alarm: Alarm) -> list[str]:
    if alarm.benchmark in (BUILD, BINARY):
        return ["--cell", alarm.cell]
    return ["--cell", alarm.cell, "--bench", "^" + re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", subject(alarm)) + "$"]
