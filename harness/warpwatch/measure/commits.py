"""Builds and measures commits by their hashes, stores the rows as they come, and stops when a budget ends."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import cache
from typing import TypeVar

from warpwatch.builds.build import Build
from warpwatch.measure.executor import Executor
from warpwatch.measure.machine import Row
from warpwatch.measure.request import Request
from warpwatch.project.cell import Cell
from warpwatch.project.checkout import source_of
from warpwatch.project.git import Repository
from warpwatch.records import BuildLog, Comparison
from warpwatch.store.writer import RowWriter

# As a comparison's threshold, it ends the sampling at the first look: the search does its own statistics.
ANY_CHANGE = 1e9
_Value = TypeVar("_Value")


class BudgetEndedError(Exception):
    pass


class CommitMeasurer:
    def __init__(self, executor: Executor, repository: Repository, writer: RowWriter, budget: float | None) -> None:
        self.executor, self.repository, self._writer = executor, repository, writer
        self.deadline = math.inf if budget is None else time.monotonic() + budget
        self._source = cache(lambda commit: source_of(executor.project, repository, commit))
        self._stored: set[tuple[str, ...]] = set()

    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def build(self, cell: Cell, commit: str) -> Future[Build]:
        return self.executor.build(cell, self._source(commit))

    def finished(self, task: Future[_Value]) -> _Value:
        while not task.done():
            if self.out_of_time():
                raise BudgetEndedError
            wait([task], timeout=0.2)
        return task.result()

    def measure(self, cell: Cell, commit: str, request: Request) -> list[Row]:
        rows: list[Row] = []
        return self._collect([self.executor.measure(self.build(cell, commit), request, rows.append)], rows)

    def compare(self, pairs: Sequence[tuple[Cell, str, str]], request: Request) -> list[Row]:
        rows: list[Row] = []
        builds = [(self.build(cell, base), self.build(cell, head)) for cell, base, head in pairs]
        return self._collect([self.executor.compare(*pair, request, rows.append) for pair in builds], rows)

    def keep_failed(self, build: Build, run: str) -> None:
        """Stores the log of a failed build that no measurement will report."""
        about = {"commit": build.commit, "compiler": build.compiler, "image": build.image, "reason": build.reason}
        log = BuildLog(
            **about,  # type: ignore[arg-type]
            cell=build.cell.name,
            status=build.status,
            log=build.log,
            seconds=build.seconds,
            cached=build.cached,
            run=run,
        )
        self._keep([log])

    def _collect(self, tasks: Sequence[Future[None]], rows: list[Row]) -> list[Row]:
        for task in tasks:
            self.finished(task)
        self._keep(rows)
        return rows

    def _keep(self, rows: Sequence[Row]) -> None:
        """Stores the rows, a build's own only once. Verdicts are left out, as they were cut short."""
        for row in rows:
            if isinstance(row, Comparison):
                continue
            if isinstance(row, BuildLog) or row.kind in ("binary", "build"):
                key = (row.cell, row.commit, *(() if isinstance(row, BuildLog) else (row.case, row.metric)))
                if key in self._stored:
                    continue
                self._stored.add(key)
            self._writer.add(row)
        self._writer.flush()
