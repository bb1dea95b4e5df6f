"""A side that crashes or hangs gets one more try. A wrong result gets none, since a race is wrong only at times."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from warpwatch.records import Comparison, Result


class Retries:
    """The tries of one case."""

    def __init__(self) -> None:
        self._first: dict[str, Result] = {}

    def are_due(self, outcomes: Mapping[str, Result]) -> bool:
        """Whether to try again after these outcomes, by side."""
        stopped = {side: row for side, row in outcomes.items() if row.status in ("crashed", "timeout")}
        if not stopped or stopped.keys() <= self._first.keys() or any(r.status == "wrong" for r in outcomes.values()):
            return False
        self._first |= stopped
        return True

    def noted(self, rows: Sequence[Result | Comparison]) -> list[Result | Comparison]:
        """Has each verdict that a second try saved say what the first one met."""
        notes = [f"the {side} failed once and was tried again: {row.reason}" for side, row in self._first.items()]
        return [
            replace(row, reason="; ".join(filter(None, (row.reason, *notes))))
            if isinstance(row, Comparison) and not row.not_compared
            else row
            for row in rows
        ]
