"""The words that every report gives for an alarm."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from warpwatch.analysis.coverage import Coverage, Unchecked
from warpwatch.metrics import is_launch_cost, is_predicted, metric_named, shown_unit
from warpwatch.records import Alarm, Comparison, Explanation, Result, case_of
from warpwatch.reports.grid import Claim
from warpwatch.text import counted, percent, percent_change, quantity, some_of

if TYPE_CHECKING:
    from warpwatch.analysis.history import Change
    from warpwatch.analysis.series import SeriesNames

CHANGED = "changed"  # in the place of better and worse, where a change is neither
_VERDICTS = ("worse", "unsure", "better", CHANGED, "same")  # in the order of a report
UNCHECKED_ADVICE = "If that is meant to stay, start again from here:"
_NAMES_LISTED = 10
_FAILURE_WORDS = {
    "wrong": "wrong result",
    "crashed": "crashed",
    "timeout": "timed out",
    "build-failed": "does not build",
    "skipped": "no longer runs",
}


def subject(row: "Alarm | Comparison | Explanation | Result | SeriesNames | Unchecked") -> str:
    return row.case if row.kind == "binary" else case_of(row).name


def what_happened(alarm: Alarm) -> str:
    if alarm.status != "ok":
        return _FAILURE_WORDS[alarm.status]
    # An alarm that only a bisection raised has a ratio, and no base value.
    has_two_shares = metric_named(alarm.metric).is_share and alarm.base_value is not None
    if alarm.kind == "binary" or alarm.ratio is None or _is_counted(alarm) or has_two_shares:
        return f"{alarm.metric} {amount(alarm, alarm.base_value)} → {amount(alarm, alarm.head_value)}"
    return f"{alarm.metric} {percent_change(alarm.ratio)}"


def amount(row: "Alarm | Change | Comparison | Result", value: float | None) -> str:
    """A value of the row's metric, with its unit unless that says nothing new."""
    if value is not None and metric_named(row.metric).is_share:
        return percent(value)
    return quantity(value, "" if row.kind == "binary" else shown_unit(row))


def values(row: Alarm | Comparison) -> str:
    if row.base_value is None or row.head_value is None:
        return ""
    return f"{amount(row, row.base_value)} → {amount(row, row.head_value)}"


def change(row: Comparison) -> str:
    """A percentage, or the difference where the base is zero or the metric is a count."""
    if row.base_value is None or row.head_value is None or (row.ratio is not None and not _is_counted(row)):
        return percent_change(row.ratio)
    return "+" * (row.head_value >= row.base_value) + amount(row, row.head_value - row.base_value)


def _is_counted(row: Alarm | Comparison) -> bool:
    return is_launch_cost(row) and metric_named(row.metric).noise == "exact"


def figure(row: Result, *, with_unit: bool = True) -> str:
    """A result's value, as a table shows it."""
    if row.value is not None and metric_named(row.metric).is_share:
        return f"{row.value:.0%}" if row.derived else percent(row.value)
    return quantity(row.value, shown_unit(row) if with_unit else "")


def direction(row: "Comparison | Change") -> str:
    """The row's verdict, but for a change that is neither good nor bad."""
    is_neutral = metric_named(row.metric).is_neutral and not getattr(row, "not_compared", "")
    return CHANGED if is_neutral and row.verdict in ("worse", "better") else row.verdict


def rank(row: Comparison) -> int:
    return _VERDICTS.index(direction(row))


def verdict(row: Comparison) -> str:
    if row.verdict == "unsure" and row.not_compared:
        return "not compared" if row.lost else "new" if row.not_compared == "base" else "waived"
    return "worse (no gate)" if direction(row) == "worse" and not row.gates else direction(row)


def is_worth_a_row(row: Comparison) -> bool:
    """Whether it is a change, or a case's own measurement. The other costs of a launch are told when they move."""
    return row.verdict != "same" or (bool(row.pairs) and not is_launch_cost(row))


