"""The words and the commands that every report gives for an alarm."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpwatch.records import Alarm, Comparison, Result, case_of
from warpwatch.selection import exact_pattern
from warpwatch.text import percent_change, quantity

if TYPE_CHECKING:
    from warpwatch.analysis.history import Change


_FAILURE_WORDS = {
    "wrong": "wrong result",
    "crashed": "crashed",
    "timeout": "timed out",
    "build-failed": "does not build",
}


def subject(row: "Alarm | Change | Comparison | Result") -> str:
    return row.case if row.kind == "binary" else case_of(row).name


def what_happened(alarm: Alarm) -> str:
    if alarm.status != "ok":
        return _FAILURE_WORDS[alarm.status]
    if alarm.kind == "binary" or alarm.ratio is None:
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


def reproduction(alarm: Alarm, *, dirty: bool = False, base_cell: str = "") -> str:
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
    if alarm.kind != "case":
        return ["--cell", alarm.cell]
    return ["--cell", alarm.cell, "--bench", exact_pattern([case_of(alarm)])]
