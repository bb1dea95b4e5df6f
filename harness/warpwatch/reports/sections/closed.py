"""Alarms that were fixed, accepted or retired."""

from warpwatch.reports import words
from warpwatch.reports.sections.model import CASE, CELL, Column, Section

SECTION = Section(
    name="closed",
    title="Closed",
    find=lambda summary: [alarm for alarm in summary.alarms if not alarm.is_open],
    columns=(
        Column("State", lambda alarm: alarm.state, "tag"),
        CELL,
        CASE,
        Column("Was", words.what_happened),
        Column("Why", lambda alarm: alarm.note),
    ),
)
