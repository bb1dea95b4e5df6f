"""One metric of one benchmark as asv sees it: a name, a full grid of parameters, and lower is better."""

import hashlib
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from warpwatch.metrics import MEMORY, METRICS, PEAK_MEMORY, TIME, VALUE
from warpwatch.records import Kind, Result
from warpwatch.selection import parameters_of

BenchmarkKey = tuple[Kind, str, str]  # with the benchmark and the metric

_TYPES_BY_METRIC = {VALUE.name: "track", PEAK_MEMORY.name: "peakmemory"}
_TYPES_BY_UNIT = {TIME.unit: "time", MEMORY.unit: "memory"}
# asv keeps its format's number and its list page under these names.
_RESERVED = ("version", "summary")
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

    @property
    def case_names(self) -> dict[str, str]:
        """What asv calls each case on its regressions page."""
        names = (
            f"{self.name}({', '.join(point)})" if point else self.name for point in itertools.product(*self.params)
        )
        return dict(zip(self.cases, names, strict=True))

    def entry(self) -> dict[str, Any]:
        """The benchmark's entry in benchmarks.json."""
        row, inverted = self.latest, self.latest.higher_is_better
        unit = "seconds" if row.unit == TIME.unit else row.unit or "unit"
        type_ = _TYPES_BY_METRIC.get(row.metric) or _TYPES_BY_UNIT.get(row.unit, "track")
        return {
            "name": self.name,
            "code": "",
            "params": self.params,
            "param_names": list(self.axes),
            "type": "track" if inverted else type_,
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


def benchmark_key(row: Result) -> BenchmarkKey:
    return row.kind, row.benchmark, row.metric


def asv_benchmarks(results: Sequence[Result]) -> dict[BenchmarkKey, AsvBenchmark]:
    """Makes an asv benchmark of each metric of each of our benchmarks. `results` come oldest first."""
    groups = defaultdict(list)
    for row in results:
        groups[benchmark_key(row)].append(row)
    benchmarks, taken = {}, set(_RESERVED)
    # Where two want one name, a user's benchmark has it first, and of its metrics the time.
    for key in sorted(groups, key=lambda key: (key[0] != "case", key[2] != TIME.name, key)):
        (_, benchmark, metric), rows = key, groups[key]
        is_own = metric in METRICS and METRICS[metric].origin == "benchmark"
        latest = next((row for row in reversed(rows) if row.status == "ok"), rows[-1])
        wanted = benchmark if is_own and benchmark not in taken else f"{benchmark}.{metric}"
        name = unique_name(wanted + ("_inverse" if latest.higher_is_better else ""), taken)
        benchmarks[key] = _on_grid(name, latest, list(dict.fromkeys(row.case for row in rows)))
    return benchmarks


def unique_name(text: str, taken: set[str]) -> str:
    """A name that is safe for a file and for the site, which escapes nothing. It is added to `taken`."""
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
    points = list(map(parameters_of, cases))
    if (names := list(points[0])) and all(list(point) == names for point in points):
        axes = {axis: _in_order(point[axis] for point in points) for axis in names}
        if math.prod(map(len, axes.values())) * _LEAST_FILL <= len(cases):
            grid = itertools.product(*([f"{axis}={value}" for value in values] for axis, values in axes.items()))
            return AsvBenchmark(name, latest, axes, [", ".join(point) for point in grid], whole_case=False)
    return AsvBenchmark(name, latest, {"case": cases}, cases, whole_case=True)


def _in_order(values: Iterable[str]) -> list[str]:
    """asv joins an axis's points in this order, which for numbers must not be that in which they were measured."""
    distinct = list(dict.fromkeys(values))
    try:
        return sorted(distinct, key=float)
    except ValueError:
        return distinct


def _inverse_unit(unit: str) -> str:
    amount, slash, per = unit.partition("/")
    return f"{per}/{amount}" if slash else f"1/{unit or 'unit'}"
