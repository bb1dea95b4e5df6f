"""The benchmarks that have a tolerance of their own, beside the one that would be derived."""

from warpwatch.reports.own_tolerances import own_tolerances
from warpwatch.reports.sections.model import CELL, Column, Section
from warpwatch.text import percent

SECTION = Section(
    name="tolerances",
    title="Own tolerances",
    lead="The share of each tolerance that the worst case uses. Above 100% of the derived one, only its own passes it.",
    find=lambda summary: own_tolerances(summary.results),
    columns=(
        Column("Benchmark", lambda own: own.benchmark, "name"),
        CELL,
        Column("Tolerance", lambda own: own.tolerance, "name"),
        Column("Of its own", lambda own: percent(own.share), "number"),
        Column("Of the derived", lambda own: percent(own.derived_share), "number"),
    ),
    reach="files",
)
