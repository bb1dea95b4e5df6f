"""Pairs the head with each case's baseline, and then again, in fresh processes, what looks worse."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from warpwatch.analysis.night import cases_to_pair
from warpwatch.measure.commits import CommitMeasurer
from warpwatch.measure.machine import Row
from warpwatch.measure.night import CellNight
from warpwatch.measure.pairing.verdicts import verdicts_of_builds
from warpwatch.measure.request import Request
from warpwatch.metrics import is_own_result, metric_named
from warpwatch.records import FAILURES, BuildLog, CaseKey, Comparison, Purpose, Result, case_of
from warpwatch.selection import exact_pattern
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter


class Pairing:
    """Verdicts that an interrupted night has stored are not measured again."""

    def __init__(self, measurer: CommitMeasurer, store: Store, writer: RowWriter, request: Request) -> None:
        self._measurer, self._store, self._writer, self._request = measurer, store, writer, request

    def pair(self, cells: Sequence[CellNight]) -> None:
        while self._finds_unbuildable(cells):
            pass  # each such baseline has a successor now, which must build too
        self._measure(cells, "paired")
        self._measure(cells, "confirmed")

    def _finds_unbuildable(self, cells: Sequence[CellNight]) -> bool:
        wanted = [(one, commit) for one in cells for commit in cases_to_pair(one.last, one.tonight, "paired")]
        found = False
        for one, task in [(one, self._measurer.build(one.cell, commit)) for one, commit in wanted]:
            # A cell that has dropped out since the head was built says nothing against its baseline.
            if (build := task.result()).status == "build-failed":
                self._measurer.keep_failed(build, self._request.for_purpose("paired").run)
                one.learn(unbuildable={*one.tonight.unbuildable, build.commit})
                found = True
        return found

    def _measure(self, cells: Sequence[CellNight], purpose: Purpose) -> None:
        groups = [(one, *group) for one in cells for group in cases_to_pair(one.last, one.tonight, purpose).items()]
        request = replace(self._request.for_purpose(purpose), cells=max(1, len(groups)))
        done = self._done(cells, request.run)
        tasks: list[Future[None]] = []
        for one, commit, cases in groups:
            base, head = (self._measurer.build(one.cell, side) for side in (commit, one.tonight.night.head))
            wanted = {case for case in cases if (one.cell.name, case) not in done}
            if kernels := {case for case in wanted if case.kind == "binary"}:
                for row in verdicts_of_builds(base.result(), head.result(), request):
                    if case_of(row) in kernels:
                        self._writer.add(row)
            if wanted - kernels:
                narrowed = replace(request, bench=exact_pattern(wanted - kernels))
                tasks.append(self._measurer.executor.measure((base, head), narrowed, self._keep))
        self._writer.follow(tasks)
        self._writer.flush()
        for one in cells:
            own = {"cell": one.cell.name, "parent_run": self._request.run, "purpose": ("paired", "confirmed")}
            failures = self._store.rows(Result, **own, status=[*FAILURES, "skipped"])
            one.learn(verdicts=self._store.rows(Comparison, **own), pairing_results=failures)

    def _done(self, cells: Sequence[CellNight], run: str) -> set[tuple[str, CaseKey]]:
        """The cases that this run has finished. A timed case's check comes first, and is not yet the whole of it."""
        timed = {(row.cell, case_of(row)) for one in cells for row in one.tonight.results if is_own_result(row)}
        stored = [((row.cell, case_of(row)), metric_named(row.metric)) for row in self._store.rows(Comparison, run=run)]
        return {case for case, metric in stored if case not in timed or metric.origin != "launch"}

    def _keep(self, row: Row) -> None:
        # What was read from the binaries is stored already.
        if isinstance(row, BuildLog) or row.kind != "binary":
            self._writer.add(row)
