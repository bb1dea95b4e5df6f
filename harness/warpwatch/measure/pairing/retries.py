"""A side that crashes or hangs gets one more try. A wrong result gets none, since a race is wrong only at times."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from warpwatch.records import Comparison, Result

# A test that fails half of the time then convicts once in a thousand comparisons.
_AGREEING_PAIRS = 5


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


class Repeats:
    """The runs of one of the project's tests. A failure counts only if it is the same in several fresh pairs."""

    def __init__(self) -> None:
        self._runs: list[dict[str, Result]] = []  # the sides that were wrong in each pair

    def add(self, failures: Mapping[str, Result]) -> None:
        self._runs.append({side: row for side, row in failures.items() if row.status == "wrong"})

    @property
    def are_due(self) -> bool:
        return any(self._runs) and not self.flakiness and len(self._runs) < _AGREEING_PAIRS

    @property
    def flakiness(self) -> str:
        """Says how a side has both failed and passed, or returns an empty string."""
        for side in ("head", "base"):
            if 0 < len(failed := [run[side] for run in self._runs if side in run]) < len(self._runs):
                return f"flaky: the {side} failed in {len(failed)} of {len(self._runs)} runs: {failed[0].reason}"
        return ""
