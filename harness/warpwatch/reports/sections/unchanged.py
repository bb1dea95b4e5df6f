"""The cases that needed no timing, since they are the same on both sides."""

from warpwatch.reports import words
from warpwatch.reports.sections.model import CASE, CELL, Column, Section

SECTION = Section(
    name="unchanged",
    title="Unchanged, and so not timed",
    find=lambda summary: words.unchanged(summary.verdicts),
    columns=(CELL, CASE, Column("Why", lambda row: row.reason)),
    reach="files",
)
