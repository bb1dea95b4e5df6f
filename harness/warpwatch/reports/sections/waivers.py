"""Each benchmark's waiver, with the cells in which it applied."""

from warpwatch.reports.sections.model import Column, Section
from warpwatch.reports.summary import cells_by

SECTION = Section(
    name="waivers",
    title="Waivers",
    find=lambda summary: cells_by((row.cell, (row.benchmark, row.waiver)) for row in summary.results if row.waiver),
    columns=(
        Column("Benchmark", lambda group: group.about[0], "name"),
        Column("Cells", lambda group: ", ".join(group.cells), "name"),
        Column("Waiver", lambda group: group.about[1]),
    ),
    reach="files",
)
