"""Pairs the head with each case's baseline, and then again what looks worse."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace

from warpwatch.builds.build import Build
from warpwatch.jobs.nightly.baselines import replace_unbuildable
from warpwatch.jobs.nightly.branch import Branch
from warpwatch.jobs.nightly.watch import CaseName, Watch, case_name, listed
from warpwatch.measure.commits import Work
from warpwatch.measure.machine import Row
from warpwatch.measure.pairing.verdicts import Verdicts
from warpwatch.measure.request import Request, exact_pattern
from warpwatch.measure.rows import Rows
from warpwatch.records import BINARY, BUILD, DEVICE, FAILURES, BuildLog, Comparison, Result
from warpwatch.reports.alarms import is_regression, loss, series_name
from warpwatch.reports.stored import CONFIRMED, PAIRED
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter


def pattern_of(cases: Iterable[CaseName]) -> str:
    return "|".join(exact_pattern(*case) for case in sorted(cases))


def verdicts_of_builds(base: Build, head: Build, request: Request) -> list[Comparison]:
    """All that can be said with nothing run."""
    return list(Verdicts(Rows(base, "compiled", request), Rows(head, "compiled", request), request, ()).of_builds())


class Pairing:
    """Verdicts that an interrupted night has stored are not measured again."""

    def __init__(self, work: Work, store: Store, writer: RowWriter, branch: Branch, request: Request) -> None:
        self._work, self._store, self._writer, self._branch, self._request = work, store, writer, branch, request

    def pair(self, watches: Sequence[Watch]) -> None:
        for watch in watches:
            for commit in self._groups(watch, watch.passing):
                self._work.build(watch.cell, commit)
        for watch in watches:
            self._check_builds(watch)
        self._measure(watches, {watch.cell.name: watch.passing for watch in watches}, PAIRED)

    def confirm(self, watches: Sequence[Watch]) -> None:
        """In fresh processes. The second verdict is the one that stands."""
        suspects = {watch.cell.name: self._suspects(watch) for watch in watches}
        self._measure(watches, {cell: set(map(case_name, rows)) for cell, rows in suspects.items()}, CONFIRMED)
        for watch in watches:
            cleared = []
            for first in suspects[watch.cell.name]:
                if (second := watch.verdicts[series_name(first)]) is first:
                    del watch.verdicts[series_name(first)]  # the second look failed, and that is the news
                elif first.verdict == "worse" and second.verdict != "worse":
                    cleared.append(case_name(first))
            if cleared:
                watch.say(f"Looked worse, but a second pairing did not confirm it: {listed(cleared)}.")

    def _suspects(self, watch: Watch) -> list[Comparison]:
        known = set(map(series_name, watch.open_alarms))
        return [
            row
            for row in watch.verdicts.values()
            if row.gates and row.pairs and series_name(row) not in known
            if is_regression(row) or (row.verdict == "unsure" and loss(row) > (row.threshold or 0))
        ]

    def _groups(self, watch: Watch, cases: Iterable[CaseName]) -> dict[str, list[CaseName]]:
        groups = defaultdict(list)
        for case in cases:
            groups[watch.baselines[case].commit].append(case)
        return {
            commit: own for commit, own in groups.items() if commit != watch.head and self._branch.can_build(commit)
        }

    def _check_builds(self, watch: Watch) -> None:
        def builds(commit: str) -> bool:
            build = self._work.build(watch.cell, commit).result()
            if build.status == "build-failed":
                self._work.keep_failed(build, self._request.run + PAIRED)
            # A cell that has dropped out since the head was built says nothing against its baseline.
            return build.status != "build-failed"

        for commit in self._groups(watch, watch.passing):
            if not builds(commit):
                replace_unbuildable(watch, self._branch, commit, builds)

    def _measure(self, watches: Sequence[Watch], cases: Mapping[str, set[CaseName]], stage: str) -> None:
        groups = [(w, commit, own) for w in watches for commit, own in self._groups(w, cases[w.cell.name]).items()]
        request = replace(self._request, run=self._request.run + stage, cells=max(1, len(groups)))
        stored = self._store.rows(Comparison, run=request.run)
        timed = {(row.cell, *case_name(row)) for w in watches for row in w.results if row.metric != "error"}
        # A timed case's check comes before its time, and is not yet the whole of it.
        done = {key for row in stored if (key := (row.cell, *case_name(row))) not in timed or row.metric != "error"}
        tasks: list[Future[None]] = []
        for watch, commit, own in groups:
            base, head = (self._work.build(watch.cell, one) for one in (commit, watch.head))
            wanted = {case for case in own if (watch.cell.name, *case) not in done}
            if kernels := {case for case in wanted if case[0] == BINARY}:
                for row in verdicts_of_builds(base.result(), head.result(), request):
                    if case_name(row) in kernels:
                        self._writer.add(row)
            if wanted - kernels:
                narrowed = replace(request, bench=pattern_of(wanted - kernels))
                tasks.append(self._work.executor.compare(base, head, narrowed, self._keep))
        self._writer.follow(tasks)
        self._writer.flush()
        for watch in watches:
            self._collect(watch, request.run)

    def _keep(self, row: Row) -> None:
        """What was read from the binaries is stored already."""
        if isinstance(row, BuildLog) or row.benchmark != BINARY:
            self._writer.add(row)

    def _collect(self, watch: Watch, run: str) -> None:
        cell = watch.cell.name
        for verdict in self._store.rows(Comparison, cell=cell, run=run):
            if (baseline := watch.baselines.get(case_name(verdict))) and baseline.commit == verdict.base:
                watch.verdicts[series_name(verdict)] = verdict
        for row in self._store.rows(Result, cell=cell, run=run, status=[*FAILURES, "skipped"]):
            if row.metric in (BUILD, DEVICE) and row.status == "skipped":
                watch.unmeasured = watch.unmeasured or f"the pairing stopped: {row.reason}"
            elif row.status in FAILURES and row.commit == watch.head:
                watch.results.append(row)
