"""What else changed when a series did."""

from itertools import pairwise
from typing import Literal

from warpwatch.analysis.changes import ChangePoint
from warpwatch.analysis.series import Series
from warpwatch.metrics import is_predicted, metric_named

Cause = Literal["code", "image", "driver", "device", "benchmark"]

_SETTINGS: tuple[tuple[str, Cause], ...] = (
    ("benchmark_version", "benchmark"),
    ("image", "image"),
    ("compiler", "image"),
    ("driver", "driver"),
)
_STEADY = 5  # points on one machine; hosted runners have a new name every time, which explains nothing
_AROUND = 10  # points on each side of a step that show how often the machine code changes


def likely_cause(series: Series, point: ChangePoint) -> tuple[Cause, str]:
    """The cause, and the evidence for it. The code is blamed only when nothing else moved."""
    start, stop = point.earliest - 1, point.latest + 1
    from_binary = metric_named(series.metric).origin == "binary"
    # A prediction's version has Warpwatch's own in it.
    edited = "the benchmark or Warpwatch's model changed" if is_predicted(series) else "the benchmark was edited"
    if len(set(series.context_of("tolerance", start, stop))) > 1:
        return "benchmark", "the tolerance, or the rule that derives it, changed"
    for column, cause in _SETTINGS:
        if from_binary and cause != "image":
            continue
        known = filter(None, series.context_of(column, start, stop))
        if moved := next(((old, new) for old, new in pairwise(known) if old != new), None):
            return cause, edited if cause == "benchmark" else f"{column} {moved[0]} → {moved[1]}"
    if from_binary or is_predicted(series):
        return "code", ""

    column = _hardware_column(series, point)
    before = series.context_of(column, start + 1 - _STEADY, start + 1)
    after = series.context_of(column, stop - 1, stop - 1 + _STEADY)
    if len(set(before)) == len(set(after)) == 1 and len(before) > 1 and "" != before[0] != after[0] != "":
        return "device", f"{column.replace('gpu_serial', 'GPU')} {before[0]} → {after[0]}"
    hashes = set(series.context_of("code_hash", start, stop))
    if series.mode == "device" and len(hashes) == 1 and "" not in hashes:
        return "device", "the machine code is the same on both sides"
    return "code", ""


def hardware(series: Series, point: ChangePoint) -> tuple[str, str]:
    """What the step was measured on. Two cells may well share it."""
    return series.device, series.context_of(_hardware_column(series, point), point.position, point.position + 1)[0]


def has_new_code(series: Series, point: ChangePoint) -> bool:
    """Whether the machine code changed at the step. Where most commits change it, that says nothing."""
    start, stop = point.earliest - 1, point.latest + 1
    around = series.context_of("code_hash", start - _AROUND, stop + _AROUND)
    edits = sum(old != new for old, new in pairwise(around))
    return len(set(series.context_of("code_hash", start, stop)) - {""}) > 1 and edits <= len(around) / 2


def _hardware_column(series: Series, point: ChangePoint) -> str:
    return "gpu_serial" if any(series.context_of("gpu_serial", point.earliest - 1, point.latest + 1)) else "host"
