"""One metric of one benchmark as asv sees it: a name, a full grid of parameters, and lower is better."""

import hashlib
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from warpwatch.records import Result

_PLAIN_METRICS = {"time": "time", "value": "track", "peakmem": "peakmemory", "mem": "memory"}
_LITERAL = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?|True|False|None")
# asv shows every hole of a grid, so a list of cases that fills less of one stays a list.
_LEAST_FILL = 0.5


@dataclass(frozen=True)
class AsvBenchmark:
    name: str
    latest: Result
    axes: dict[str, list[str]]
    cases: list[str]  # one for each point of the grid, in asv's order
    whole_case: bool

    @property
    def params(self) -> list[list[str]]:
        return [[text if _LITERAL.fullmatch(text) else repr(text) for text in axis] for axis in self.axes.values()]

    def entry(self) -> dict[str, Any]:
        """For benchmarks.json. It has no version, which would hide the results from before each edit."""
        row, inverted = self.latest, self.latest.higher_is_better
        unit = "seconds" if row.unit == "s" else row.unit or "unit"
        return {
            "name": self.name,
            "code": "",
            "params": self.params,
            "param_names": list(self.axes),
            "type": "track" if inverted else _PLAIN_METRICS.get(row.metric, "track"),
            "unit": _inverse_unit(row.unit) if inverted else unit,
            "version": None,
            "warpwatch": {
                "benchmark": row.benchmark,
                "metric": row.metric,
                "unit": row.unit,
                "inverted": inverted,
                "whole_case": self.whole_case,
                "typed": {"kind": row.kind, "derived": row.derived, "rival": row.rival},
            },
        }


def asv_benchmarks(results: Sequence[Result]) -> dict[tuple[str, str], AsvBenchmark]:
    """By benchmark and metric. `results` are oldest first."""
    groups = defaultdict(list)
    for row in results:
        groups[row.benchmark, row.metric].append(row)
    benchmarks, taken = {}, {"version"}
    for (benchmark, metric), rows in sorted(groups.items(), key=lambda item: (item[0][1] != "time", item[0])):
        latest = next((row for row in reversed(rows) if row.status == "ok"), rows[-1])
        wanted = benchmark if metric in _PLAIN_METRICS and benchmark not in taken else f"{benchmark}.{metric}"
        name = unique_name(wanted + ("_inverse" if latest.higher_is_better else ""), taken)
        benchmarks[benchmark, metric] = _on_grid(name, latest, list(dict.fromkeys(row.case for row in rows)))
    return benchmarks


def unique_name(text: str, taken: set[str]) -> str:
    """Safe as a file's name and on the site, which puts names into its pages unescaped. Joins `taken`."""
    name = re.sub(r"[^\w.+=@\[\]-]+", "_", text).strip("._") or "unnamed"
    if name in taken or len(name.encode()) > 100:
        name = f"{name.encode()[:90].decode(errors='ignore')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _on_grid(name: str, latest: Result, cases: list[str]) -> AsvBenchmark:
    if cases == [""]:
        return AsvBenchmark(name, latest, {}, cases, whole_case=False)
    points = [[part.partition("=") for part in re.split(r", (?=\w+=)", case)] for case in cases]
    names = [axis for axis, _, _ in points[0]]
    alike = all([axis for axis, equals, _ in point if equals and axis.isidentifier()] == names for point in points)
    if alike and len(set(names)) == len(names):
        axes = {axis: list(dict.fromkeys(point[n][2] for point in points)) for n, axis in enumerate(names)}
        if math.prod(map(len, axes.values())) * _LEAST_FILL <= len(cases):
            grid = itertools.product(*([f"{axis}={value}" for value in values] for axis, values in axes.items()))
            return AsvBenchmark(name, latest, axes, [", ".join(point) for point in grid], whole_case=False)
    return AsvBenchmark(name, latest, {"case": cases}, cases, whole_case=True)


def _inverse_unit(unit: str) -> str:
    amount, slash, per = unit.partition("/")
    return f"{per}/{amount}" if slash else f"1/{unit or 'unit'}"
