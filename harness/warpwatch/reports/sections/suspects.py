"""Steps in the history that no pairing has confirmed."""

from warpwatch.reports import words
from warpwatch.reports.sections.model import CASE, CELL, Column, Section
from warpwatch.reports.steps import in_order

SECTION = Section(
    name="suspects",
    title="Suspected from the history, and not confirmed",
    lead="A paired measurement settles them: run warpwatch bisect.",
    find=lambda summary: in_order(summary.suspects),
    columns=(
        CELL,
        CASE,
        Column("Metric", lambda change: change.metric, "name"),
        Column("Change", words.size, "number"),
        Column("Commit", lambda change: change.commit[:10], "name"),
    ),
)
