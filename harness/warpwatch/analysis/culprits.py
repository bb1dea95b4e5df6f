"""Carries what nights and bisections have found over to results that came later."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from warpwatch.analysis.alarms import alarm_of_result, found_a_loss, with_bisection
from warpwatch.analysis.history import RECOVERED_SHARE, Change
from warpwatch.records import Alarm, Bisection, Comparison, Result, conditions_of, series_of
from warpwatch.text import counted

_NOT_PAIRED = "The last night confirmed it. Nothing has paired it since, and the newest result does not show it gone."
_LOOKS_GONE = "The newest result is back near the old level. It is unpaired, so the next night or comparison decides."
_FOUND = ("searched", "culprit", "probability", "candidates", "finding")


class Culprits:
    """`told` are the alarms of each cell's last night, and `line` is the main line."""

    def __init__(self, told: Iterable[Alarm], searches: Iterable[Bisection], line: Sequence[str]) -> None:
        self._places = {commit: place for place, commit in enumerate(line)}
        self._told = {series_of(alarm): alarm for alarm in told if alarm.is_open}
        self._searches = sorted(searches, key=lambda one: one.recorded)

    def named(self, alarm: Alarm) -> Alarm:
        """Gives the alarm the culprit that is known to lie in its range."""
        told = self._told.get(series_of(alarm))
        if told and told.status == alarm.status and self._is_within(told.culprit or told.bad, alarm.good, alarm.bad):
            found = {name: getattr(told, name) for name in _FOUND if not alarm.culprit}
            return replace(alarm, since=told.since, **found)
        search = None if alarm.culprit or alarm.status != "ok" else self._search(alarm)
        return with_bisection(alarm, search) if search else alarm

    def unjudged(self, results: Iterable[Result], verdicts: Iterable[Comparison]) -> Iterator[Alarm]:
        """The night's regressions that nothing has paired since. They stay open, as noise can look like a fix."""
        judged = set(map(series_of, verdicts))
        for row in results:
            told = self._told.get(series_of(row))
            if not told or told.status != "ok" or row.status != "ok" or series_of(row) in judged:
                continue
            if self._is_within(told.bad, "", row.commit):
                yield replace(told, note=_LOOKS_GONE if _looks_recovered(told, row) else _NOT_PAIRED)

    def of_suspects(self, suspects: Iterable[Change], results: Iterable[Result]) -> Iterator[Alarm]:
        """The steps in the history that a bisection has since confirmed."""
        rows = {series_of(row): row for row in results if row.status == "ok"}
        for change in suspects:
            if (search := self._search(change)) and (row := rows.get(series_of(change))):
                yield replace(with_bisection(alarm_of_result(row), search), ratio=search.ratio)

    def dated(self, alarm: Alarm, outcomes: Iterable[tuple[str, bool]]) -> Alarm:
        """Says since when a failure has lasted. Each outcome is a commit, and whether the case failed there."""
        places, end = self._places, self._places.get(alarm.bad, -1)
        known = [(places[commit], commit, failed) for commit, failed in outcomes if 0 <= places.get(commit, -1) <= end]
        failing = {(place, commit) for place, commit, failed in known if failed}
        passed = max({(place, commit) for place, commit, _ in known} - failing, default=(-1, ""))
        if not (lasting := sorted(one for one in failing if one > passed)):
            return alarm
        before = f"It last passed at {passed[1][:10]}." if passed[1] else "It has never passed."
        note = f"It has failed at {counted(len(lasting), 'measured commit')}, from {lasting[0][1][:10]} on. {before}"
        return replace(alarm, note=note) if len(lasting) > 1 or passed[1] else alarm

    def _search(self, step: Alarm | Change) -> Bisection | None:
        own = (one for one in reversed(self._searches) if series_of(one) == series_of(step) and found_a_loss(one, step))
        return next((one for one in own if self._is_within(one.commit, step.good, step.bad)), None)

    def _is_within(self, commit: str, good: str, bad: str) -> bool:
        """Whether it comes after `good`, if that is given, and no later than `bad`."""
        places = self._places
        if any(name not in places for name in (commit, bad, *([good] if good else []))):
            return False
        return places.get(good, -1) < places[commit] <= places[bad]


def _looks_recovered(alarm: Alarm, row: Result) -> bool:
    """A value from another machine says nothing of that."""
    if conditions_of(row) != conditions_of(alarm) or row.value is None:
        return False
    if alarm.base_value is None or alarm.head_value is None:
        return False
    size = alarm.head_value - alarm.base_value
    # In logarithms, a slow-down of several times does not leave room for one of twice to pass.
    if min(row.value, alarm.base_value, alarm.head_value) > 0:
        left, size = math.log(row.value / alarm.base_value), math.log(alarm.head_value / alarm.base_value)
    else:
        left = row.value - alarm.base_value
    return bool(size) and left / size <= RECOVERED_SHARE
