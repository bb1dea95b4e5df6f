"""The numbers behind the page's graphs and its tables of measurements."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from warpwatch.analysis.series import History, Series
from warpwatch.metrics import (
    BANDWIDTH,
    ERROR,
    GPU_MEMORY,
    HOST_TIME,
    METRICS,
    PREDICTED_TIME,
    THROUGHPUT,
    TIME,
    column_heading,
    is_launch_cost,
    is_predicted,
    metric_named,
)
from warpwatch.records import Alarm, Commit, Comparison, Result, SeriesKey, case_of, conditions_of, series_of
from warpwatch.reports import words
from warpwatch.reports.html.packing import packed
from warpwatch.reports.summary import Summary
from warpwatch.suggested import command
from warpwatch.text import percent_change, printable

# Two bytes each, so that the histories take at most 6.7 MB of the page.
_MOST_POINTS = 2_500_000
_MOST_SERIES = 8_000
_MOST_COMMITS = 5_000
_MOST_ASIDE = 60_000
_LONGEST_NAME = 2_000
_BESIDE_THE_TIME = (HOST_TIME.name, GPU_MEMORY.name)
_WORK = "uncommitted"  # in the place of a commit

_Key = tuple[SeriesKey, tuple[Any, ...]]


class Graphs:
    """An entry for each series of the summary, with its history where it has one, and for those of the past."""

    def __init__(self, summary: Summary, history: History) -> None:
        self._summary, self._line = summary, history.line
        self._places = {commit: place for place, commit in enumerate(history.line)}
        self._alarmed = alarmed = {_key(row) for row in (*summary.open_alarms, *summary.suspects, *summary.undirected)}
        current = {
            _key(row): row
            for row in summary.results
            if _is_listed(row) or (_key(row) in alarmed and is_launch_cost(row))
        }
        ranked = sorted(current, key=lambda key: (key not in alarmed, _rank(current[key])))
        self.left_out = max(0, len(ranked) - _MOST_SERIES)
        self._rows = {key: current[key] for key in sorted(ranked[:_MOST_SERIES], key=lambda key: _rank(current[key]))}
        every = {_key(series): series for series in history}
        others = [key for key, series in every.items() if key not in current and _is_worth_drawing(series)]
        self._others = {key: every[key] for key in others[: _MOST_SERIES - len(self._rows)]}
        self._series = {key: every[key] for key in self._rows if key in every} | self._others
        self._numbers = {key: number for number, key in enumerate([*self._rows, *self._others])}
        self._verdicts = {_key(row): row for row in summary.verdicts}
        self._aside: defaultdict[_Key, list[Any]] = defaultdict(list)
        for row in history.aside().tail(_MOST_ASIDE).itertuples():
            if _key(row) in self._numbers:
                self._aside[_key(row)].append(row)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def has_two_commits(self) -> bool:
        commits = {row.commit for rows in self._aside.values() for row in rows}
        commits.update(self._line[place] for series in self._series.values() for place in series.places[[0, -1]])
        return len(commits) + self._summary.head[1] > 1

    def number(self, row: Any) -> int | None:
        """The number of an alarm's or a change's series, if that has enough to draw."""
        series, key = self._series.get(_key(row)), _key(row)
        points = (len(series.places) if series else 0) + sum(one.probed for one in self._aside.get(key, ()))
        return self._numbers.get(key) if points > 1 else None

    def unpaired(self, alarm: Alarm) -> tuple[float, float] | None:
        """What the history has at the two commits that the alarm's pairing was of."""
        if (series := self._series.get(_key(alarm))) is None:
            return None
        values = dict(zip(series.places.tolist(), series.values.tolist(), strict=True))
        old, new = (values.get(self._places.get(name, -1)) for name in (alarm.base, self._summary.paired_head(alarm)))
        return None if old is None or new is None else (old, new)

    def document(self) -> dict[str, Any]:
        """`commits` starts with the `axis` commits that the histories number. Number `work` is the uncommitted work."""
        summary = self._summary
        aside = list(dict.fromkeys(row.commit for rows in self._aside.values() for row in rows))
        named = {*aside, *(name for alarm in summary.open_alarms for name in (alarm.culprit, alarm.base))}
        marked = np.array([place for commit, place in self._places.items() if commit in named], np.intp)
        axis = np.unique(np.concatenate([marked, *(series.places for series in self._series.values())]))
        axis = axis[-min(_MOST_COMMITS, max(2, _MOST_POINTS // max(1, len(self._series)))) :]
        names = [*(self._line[place] for place in axis), *[_WORK] * summary.head[1]]
        on_axis = len(names)
        names += [name for name in aside if name not in self._places]
        numbers = {name: number for number, name in enumerate(names)}
        beside = self._beside_the_times()
        entries = []
        for key, row in (self._rows | self._others).items():
            entry = self._named(row) | self._outside_the_history(key, numbers)
            if isinstance(row, Result):
                entry |= self._measured(row, numbers) | (beside[_timing(row)] if row.metric == TIME.name else {})
            entries.append(entry | (packed(self._series[key], axis) if key in self._series else {}))
        rates = (metric.name for metric in METRICS.values() if metric.origin == "derived")
        return {
            "series": entries,
            "beside": list(map(column_heading, (*_BESIDE_THE_TIME, *rates))),
            "commits": [_described(summary.commit(name)) for name in names],
            "axis": on_axis,
            "work": numbers.get(_WORK, -1),
            "lacking": sorted(numbers[name] for name in summary.commands.lacking(set(names) - {_WORK})),
            "options": command("compare").removeprefix("warpwatch compare"),
            "site": summary.site,
        }

    def _named(self, row: Result | Series) -> dict[str, Any]:
        texts = {"cell": row.cell, "claim": words.claim(row), "name": words.subject(row), "unit": row.unit}
        texts |= {"device": row.device, "timer": row.timer}
        shown = {name: printable(text)[:300] for name, text in (texts | {"metric": row.metric}).items()}
        # The site and the sweeps know a case by its whole name.
        shown |= {"benchmark": row.benchmark[:_LONGEST_NAME], "case": row.case[:_LONGEST_NAME]}
        metric = metric_named(row.metric)
        better = "higher" if row.higher_is_better else "lower"
        is_neither = metric.is_neutral or series_of(row) in self._summary.undirected_series
        flags = {"share": metric.is_share, "own": metric.origin in ("benchmark", "derived")}
        flags |= {"binary": row.kind == "binary", "emulated": row.mode == "emulated"}
        return shown | {"better": "" if is_neither else better} | {name: True for name, is_so in flags.items() if is_so}

    def _measured(self, row: Result, numbers: dict[str, int]) -> dict[str, Any]:
        entry: dict[str, Any] = {"value": words.figure(row) if row.status == "ok" else row.status}
        if _is_number(row.value) and (row.status == "ok" or row.metric == ERROR.name):
            entry |= {"now": row.value, "at": numbers.get(_WORK if row.dirty else row.commit)}
        if (verdict := self._verdicts.get(_key(row))) is not None:
            entry["verdict"] = words.direction(verdict)
            if verdict.ratio is not None and _is_number(verdict.ratio):
                entry |= {"change": percent_change(verdict.ratio), "ratio": verdict.ratio}
            entry |= _paired(verdict, numbers)
        return entry

    def _outside_the_history(self, key: _Key, numbers: dict[str, int]) -> dict[str, Any]:
        rows = [row for row in self._aside.get(key, ()) if row.commit in numbers]
        values = defaultdict(list)
        for row in rows:
            values[numbers[row.commit]].append(row.value)
        # A bisection stores a case's other metrics too, which it was not about.
        is_searched = key in self._alarmed or metric_named(key[0].metric).origin == "benchmark"
        found = {
            "aside": {number: _rounded(median(own)) for number, own in values.items()},
            "probes": [[numbers[row.commit], _rounded(row.value)] for row in rows if row.probed and is_searched],
        }
        return {name: points for name, points in found.items() if points}

    def _beside_the_times(self) -> defaultdict[tuple[Any, ...], dict[str, Any]]:
        """For each time: the rates that were computed from it, its rivals, and the other costs of its launch."""
        beside: defaultdict[tuple[Any, ...], dict[str, Any]] = defaultdict(dict)
        times = defaultdict(list)
        for row in self._summary.results:
            if row.metric == TIME.name:
                times[row.cell, case_of(row)].append(beside[_timing(row)])
        for row in (row for row in self._summary.results if row.status == "ok" and _is_number(row.value)):
            own = times.get((row.cell, case_of(row)), ())
            if row.rival and row.value:
                _update((entry.setdefault("rivals", {}) for entry in own), {printable(row.rival)[:100]: row.value})
            elif row.metric in _BESIDE_THE_TIME:
                _update(own, {column_heading(row.metric): words.figure(row)})
            elif row.derived and row.value and row.metric in METRICS and row.unit == METRICS[row.metric].unit:
                beside[_timing(row)][column_heading(row.metric)] = words.figure(row, with_unit=False)
                if row.metric in (THROUGHPUT.name, BANDWIDTH.name):
                    beside[_timing(row)].setdefault("rates", {})[row.unit] = row.value
        return beside


def _update(entries: Iterable[dict[str, Any]], more: dict[str, Any]) -> None:
    for entry in entries:
        entry.update(more)


def _paired(verdict: Comparison, numbers: dict[str, int]) -> dict[str, Any]:
    ends = {verdict.base: verdict.base_value, _WORK if verdict.dirty else verdict.head: verdict.head_value}
    if not verdict.pairs or len(ends) < 2 or not all(name in numbers and _is_number(v) for name, v in ends.items()):
        return {}
    return {"paired": [[numbers[name], _rounded(value or 0.0)] for name, value in ends.items()]}


def _described(commit: Commit | None) -> list[str]:
    assert commit
    name = commit.commit if commit.commit == _WORK else commit.commit[:10]
    return [printable(name), words.day(commit.date), printable(commit.subject)[:72], printable(commit.author)[:40]]


def _is_number(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")


def _key(row: Any) -> _Key:
    return series_of(row), conditions_of(row)


def _timing(row: Result) -> tuple[Any, ...]:
    """What a time shares with the rates that were computed from it."""
    return row.cell, case_of(row), row.mode, row.device, row.timer


def _is_listed(row: Result) -> bool:
    if is_launch_cost(row) and row.value == 0:
        return False
    return (row.is_case or row.kind == "binary") and not row.derived and row.status != "skipped"


def _is_worth_drawing(series: Series) -> bool:
    """Of the series that the table does not list: all but the leaks and waits that have always been zero."""
    if is_predicted(series) and series.metric != PREDICTED_TIME.name:
        return False  # its counts would bury a case's other graphs
    return series.kind == "case" and (series.metric == GPU_MEMORY.name or bool(series.values.any()))


def _rank(row: Result) -> tuple[bool, ...]:
    return row.kind == "binary", is_launch_cost(row), row.metric == ERROR.name, row.mode != "device"
