"""The exit status of a job."""

from collections.abc import Sequence

from warpwatch.errors import FAILED, OK, UNMEASURED
from warpwatch.project.cell import Cell
from warpwatch.records import Result


def unmeasured_cells(cells: Sequence[Cell], results: Sequence[Result], *, named: bool) -> dict[str, str]:
    """The cells that had to be measured and were not, with why: those named or required, or all if none ran."""
    unavailable = {row.cell: row.reason for row in results if row.is_unavailable}
    compiled = {row.cell: row.reason for row in results if row.kind == "build" and row.status == "ok"}
    all_count = named or all(cell.name in unavailable for cell in cells)
    missing = {}
    for cell in cells:
        if cell.name in unavailable and (all_count or cell.require != "nothing"):
            missing[cell.name] = unavailable[cell.name]
        elif cell.name in compiled and cell.require == "device":
            missing[cell.name] = f"the matrix requires a device, and it was {compiled[cell.name]}"
    return missing


def exit_status(*, failed: bool, unmeasured: object) -> int:
    return FAILED if failed else UNMEASURED if unmeasured else OK
