"""What each cell did with each operation: the summary that every report starts from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from warpwatch.records import FAILURES, Result

BUILD = "build"

State = Literal["ok", "failed", "compiled", "skipped"]


@dataclass(frozen=True)
class Square:
    state: State
    words: str


@dataclass(frozen=True)
class Grid:
    cells: Mapping[str, str]  # each cell's claim: emulated, compiled, a device's model, ...
    operations: Sequence[str]
    squares: Mapping[tuple[str, str], Square]  # by cell and operation


def grid_of(results: Iterable[Result]) -> Grid:
    """Of one commit's results."""
    by_cell: defaultdict[str, list[Result]] = defaultdict(list)
    for row in results:
        by_cell[row.cell].append(row)
    operations = list(dict.fromkeys(row.benchmark for rows in by_cell.values() for row in rows if row.is_case))
    cells, squares = {}, {}
    for cell, rows in by_cell.items():
        cells[cell], whole = _claim(rows)
        by_operation = defaultdict(list)
        for row in rows:
            by_operation[row.benchmark].append(row)
        for operation in operations or [BUILD]:
            own = [row for row in by_operation[operation] if row.is_case]
            squares[cell, operation] = _square(own) if own else whole
    return Grid(cells, operations or [BUILD], squares)


def _claim(rows: Sequence[Result]) -> tuple[str, Square]:
    """What the cell did, and the square for an operation of which it has no rows."""
    for row in rows:
        if row.status == "build-failed":
            return "build failed", Square("failed", "NO BUILD")
        if row.kind == "build" and row.status == "skipped":
            return "not built", Square("skipped", "-")
    ran = next((row for row in rows if row.is_case), None)
    if ran is None:
        return "compiled", Square("compiled", "not run")
    return (ran.device if ran.mode == "device" else ran.mode), Square("skipped", "-")


def _square(rows: Sequence[Result]) -> Square:
    statuses: dict[str, str] = {}
    for row in rows:
        is_skipped_rival = row.status == "skipped" and row.rival
        if statuses.get(row.case) not in FAILURES and not is_skipped_rival:
            statuses[row.case] = row.status
    counts = Counter(statuses.values())
    ran = len(statuses) - counts["skipped"]
    if failed := [status for status in counts if status in FAILURES]:
        word = failed[0].upper() if len(failed) == 1 else "FAILED"
        return Square("failed", f"{sum(counts[status] for status in failed)}/{ran} {word}")
    if not ran:
        return Square("skipped", "skipped")
    known = f", {counts['expected-failure']} known" if counts["expected-failure"] else ""
    return Square("ok", f"{counts['ok']} ok{known}")
