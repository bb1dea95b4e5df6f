"""The numbers behind the page's graphs and its table of measurements, packed small."""

import base64
from collections import defaultdict
from typing import Any

import numpy as np

from warpwatch.analysis.series import History, Series
from warpwatch.metrics import ERROR, METRICS, TIME, column_heading, is_launch_cost
from warpwatch.records import Alarm, Result, SeriesKey, case_of, conditions_of, series_of
from warpwatch.reports import words
from warpwatch.reports.summary import Summary
from warpwatch.text import percent_change, printable

# Two bytes each, so that the histories take at most 6.7 MB of the page.
_MOST_POINTS = 2_500_000
_MOST_SERIES = 8_000
_MOST_COMMITS = 5_000
_MOST_MARKS = 4
_LEVELS = 65_534  # and 0 for a commit that was not measured
_SETTINGS = {"benchmark_version": "benchmark edited", "image": "image", "compiler": "compiler", "driver": "driver"}

_Key = tuple[SeriesKey, tuple[Any, ...]]


class Graphs:
    """A row for each series of the summary, with its history where it has one."""

    def __init__(self, summary: Summary, history: History) -> None:
        self._summary, self._line = summary, history.line
        alarmed = {_key(alarm) for alarm in summary.open_alarms}
        current = {
            _key(row): row
            for row in summary.results
            if _is_listed(row) or (_key(row) in alarmed and is_launch_cost(row))
        }
        ranked = sorted(current, key=lambda key: (key not in alarmed, _rank(current[key])))
        self.left_out = max(0, len(ranked) - _MOST_SERIES)
        self._rows = {key: current[key] for key in sorted(ranked[:_MOST_SERIES], key=lambda key: _rank(current[key]))}
        self._series = {_key(series): series for series in history if _key(series) in self._rows}
        self._numbers = {key: number for number, key in enumerate(self._rows)}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def has_history(self) -> bool:
        return any(len(series.places) > 1 for series in self._series.values())

    def number(self, row: Any) -> int | None:
        """The number of an alarm's or a change's series, if that has enough history to draw."""
        series = self._series.get(_key(row))
        return self._numbers[_key(row)] if series and len(series.places) > 1 else None

    def document(self) -> dict[str, Any]:
        summary = self._summary
        blamed = {alarm.culprit for alarm in summary.open_alarms}
        marked = np.array([place for place, commit in enumerate(self._line) if commit in blamed], np.intp)
        axis = np.unique(np.concatenate([marked, *(series.places for series in self._series.values())]))
        axis = axis[-min(_MOST_COMMITS, max(2, _MOST_POINTS // max(1, len(self._series)))) :]
        rates: defaultdict[tuple[Any, ...], dict[str, str]] = defaultdict(dict)
        for row in summary.results:
            if row.derived and row.value and row.metric in METRICS and row.unit == METRICS[row.metric].unit:
                rates[_timing(row)][column_heading(row.metric)] = words.figure(row, with_unit=False)
        verdicts = {_key(row): row for row in summary.verdicts}
        series = []
        for key, row in self._rows.items():
            verdict = verdicts.get(key)
            entry = {
                "cell": row.cell,
                "claim": words.claim(row),
                "name": words.subject(row),
                "metric": row.metric,
                "unit": row.unit,
                "value": words.figure(row) if row.status == "ok" else row.status,
                **(rates[_timing(row)] if row.metric == TIME.name else {}),
                "verdict": verdict and words.direction(verdict),
                "change": verdict and verdict.ratio is not None and percent_change(verdict.ratio),
            }
            series.append({name: printable(value)[:300] for name, value in entry.items() if isinstance(value, str)})
            series[-1] |= _packed(self._series[key], axis) if key in self._series else {}
        commits = (summary.commit(self._line[place]) for place in axis)
        return {
            "series": series,
            "rates": [column_heading(metric.name) for metric in METRICS.values() if metric.origin == "derived"],
            "commits": [[c.commit[:10], printable(c.subject)[:72], printable(c.author)[:40]] for c in commits if c],
        }


def _key(row: Result | Alarm | Series | Any) -> _Key:
    return series_of(row), conditions_of(row)


def _timing(row: Result) -> tuple[Any, ...]:
    """What a time shares with the rates that were computed from it."""
    return row.cell, case_of(row), row.mode, row.device, row.timer


def _is_listed(row: Result) -> bool:
    if is_launch_cost(row) and row.value == 0:
        return False
    return (row.is_case or row.kind == "binary") and not row.derived and row.status != "skipped"


def _rank(row: Result) -> tuple[bool, ...]:
    return row.kind == "binary", is_launch_cost(row), row.metric == ERROR.name, row.mode != "device"


def _packed(series: Series, axis: np.ndarray[Any, Any]) -> dict[str, Any]:
    shown = series.places >= axis[0]
    if shown.sum() < 2:
        return {}
    places, values = np.searchsorted(axis, series.places[shown]), series.values[shown]
    # In logarithms, one wild value costs the others none of their precision.
    in_logs = bool(values.min() > 0)
    values = np.log(values) if in_logs else values
    low, step = float(values.min()), float(values.max() / _LEVELS - values.min() / _LEVELS)
    levels = np.zeros(places[-1] - places[0] + 1, "<u2")
    levels[places - places[0]] = 1 + np.clip(np.rint((values - low) / (step or 1)), 0, _LEVELS)
    marks = []
    for column, label in _SETTINGS.items():
        codes = series.context[column].codes[series.rows[shown]]
        marks += [[int(places[at + 1]), label] for at in np.flatnonzero(np.diff(codes))[-_MOST_MARKS:]]
    points = base64.b64encode(levels.tobytes()).decode()
    return {"history": [int(places[0]), low, step, in_logs, points, sorted(marks)[-_MOST_MARKS:]]}
