"""Has a PTX cell's predicted times nominate the commits that a search on a GPU times first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from warpwatch.analysis.bisection.nomination import Predicted, nominate
from warpwatch.errors import CellUnavailableError, UsageError
from warpwatch.measure.bisection.target import Target
from warpwatch.measure.commits import BudgetEndedError, CommitMeasurer
from warpwatch.measure.request import Request
from warpwatch.metrics import PREDICTED_TIME, TIME
from warpwatch.project.cell import VENDORS, Cell
from warpwatch.project.config import Project
from warpwatch.records import Result, case_of
from warpwatch.selection import exact_pattern, plain_arch
from warpwatch.store.tables import Store

_SHARE_OF_BUDGET = 1 / 3  # of what is left, that counting may take
_FEWEST_TO_COUNT = 5  # commits in a range; fewer are timed sooner than they are built and counted


def predicting_cell(project: Project, cell: Cell, target: Target) -> Cell | None:
    """The PTX cell whose predictions bear on a case's time in that GPU's cell: one of its architecture, or else any."""
    is_a_time = (target.kind, target.metric, target.failure) == ("case", TIME.name, "")
    if not (is_a_time and cell.backend in VENDORS and project.settings.predict):
        return None
    cells = (one for one in project.cells if one.backend == "ptx")
    return min(cells, key=lambda one: (plain_arch(one.arch) != plain_arch(cell.arch), bool(one.image)), default=None)


class Predictions:
    """Those of one case in `cell`. They are taken from the store, or else counted and stored, which needs no GPU."""

    def __init__(
        self, measurer: CommitMeasurer, store: Store, cell: Cell, target: Target, request: Request, *, may_count: bool
    ) -> None:
        self._measurer, self._store, self._cell, self._case = measurer, store, cell, case_of(target)
        self._request = replace(request, bench=exact_pattern([self._case]), predicts=True, shard="")
        self._may_count = may_count
        self._without: set[str] = set()  # the commits that were counted, and have no prediction
        self._nominees: dict[tuple[str, ...], Sequence[str]] = {}  # by the line that was searched

    def nominate(self, line: Sequence[str], size: float) -> Sequence[str]:
        counting = self._measurer.with_share_of_time(_SHARE_OF_BUDGET)
        count = partial(self._count, counting) if self._may_count and len(line) > _FEWEST_TO_COUNT else lambda _: None
        self._nominees[tuple(line)] = nominees = nominate(line, size, self._known(), count)
        news = f"steps {_place(nominees)}, so that is timed first" if nominees else "points to no commit"
        self._measurer.executor.progress(f"{self._cell.name}: the predicted time {news}")
        return nominees

    def part_in(self, line: Sequence[str], culprit: str) -> str:
        """Words for what the prediction did in the search of that line; empty if it did nothing."""
        if not (nominees := self._nominees.get(tuple(line))):
            return ""
        if culprit in nominees:
            return f"a prediction in {self._cell.name} chose to time it first"
        return f"a prediction in {self._cell.name} steps {_place(nominees)}, which was timed first"

    def _count(self, measurer: CommitMeasurer, commit: str) -> Predicted | None:
        """Nothing that goes wrong here is the search's trouble: it then goes on without."""
        with suppress(BudgetEndedError, CellUnavailableError, UsageError):
            if measurer.out_of_time() or measurer.finished(measurer.build(self._cell, commit)).status == "skipped":
                return None
            rows = measurer.measure([(self._cell, [commit])], self._request)
            if own := [row for row in rows if isinstance(row, Result) and self._is_own(row)]:
                self._rows.extend(own)
            else:
                self._without.add(commit)
            return self._known()
        return None

    def _known(self) -> Predicted:
        """Only those of the newest version, since another benchmark's or model's would differ from them by itself."""
        version = self._rows[-1].benchmark_version if self._rows else ""
        times = {row.commit: row.value for row in self._rows if row.benchmark_version == version}
        return {**dict.fromkeys(self._without), **times}

    @cached_property
    def _rows(self) -> list[Result]:
        stored = self._store.rows(Result, cell=self._cell.name, metric=PREDICTED_TIME.name, **self._case._asdict())
        return sorted(filter(self._is_own, stored), key=lambda row: row.recorded)

    def _is_own(self, row: Result) -> bool:
        return (case_of(row), row.metric, row.status, row.dirty) == (self._case, PREDICTED_TIME.name, "ok", False)


def _place(nominees: Sequence[str]) -> str:
    return f"between {nominees[0][:10]} and {nominees[-1][:10]}" if nominees[1:] else f"at {nominees[0][:10]}"