def unchanged(verdicts: Sequence[Comparison]) -> list[Comparison]:
    """One verdict of each case that was not timed, since it is the same on both sides."""
    return list({(row.cell, case_of(row)): row for row in verdicts if row.not_compared == "identical"}.values())


def kernels_heading(alarm: Alarm) -> str:
    if alarm.traced:
        return "The kernels that it launches"
    return "In the binary" if alarm.kind == "binary" else "In the whole cell's binary, with no trace of this case"


def size(change: Any) -> str:
    """The change of anything that has a `ratio`, with its interval if it has one."""
    bounds = interval(change)
    return "" if change.ratio is None else percent_change(change.ratio) + (bounds and f" ({bounds})")


def step(change: "Change") -> str:
    """A step in a history, in a few characters."""
    if change.ratio is None or metric_named(change.metric).is_share:
        return levels(change)
    return percent_change(change.ratio)


def levels(change: "Change") -> str:
    return f"{amount(change, change.before)} → {amount(change, change.after)}"


def interval(row: Alarm | Comparison) -> str:
    if row.low is None or row.high is None or row.low == row.high:
        return ""
    return f"{percent_change(row.low)} to {percent_change(row.high)}"


def claim(how: "Claim | Alarm | Explanation | Result | SeriesNames") -> str:
    """Says how far a cell got, or how one row was measured."""
    if isinstance(how, Claim) and how.stage in ("nothing", "failed"):
        return "did not build" if how.stage == "failed" else "not measured"
    if not isinstance(how, Claim) and (how.model if isinstance(how, Explanation) else is_predicted(how)):
        return "predicted"
    known = {"compiled": "compiled, not run", "emulated": "emulated", "host": "ran on the host"}
    return known.get(how.mode) or f"ran on {how.device or 'a device'}"


def address(row: Any) -> dict[str, str]:
    """How the report and the asv site name a series to each other."""
    return {name: getattr(row, name) for name in ("benchmark", "case", "metric", "cell")}


def direction_advice(benchmark: str) -> str:
    """The setting that says which way this benchmark, and those named like it, are better."""
    rule = {"bench": re.escape(benchmark.rpartition(".")[2]), "better": "higher"}
    return f'"warpwatch": {json.dumps({"directions": [rule]})}'


def day(moment: datetime) -> str:
    return "" if moment.year == datetime.min.year else moment.strftime("%Y-%m-%d")


def coverage(counts: Coverage, *, is_comparison: bool) -> str:
    """How much was checked, as in "212 of 214 compared, 2 not"."""
    total, compared = counts.ran + counts.lost, counts.compared + counts.unsure
    if not total:
        parts = ["no case ran", *([f"{counted(counts.kernels, 'kernel')} read"] if counts.kernels else [])]
    elif compared or (is_comparison and (counts.lost or counts.new or counts.mended or not counts.checked)):
        others = {"failed": counts.failed, "new": counts.new, "mended": counts.mended, "waived": counts.waived}
        others["with no older baseline"] = counts.checked
        why = ", ".join(f"{count:,} {word}" for word, count in others.items() if count)
        parts = [f"{compared:,} of {total:,} compared", *([f"{counts.unsure:,} unsure"] if counts.unsure else [])]
        parts += [f"{total - compared:,} not" + (why and f" ({why})")] if compared < total else []
    else:
        parts = [f"{counts.ran:,} of {total:,} checked", *([f"{counts.lost:,} not"] if counts.lost else [])]
        parts += ["none compared"] * is_comparison
    return ", ".join([*parts, *([f"{counts.skipped:,} skipped"] if counts.skipped else [])])


def unchecked(rows: Sequence[Unchecked]) -> list[tuple[str, str, str]]:
    """Each cell and reason once, as the cell, the cases and the reason."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.cell, row.reason].append("every case" if row.kind == "build" else subject(row))
    return [(cell, some_of(names, _NAMES_LISTED), reason) for (cell, reason), names in groups.items()]
