"""The exit status of a job."""

from collections.abc import Sequence

from warpwatch.analysis.coverage import Coverage
from warpwatch.errors import FAILED, OK, UNMEASURED
from warpwatch.metrics import is_predicted
from warpwatch.project.cell import Cell
from warpwatch.records import Result, case_of, series_of


def unmeasured_cells(
    cells: Sequence[Cell], results: Sequence[Result], *, named: bool, any_judged: bool = False
) -> dict[str, str]:
    """The cells that had to be measured and were not, with why: those named or required, or all if none ran.

    `any_judged` says that a case got its verdict with no need to run.
    """
    unavailable = {row.cell: row.reason for row in results if row.is_unavailable}
    compiled = {row.cell: row.reason for row in results if row.kind == "build" and row.status == "ok"}
    all_count = named or all(cell.name in unavailable for cell in cells)
    missing = {}
    for cell in cells:
        if cell.name in unavailable and (all_count or cell.require != "nothing"):
            missing[cell.name] = unavailable[cell.name]
        elif cell.name in compiled and cell.require == "device":
            missing[cell.name] = f"the matrix requires a device, and it was {compiled[cell.name]}"
    return _all_skipped(cells, results, any_judged) | missing


def _all_skipped(cells: Sequence[Cell], results: Sequence[Result], any_judged: bool) -> dict[str, str]:
    """The cells that skipped every case: those that require a device, or all if no case ran anywhere."""
    results = [row for row in results if not is_predicted(row)]
    ran = {row.cell for row in results if row.is_case and row.status != "skipped"}
    reasons = {row.cell: row.reason for row in reversed(results) if row.is_case}
    idle = (cell for cell in cells if cell.name in reasons and cell.name not in ran)
    counted = (cell for cell in idle if cell.require == "device" or not (ran or any_judged))
    return {cell.name: f"every case was skipped: {reasons[cell.name]}" for cell in counted}


def lost_predictions(results: Sequence[Result], at_head: Sequence[Result]) -> dict[str, str]:
    """The cells in which a case has no prediction, though the base's could have failed the job, with why."""
    gated = {series_of(row) for row in results if row.may_gate}
    lost = (row for row in reversed(at_head) if row.status == "skipped" and series_of(row) in gated)
    return {row.cell: f"{case_of(row).name} has lost the prediction that guards it: {row.reason}" for row in lost}


def exit_status(*, failed: bool, unmeasured: object, coverage: Coverage) -> int:
    return FAILED if failed else UNMEASURED if unmeasured or coverage.unchecked else OK


def strict_status(status: int, coverage: Coverage, caveat: str = "") -> int:
    """The exit status under --strict, where `unsure` is not enough, nor a job that only compiled, nor a caveat."""
    return status or (UNMEASURED if coverage.unsure or not coverage.ran or caveat else OK)
