"""How each benchmark with a tolerance of its own fares by that, and by the derived one."""

from collections.abc import Sequence
from typing import NamedTuple

from warpwatch.metrics import DERIVED_ERROR, ERROR
from warpwatch.records import Result, case_of


class OwnTolerance(NamedTuple):
    cell: str
    benchmark: str
    tolerance: str
    share: float = 0.0  # both are of the worst case
    derived_share: float = 0.0


def own_tolerances(results: Sequence[Result]) -> list[OwnTolerance]:
    errors = {(row.cell, case_of(row)): row.value for row in results if row.metric == ERROR.name}
    found: dict[tuple[str, str], OwnTolerance] = {}
    for row in (row for row in results if row.metric == DERIVED_ERROR.name):
        own = found.get((row.cell, row.benchmark)) or OwnTolerance(row.cell, row.benchmark, row.tolerance)
        share = max(own.share, errors.get((row.cell, case_of(row))) or 0.0)
        found[row.cell, row.benchmark] = own._replace(
            share=share, derived_share=max(own.derived_share, row.value or 0.0)
        )
    return list(found.values())
