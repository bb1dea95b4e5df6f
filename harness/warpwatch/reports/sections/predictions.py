"""The changes in time that a PTX cell predicts."""

from warpwatch.analysis.explaining import CAUSE_WORDS
from warpwatch.analysis.kernel_changes import short_name
from warpwatch.records import Explanation
from warpwatch.reports import predictions
from warpwatch.reports.sections.model import CASE, CELL, Column, Section
from warpwatch.text import percent_change


def _cause(one: Explanation) -> str:
    return CAUSE_WORDS[one.cause or "unknown"] + (one.kernel and f" in {short_name(one.kernel)}")


SECTION = Section(
    name="predictions",
    title=predictions.TITLE,
    lead="No GPU ran these. A model made them of what a sample of each case's blocks did on the CPU.",
    find=lambda summary: predictions.told(summary.explanations),
    columns=(
        CELL,
        CASE,
        Column("Predicted time", lambda one: percent_change(one.ratio), "number"),
        Column("Cause", _cause),
        Column("Evidence", predictions.figures),
        Column("Caveat", predictions.caveats),
    ),
)
