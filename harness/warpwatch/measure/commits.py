"""Builds and measures commits by their hashes, stores the rows as they come, and stops when a budget ends."""

import copy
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
from warpwatch.records import BuildLog, Comparison, Result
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
        self.source = cache(lambda commit: source_of(executor.project, repository, commit))
        self.verdicts: list[Comparison] = []  # those that were measured to their end
        self._stored: set[tuple[str, ...]] = set()

    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def with_share_of_time(self, share: float) -> "CommitMeasurer":
        """One that stores as this does, and whose budget leaves the rest of the time to this one."""
        other, now = copy.copy(self), time.monotonic()
        other.deadline = now + share * (self.deadline - now)
        return other

    def build(self, cell: Cell, commit: str) -> Future[Build]:
        return self.executor.build(cell, self.source(commit))

    def build_side(self, cell: Cell, commit: str) -> Future[Build]:
        return self.executor.build_side(cell, self.source(commit))

    def finished(self, task: Future[_Value]) -> _Value:
        while not task.done():
            if self.out_of_time():
                raise BudgetEndedError
            wait([task], timeout=0.2)
        return task.result()

    def measure(self, groups: Sequence[tuple[Cell, Sequence[str]]], request: Request) -> list[Row]:
        """Measures in each of the cells one commit, or a base and a head."""
        rows: list[Row] = []
        builds = [[self.build(cell, commit) for commit in commits] for cell, commits in groups]
        for task in [self.executor.measure(group, request, rows.append) for group in builds]:
            self.finished(task)
        self._keep(rows)
        self.verdicts += (row for row in rows if isinstance(row, Comparison) and request.threshold != ANY_CHANGE)
        return rows

    def keep_failed(self, build: Build, run: str) -> None:
        """Stores the log of a failed build that no measurement will report."""
        self._keep([build.log_row(run)])

    def _keep(self, rows: Sequence[Row]) -> None:
        """Stores the rows, a build's own only once. Verdicts are left out, as they were cut short."""
        for row in rows:
            if isinstance(row, Comparison):
                continue
            if isinstance(row, BuildLog) or (isinstance(row, Result) and row.kind in ("binary", "build")):
                key = (row.cell, row.commit, *(() if isinstance(row, BuildLog) else (row.case, row.metric)))
                if key in self._stored:
                    continue
                self._stored.add(key)
            self._writer.add(row)
        self._writer.flush()
