"""Bisects the open alarms within a budget. A culprit is tried on the other alarms before they get a search each."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from warpwatch.analysis.alarms import gravity, with_binaries
from warpwatch.analysis.night import blame, next_state
from warpwatch.measure.bisection.search import bisect_series
from warpwatch.measure.bisection.target import target_of
from warpwatch.measure.commits import BudgetEndedError, CommitMeasurer
from warpwatch.measure.night import CellNight
from warpwatch.measure.pairing.verdicts import verdicts_of_builds
from warpwatch.measure.request import Request
from warpwatch.records import Alarm, Comparison, SeriesKey, case_of, series_of
from warpwatch.selection import exact_pattern
from warpwatch.store.tables import Store


class Blame:
    def __init__(self, measurer: CommitMeasurer, store: Store, request: Request) -> None:
        self._measurer, self._store, self._request = measurer, store, request
        self._alarms: dict[SeriesKey, Alarm] = {}  # those that wanted a search, as they stand now

    def assign(self, cells: Sequence[CellNight]) -> None:
        by_name = {one.cell.name: one for one in cells}
        alarms = (alarm for one in cells for alarm in next_state(one.last, one.tonight).alarms)
        self._alarms = {series_of(alarm): alarm for alarm in alarms if alarm.is_open and not alarm.searched}
        # What is new goes first, so that one hard search cannot take every night's budget.
        for waiting in sorted(self._alarms.values(), key=lambda alarm: (alarm.state != "new", gravity(alarm))):
            if self._alarms[key := series_of(waiting)].searched:
                continue
            self._alarms[key] = found = self._search(by_name[key.cell], waiting)
            with suppress(BudgetEndedError):
                for one in sorted(cells, key=lambda one: one.cell.name != key.cell) if found.culprit else ():
                    self._try_culprit(one, found)
        for one in cells:
            one.learn(searched=self._of(one))

    def _of(self, one: CellNight) -> list[Alarm]:
        return [alarm for alarm in self._alarms.values() if alarm.cell == one.cell.name]

    def _search(self, one: CellNight, alarm: Alarm) -> Alarm:
        measurer = self._measurer
        if unsearched := blame.without_a_search(alarm, one.tonight, out_of_time=measurer.out_of_time()):
            return unsearched
        target = target_of(alarm, "" if alarm.status == "ok" or alarm.kind == "build" else alarm.status)
        budget = measurer.deadline - time.monotonic()
        search = bisect_series(measurer.executor, self._store, alarm.good, alarm.bad, target, self._request, budget)
        return blame.after_a_search(alarm, search, out_of_time=measurer.out_of_time())

    def _try_culprit(self, one: CellNight, found: Alarm) -> None:
        """Compares the culprit with its parent in this cell, which also shows what it changed in the binary."""
        culprit, is_own_cell = found.culprit, one.cell.name == found.cell
        waiting = [alarm for alarm in self._of(one) if blame.may_be_due_to(culprit, alarm, one.tonight)]
        if not waiting and not is_own_cell:
            return
        parent, request = one.tonight.branch.first_parent(culprit), self._request.for_purpose("bisect")
        builds = [self._measurer.build(one.cell, commit) for commit in (parent, culprit)]
        old, new = map(self._measurer.finished, builds)
        verdicts = verdicts_of_builds(old, new, request)
        if is_own_cell:
            self._alarms[series_of(found)] = with_binaries(found, verdicts)
        cases = {case_of(alarm) for alarm in waiting if alarm.kind not in ("binary", "build")}
        if cases and old.status == new.status == "ok":
            rows = self._measurer.measure([(one.cell, [parent, culprit])], replace(request, bench=exact_pattern(cases)))
            verdicts += [row for row in rows if isinstance(row, Comparison)]
        by_series = {series_of(row): row for row in verdicts}
        told: dict[str, Any] = {"culprit": culprit, "candidates": (culprit,), "finding": "confirmed against its parent"}
        for alarm in waiting:
            if (verdict := by_series.get(series_of(alarm))) and blame.explains(verdict, alarm):
                self._alarms[series_of(alarm)] = with_binaries(replace(alarm, searched=True, **told), verdicts)
