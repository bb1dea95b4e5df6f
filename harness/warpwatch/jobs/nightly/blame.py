"""Bisects the open alarms within a budget. A culprit is tried on the other alarms before they get a search each."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from warpwatch.jobs.bisect import bisect_series
from warpwatch.jobs.nightly.branch import Branch
from warpwatch.jobs.nightly.pairing import pattern_of, verdicts_of_builds
from warpwatch.jobs.nightly.watch import Watch, case_name
from warpwatch.measure.bisection.target import Target
from warpwatch.measure.commits import BudgetEndedError, Work
from warpwatch.measure.executor import Executor
from warpwatch.measure.request import Request
from warpwatch.records import BINARY, BUILD, Alarm, Comparison
from warpwatch.reports.alarms import binary_changes, gravity, loss, series_name
from warpwatch.reports.stored import with_bisection
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter

# Of an alarm's size, what another alarm's culprit must explain to be its culprit too.
_EXPLAINED = 0.75


class Blame:
    def __init__(
        self, executor: Executor, store: Store, writer: RowWriter, branch: Branch, request: Request, budget: float
    ) -> None:
        self._executor, self._store, self._branch, self._request = executor, store, branch, request
        self._deadline = time.monotonic() + budget
        self._work = Work(executor, branch.repository, writer, budget)

    def assign(self, watches: Sequence[Watch]) -> None:
        queue = [(watch, alarm) for watch in watches for alarm in watch.open_alarms if not alarm.searched]
        # What is new goes first, so that one hard search cannot take every night's budget.
        for watch, waiting in sorted(queue, key=lambda item: (item[1].state != "new", gravity(item[1]))):
            alarm = watch.alarms[series_name(waiting)]
            if alarm.searched:
                continue
            watch.record(found := self._search(watch, alarm))
            if found.culprit:
                watch.news = True
                with suppress(BudgetEndedError):
                    for other in sorted(watches, key=lambda other: other is not watch):
                        self._try_culprit(other, found)

    def _search(self, watch: Watch, alarm: Alarm) -> Alarm:
        branch = self._branch
        if not alarm.good:
            return replace(alarm, searched=True, finding="No night has seen it pass, so there is nothing to bisect.")
        if alarm.good == alarm.bad:
            return replace(alarm, searched=True, finding="The same commit passed before, so no commit is to blame.")
        if not branch.holds(alarm.good) or not branch.holds(alarm.bad):
            return replace(alarm, finding="not bisected, as this clone lacks the commits between.")
        if not self._can_measure(watch, alarm):
            return replace(alarm, finding=alarm.finding or "not bisected, as the cell did not run.")
        if self._work.out_of_time():
            return replace(alarm, finding=alarm.finding or "not bisected within the budget. The next night goes on.")
        failure = "" if alarm.status == "ok" or alarm.metric == BUILD else alarm.status
        # Half the threshold, so that noise cannot hide from the search what the pairing has convicted.
        target = Target(*series_name(alarm), failure, alarm.threshold and alarm.threshold / 2)
        budget = self._deadline - time.monotonic()
        search = bisect_series(self._executor, self._store, alarm.good, alarm.bad, target, self._request, budget=budget)
        found = with_bisection(alarm, search)
        if search.outcome == "no-change":
            return replace(found, finding=f"No commit is to blame: measured tonight, {search.reason}.")
        return replace(found, searched=search.outcome == "found" or not self._work.out_of_time())

    @staticmethod
    def _can_measure(watch: Watch, alarm: Alarm) -> bool:
        if alarm.metric == BUILD:
            return any(row.status == "build-failed" for row in watch.results)
        return watch.has_built if alarm.benchmark == BINARY else watch.has_run

    def _try_culprit(self, watch: Watch, found: Alarm) -> None:
        """Against its parent, which also shows what it changed in this cell's binary."""
        culprit, repository = found.culprit, self._branch.repository
        ranges = {
            (alarm.good, alarm.bad)
            for alarm in watch.open_alarms
            if all(map(self._branch.holds, (alarm.good, alarm.bad)))
        }
        spanning = {
            (good, bad)
            for good, bad in ranges
            if repository.is_ancestor(culprit, bad) and not repository.is_ancestor(culprit, good)
        }
        waiting = [
            alarm
            for alarm in watch.open_alarms
            if not alarm.searched and (alarm.good, alarm.bad) in spanning and self._can_measure(watch, alarm)
        ]
        if not waiting and watch.cell.name != found.cell:
            return
        parent = repository.parents(culprit)[0]
        request = replace(self._request, run=f"{self._request.run}-bisect")
        builds = [self._work.build(watch.cell, commit) for commit in (parent, culprit)]
        old, new = map(self._work.finished, builds)
        verdicts = verdicts_of_builds(old, new, request)
        changes = binary_changes(verdicts)
        if watch.cell.name == found.cell:
            watch.record(replace(found, binary_changes=changes))
        cases = {case_name(alarm) for alarm in waiting if alarm.benchmark not in (BINARY, BUILD)}
        if cases and old.status == new.status == "ok":
            rows = self._work.compare([(watch.cell, parent, culprit)], replace(request, bench=pattern_of(cases)))
            verdicts += [row for row in rows if isinstance(row, Comparison)]
        by_name = {series_name(row): row for row in verdicts}
        for alarm in waiting:
            if (verdict := by_name.get(series_name(alarm))) and _explains(verdict, alarm):
                watch.news = True
                told = {"culprit": culprit, "candidates": (culprit,), "finding": "confirmed against its parent"}
                watch.record(replace(alarm, searched=True, binary_changes=changes, **told))  # type: ignore[arg-type]


def _explains(verdict: Comparison, alarm: Alarm) -> bool:
    if verdict.verdict != "worse":
        return False
    if alarm.status != "ok":
        return alarm.metric == BUILD or verdict.reason.startswith(f"head {alarm.status}")
    return loss(verdict) >= _EXPLAINED * loss(alarm)
