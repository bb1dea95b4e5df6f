"""`warpwatch explain`: a comparison whose request asks for explanations, and what it answers."""

from typing import Any

from warpwatch.analysis.status import exit_status
from warpwatch.jobs.compare import CompareOutcome
from warpwatch.reports.explanations import as_document


def status_of(outcome: CompareOutcome) -> int:
    """A regression is an answer. A head that fails gives none, nor does a base that cannot be compared."""
    failed = any(row.has_failed for row in outcome.head_results)
    has_no_base = any(row.not_compared == "base" for row in outcome.verdicts) and not outcome.explanations
    # A prediction is an answer too, though its case may be too large to check.
    unanswered = outcome.unmeasured.keys() - {row.cell for row in outcome.explanations if row.model and row.ratio}
    return exit_status(failed=failed, unmeasured=unanswered or has_no_base, coverage=outcome.coverage)


def answers_of(outcome: CompareOutcome) -> dict[str, Any]:
    """The keys that `explain --json` adds to those of `compare`."""
    kinds = {"explanations": "case", "binaries": "binary"}
    return {key: [as_document(row) for row in outcome.explanations if row.kind == kind] for key, kind in kinds.items()}
