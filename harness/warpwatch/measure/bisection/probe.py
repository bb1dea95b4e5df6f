"""Answers the search's questions by building and measuring commits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from warpwatch.analysis.bisection.observations import Identical, Observation, Reading, Unusable
from warpwatch.builds.build import Build
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.bisection.target import Target, binary_value
from warpwatch.measure.commits import ANY_CHANGE, CommitMeasurer
from warpwatch.measure.machine import Row
from warpwatch.measure.request import Request
from warpwatch.metrics import is_predicted, metric_named
from warpwatch.project.cell import Cell
from warpwatch.records import Comparison, Result, case_of, series_of
from warpwatch.selection import exact_pattern, is_inside


class Probe:
    """Measures one series at two commits. Where the target is a failure, that reads 1 and its absence 0."""

    def __init__(
        self, measurer: CommitMeasurer, cell: Cell, target: Target, request: Request, known: Iterable[Observation]
    ) -> None:
        self._measurer, self._cell, self._target = measurer, cell, target
        pattern = exact_pattern([case_of(target)])
        # A module that cannot be imported fails under its own name. Where it can be, only its cases are listed.
        self._may_be_module = target.failure == "crashed" and not target.case
        pattern += f"|{pattern.removesuffix('$')}\\." * self._may_be_module
        self._request = replace(request, bench=pattern, threshold=ANY_CHANGE, skip_identical=False, cells=1)
        # A case that is too large to check crashes only while it is counted.
        self._request = replace(self._request, predicts=is_predicted(target) or target.failure == "crashed")
        self._likely: Sequence[str] = ()
        self._builds: dict[str, Build] = {}
        self._values: dict[str, float] = {}
        for reading in known:
            if isinstance(reading, Reading):
                self._values |= {reading.base: reading.base_value, reading.head: reading.head_value}
        self.reused = 0  # commits that took their value from an identical build
        self.failures: dict[str, str] = {}

    def prepare(self, commits: Sequence[str]) -> None:
        self._likely = commits

    def measure(self, base: str, head: str) -> Observation:
        tasks = [self._measurer.build(self._cell, commit) for commit in (base, head)]
        executor = self._measurer.executor
        # Where timing waits for a quiet machine, building ahead is free only while a build is awaited anyway.
        if not executor.builds_delay_timing or not all(task.done() for task in tasks):
            for commit in [commit for commit in self._likely if commit not in (base, head)][: executor.builds_ahead]:
                self._measurer.build(self._cell, commit)
        old, new = builds = [self._measurer.finished(task) for task in tasks]
        for build in builds:
            if missing := self._measurer.source(build.commit).missing:
                return Unusable(build.commit, f"cannot be built: {missing}")
            if build.status == "skipped":
                raise CellUnavailableError(f"{self._cell.name}: {build.reason}")
            if build.status != "ok":
                self._measurer.keep_failed(build, self._request.run)
                self.failures[build.commit] = build.reason
        if self._target.kind == "build":
            self.failures |= {build.commit: build.reason for build in builds if build.is_broken}
            return Reading(base, head, float(old.is_broken), float(new.is_broken))
        if broken := next((build for build in builds if build.status != "ok"), None):
            return Unusable(broken.commit)
        if old.is_identical_to(new):
            return Identical(base, head)
        return self._each(old, new) if self._target.is_exact else self._paired(base, head)

    def _paired(self, base: str, head: str) -> Observation:
        rows = self._measurer.measure([(self._cell, [base, head])], self._request)
        for row in (row for row in rows if isinstance(row, Comparison) and series_of(row) == series_of(self._target)):
            if row.base_value is not None and row.head_value is not None:
                # The ratio comes from the pairs, and is finer than that of the two sides' own values.
                paired = row.base_value * row.ratio if row.ratio and row.base_value > 0 else row.head_value
                return Reading(base, head, row.base_value, paired)
        return self._unusable(rows, head)

    def _each(self, old: Build, new: Build) -> Observation:
        """Measures only the values that are not known. A pair that is wholly known is measured again, to confirm it."""
        confirming = old.commit in self._values and new.commit in self._values
        values = []
        for build in (old, new):
            value = None if confirming else self._recall(build)
            found = self._value(build) if value is None else value
            if isinstance(found, Unusable):
                return found
            self._values.setdefault(build.commit, found)
            self._builds[build.commit] = build
            values.append(found)
        return Reading(old.commit, new.commit, *values)

    def _recall(self, build: Build) -> float | None:
        if build.commit in self._values:
            return self._values[build.commit]
        twin = next((commit for commit, other in self._builds.items() if other.is_identical_to(build)), None)
        self.reused += twin is not None
        return None if twin is None else self._values[twin]

    def _value(self, build: Build) -> float | Unusable:
        target = self._target
        if target.kind == "binary":
            value = binary_value(build, target.case, target.metric)
            return Unusable(build.commit, "has no such kernel") if value is None else value
        rows = self._measurer.measure([(self._cell, [build.commit])], self._request)
        own = [row for row in rows if isinstance(row, Result) and series_of(row) == series_of(target)]
        for row in own:
            if target.failure and row.status == target.failure:
                self.failures[build.commit] = row.reason
                return 1.0
        # Another kind of failure is another bug, and says nothing of this one.
        if own and target.failure and all(row.status == "ok" for row in own):
            return 0.0
        inside = (row for row in rows if isinstance(row, Result) and is_inside(row.benchmark, target.benchmark))
        if self._may_be_module and not own and any(inside):
            return 0.0
        if own and not target.failure and own[-1].value is not None:
            return own[-1].value
        has_passed = any(isinstance(r, Result) and case_of(r) == case_of(target) and r.status == "ok" for r in rows)
        if has_passed and (usual := metric_named(target.metric).usual) is not None:
            return usual
        return self._unusable(rows, build.commit)

    def _unusable(self, rows: Sequence[Row], otherwise: str) -> Unusable:
        results = [row for row in rows if isinstance(row, Result)]
        # The cell's own trouble is no commit's fault, and stepping round every commit would not help.
        for row in results:
            if row.kind == "device" or (row.kind == "build" and row.mode == "compiled"):
                raise CellUnavailableError(f"{self._cell.name}: {row.reason}")
        faults = [row for row in results if row.status != "ok"]
        if not faults:
            return Unusable(otherwise, f"gives no {self._target.metric}")
        fault = max(faults, key=lambda row: (row.has_failed, series_of(row) == series_of(self._target)))
        return Unusable(fault.commit, f"{fault.status}: {fault.reason}")
