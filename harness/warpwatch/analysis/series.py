"""The store's results as series: one point for each commit of the main line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
import pandas as pd

from warpwatch.analysis.ancestry import full_names, mainline, seconds_of
from warpwatch.analysis.noise import Floats, Numbers
from warpwatch.metrics import ERROR
from warpwatch.records import CONDITIONS, FAILURES, PAIRED, Kind, Result, SeriesKey
from warpwatch.store.upgrade import RULES, missing_column

# What a value may depend on, other than the commit. Results of one commit are one point if their settings agree.
_SETTINGS = ("benchmark_version", "image", "compiler", "driver")
CONTEXT_COLUMNS = (*_SETTINGS, "gpu_serial", "host", "code_hash", "tolerance")
# An import may give one metric in two units, and two GPUs two times, so each set of conditions is a line of its own.
_KEYS = (*SeriesKey._fields, *CONDITIONS)
RESULT_COLUMNS = ("commit", *_KEYS, *CONTEXT_COLUMNS, "value", "status", "dirty", "derived", "source", "recorded")


@dataclass(frozen=True, kw_only=True)
class SeriesNames:
    """Which series this is, and the conditions that it was measured under."""

    cell: str
    device: str
    timer: str
    kind: Kind = "case"
    benchmark: str
    case: str
    metric: str
    mode: str
    unit: str
    higher_is_better: bool


@dataclass(frozen=True, kw_only=True)
class Series(SeriesNames):
    places: Numbers  # of each point's commit in the main line
    values: Floats
    context: dict[str, pd.Categorical]
    rows: Numbers  # of each point in `context`

    def context_of(self, column: str, start: int, stop: int) -> list[str]:
        return list(self.context[column][self.rows[max(start, 0) : stop]])


class History:
    """`line` is the main line, oldest first; iterating gives its series."""

    def __init__(self, results: pd.DataFrame, commits: pd.DataFrame, head: str = "") -> None:
        self._results = results
        self._rows = rows = _usable(results)
        codes, names = pd.factorize(rows["commit"])
        full = full_names(names, commits)
        resolved = [full.get(name, name) for name in names]
        first_seen: dict[str, float] = {}
        for name, seconds in zip(resolved, seconds_of(rows["recorded"].groupby(codes).min()), strict=True):
            first_seen.setdefault(name, seconds)
        self._commits, self._first_seen, self._head = commits, first_seen, head
        self.line = mainline(commits, first_seen, head)
        numbers = {name: number for number, name in enumerate(self.line)}
        self._places = np.array([numbers.get(name, -1) for name in resolved], dtype=np.intp)[codes]
        self.left_out = sum(name not in numbers for name in first_seen)  # measured commits of other branches

    def line_with_failures(self) -> list[str]:
        """An imported commit has a place in `line` only if it gave a value. Here one at which all failed has too."""
        rows = self._results[self._results["status"].isin(FAILURES) & ~self._results["dirty"].astype(bool)]
        first = rows.groupby("commit", observed=True)["recorded"].min().drop("", errors="ignore")
        full = full_names(first.index, self._commits)
        failed = {full.get(name, name): seconds for name, seconds in zip(first.index, seconds_of(first), strict=True)}
        return (
            self.line
            if failed.keys() <= set(self.line)
            else mainline(self._commits, failed | self._first_seen, self._head)
        )

    def aside(self) -> pd.DataFrame:
        """The values outside the series: of other branches, or from a pairing. `probed` marks a bisection's.

        The results need the column `purpose` for this.
        """
        results, columns = self._results, [*_KEYS, "commit", "value", "recorded"]
        probed = results["purpose"] == "bisect"
        is_paired = ((results["source"] == PAIRED) | probed) & _has_value(results)
        parts = (self._rows.loc[self._places < 0, columns].assign(probed=False), results.loc[is_paired, columns])
        both = pd.concat([parts[0], parts[1].assign(probed=probed[is_paired])], ignore_index=True)
        return both.sort_values("recorded", kind="stable")

    def __iter__(self) -> Iterator[Series]:
        rows = self._rows
        if not (self._places >= 0).any():
            return
        groups = {"series": _group_numbers(rows, _KEYS), "setting": _group_numbers(rows, _SETTINGS)}
        own = {"value": rows["value"].to_numpy(np.float64), "recorded": rows["recorded"].array}
        points = pd.DataFrame({**groups, **own, "place": self._places, "row": np.arange(len(rows))})[self._places >= 0]
        points = (
            points.groupby(["series", "place", "setting"], sort=False)
            .agg(value=("value", "median"), recorded=("recorded", "min"), row=("row", "first"))
            .reset_index()
            .sort_values(["series", "place", "recorded"], kind="stable")
        )
        # An old commit measured again under a new driver would be a spike; at the newest commit it is news.
        newest = points["place"] == points.groupby("series")["place"].transform("max")
        points = points[newest | ~points.duplicated(["series", "place"])]
        series, places, values, numbers = (points[name].to_numpy() for name in ("series", "place", "value", "row"))
        starts = np.flatnonzero(np.diff(series, prepend=-1))
        context = {name: rows[name].astype("category").array for name in CONTEXT_COLUMNS}
        names = rows.iloc[numbers[starts]][list(_KEYS)].to_dict("records")
        for name, start, stop in zip(names, starts, [*starts[1:], len(series)], strict=True):
            part = slice(start, stop)
            yield Series(**name, places=places[part], values=values[part], context=context, rows=numbers[part])


def as_points(rows: Iterable[Result]) -> Iterator[Result]:
    """Joins the results that a History takes as one point into one result, with their median and the last date."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.commit, row.status, row.source == PAIRED, *map(vars(row).get, _KEYS + _SETTINGS)].append(row)
    for group in groups.values():
        middle = sorted(group, key=lambda row: row.value or 0)[len(group) // 2]
        value = median(values) if (values := [row.value for row in group if row.value is not None]) else None
        yield replace(middle, value=value, recorded=max(row.recorded for row in group))


def _usable(results: pd.DataFrame) -> pd.DataFrame:
    # A caller's own table may have only the columns of the first release.
    lacking = (name for name in RESULT_COLUMNS if name in RULES[Result] and name not in results)
    results = results.assign(**{name: missing_column(results, RULES[Result][name]) for name in lacking})
    results = results if "tolerance" in results else results.assign(tolerance="")
    return results.loc[_has_value(results) & (results["source"] != PAIRED), list(RESULT_COLUMNS)]


def _has_value(results: pd.DataFrame) -> pd.Series:
    """Whether each row is a commit's own measurement."""
    # A wrong result has no time, but its error is the very thing to follow.
    counts = (results["status"] == "ok") | (results["metric"] == ERROR.name)
    finite = np.isfinite(results["value"].to_numpy(np.float64, na_value=np.nan))
    aside = results["dirty"].astype(bool) | results["derived"].astype(bool) | (results["kind"] == "peak")
    return counts & finite & ~aside & (results["commit"] != "")


def _group_numbers(rows: pd.DataFrame, columns: Sequence[str]) -> Numbers:
    numbers: Numbers = rows.groupby(list(columns), observed=True, sort=False, dropna=False).ngroup().to_numpy()
    return numbers
