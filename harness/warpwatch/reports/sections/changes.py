"""Verdicts that are neither an alarm nor `same`."""

from warpwatch.analysis.alarms import loss
from warpwatch.metrics import is_predicted
from warpwatch.records import Comparison, series_of
from warpwatch.reports import words
from warpwatch.reports.sections.model import CASE, CELL, Column, Section
from warpwatch.reports.summary import Summary


def _changes(summary: Summary) -> list[Comparison]:
    alarmed = {series_of(alarm) for alarm in summary.alarms}
    rows = (row for row in summary.verdicts if row.verdict != "same" and series_of(row) not in alarmed)
    # The section on kernels groups what is neutral in the binaries.
    shown = (row for row in rows if words.values(row) and (row.kind != "binary" or row.gates) and not is_predicted(row))
    return sorted(shown, key=lambda row: (row.kind == "binary", words.rank(row), -abs(loss(row))))


SECTION = Section(
    name="changes",
    title="Other changes",
    lead="None of these sets the exit status. A change is the typical ratio within a pair, and not that of the values.",
    find=_changes,
    columns=(
        Column("Verdict", words.verdict, "tag"),
        CELL,
        CASE,
        Column("Metric", lambda row: row.metric + " (emulated)" * (row.mode == "emulated"), "name"),
        Column("Values", words.values, "number"),
        Column("Change", words.change, "number"),
        Column("Interval", words.interval, "number"),
    ),
    reach="files",
)
