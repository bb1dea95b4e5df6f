"""For each operation and cell, the case that uses most of its tolerance."""

from warpwatch.metrics import ERROR
from warpwatch.records import Result
from warpwatch.reports.sections.model import Section
from warpwatch.reports.summary import Summary


def _worst(summary: Summary) -> list[tuple[str, dict[str, Result]]]:
    worst: dict[str, dict[str, Result]] = {}
    for row in summary.results:
        if row.metric == ERROR.name and row.status != "skipped":
            cells = worst.setdefault(row.benchmark, {})
            cells[row.cell] = max(cells.get(row.cell, row), row, key=lambda r: (r.has_failed, r.value or 0.0))
    return list(worst.items())


SECTION = Section(
    name="accuracy",
    title="Accuracy by architecture",
    lead="The share of its tolerance that each operation's worst case uses. Above 100% the result is wrong.",
    find=_worst,
    reach="page",
)
