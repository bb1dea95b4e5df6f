"""What each cell did with each operation: the table that every report starts from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from warpwatch.records import FAILURES, Result

# The key of the build's row. It is empty, so that no benchmark can have it.
BUILD = ""


class Square(NamedTuple):
    state: Literal["ok", "failed", "suspected", "changed", "compiled", "skipped"]
    words: str


class Claim(NamedTuple):
    """How far a cell got. Compiled, emulated and run on a device are three different claims."""

    stage: Literal["nothing", "failed", "compiled", "ran"] = "nothing"
    mode: str = ""
    device: str = ""


@dataclass(frozen=True)
class Grid:
    cells: Mapping[str, Claim]
    operations: Sequence[str]
    squares: Mapping[tuple[str, str], Square]  # by cell and operation


_NO_ROWS = {"failed": Square("failed", "NO BUILD"), "compiled": Square("compiled", "not run")}
NOTHING = Square("skipped", "-")


def grid_of(results: Sequence[Result]) -> Grid:
    """The grid of one commit's results."""
    claims = claims_of(results)
    own: dict[str, dict[str, list[Result]]] = {cell: defaultdict(list) for cell in claims}
    for row in results:
        if row.is_case:
            own[row.cell][row.benchmark].append(row)
    operations = list(dict.fromkeys(name for names in own.values() for name in names)) or [BUILD]
    squares = {
        (cell, name): _square(own[cell][name]) if name in own[cell] else _NO_ROWS.get(claim.stage, NOTHING)
        for cell, claim in claims.items()
        for name in operations
    }
    return Grid(claims, operations, squares)


def claims_of(results: Iterable[Result], cells: Iterable[str] = ()) -> dict[str, Claim]:
    """The claim of each of `cells`, and of any other cell that has a result."""
    claims = dict.fromkeys(cells, Claim())
    for row in results:
        so_far = claims.setdefault(row.cell, Claim())
        if row.status == "build-failed":
            claims[row.cell] = Claim("failed")
        elif row.is_case:
            claims[row.cell] = Claim("ran", row.mode, row.device)
        elif so_far.stage == "nothing" and (row.kind, row.status) != ("build", "skipped"):
            claims[row.cell] = Claim("compiled", "compiled")
    return claims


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
