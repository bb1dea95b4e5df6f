"""Where the site draws each case. Links in both directions use the store's names, which asv does not keep."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warpwatch.analysis.series import SeriesNames
from warpwatch.formats.asv_benchmarks import AsvBenchmark, BenchmarkKey, asv_benchmarks, benchmark_key
from warpwatch.formats.writers.asv import axes_of
from warpwatch.metrics import metric_named
from warpwatch.records import Result
from warpwatch.reports.site.graphs import as_shown, read_index


@dataclass(frozen=True)
class Place:
    """One line of one of the site's graphs."""

    benchmark: AsvBenchmark
    index: int  # of the case in the benchmark's grid
    axes: dict[str, str]


class SiteCases:
    def __init__(self, rows: Sequence[Result]) -> None:
        shown = list(map(as_shown, rows))
        self._benchmarks = asv_benchmarks(shown)
        indexes = {key: {case: at for at, case in enumerate(one.cases)} for key, one in self._benchmarks.items()}
        axes = axes_of(shown)
        self._axes: dict[tuple[str, str, str], dict[str, str]] = {}  # by cell, device and timer
        self._indexes: dict[BenchmarkKey, dict[str, int]] = defaultdict(dict)
        self._drawn: dict[tuple[BenchmarkKey, str], set[tuple[str, str, str]]] = defaultdict(set)
        for row, given in zip(rows, shown, strict=True):
            key, environment = benchmark_key(row), (row.cell, row.device, row.timer)
            self._axes[environment] = axes[given.cell, given.device, given.timer]
            self._indexes[key][row.case] = indexes[key][given.case]
            if row.value is not None and not row.has_failed:
                self._drawn[key, row.case].add(environment)

    def place_of(self, series: SeriesNames) -> Place | None:
        key, environment = (series.kind, series.benchmark, series.metric), (series.cell, series.device, series.timer)
        if environment not in self._drawn.get((key, series.case), ()):
            return None
        return Place(self._benchmarks[key], self._indexes[key][series.case], self._axes[environment])

    def document(self) -> dict[str, Any]:
        """What cases.js reads. A link that names no metric opens the first graph that has its case."""
        numbers = {environment: number for number, environment in enumerate(self._axes)}
        graphs = []
        for key in sorted(self._benchmarks, key=self._rank):
            cases = [
                {"name": case, "index": index, "drawn": sorted(numbers[one] for one in self._drawn[key, case])}
                for case, index in self._indexes[key].items()
            ]
            graphs.append({"name": self._benchmarks[key].name, "benchmark": key[1], "metric": key[2], "cases": cases})
        environments = [{"cell": cell, "axes": axes} for (cell, _, _), axes in self._axes.items()]
        return {"environments": environments, "graphs": graphs}

    def _rank(self, key: BenchmarkKey) -> tuple[bool, bool]:
        row = self._benchmarks[key].latest
        return metric_named(row.metric).origin != "benchmark", row.derived


def write_cases(cases: SiteCases, site: Path) -> None:
    """Add the cases to asv's index, which the page has read before it shows anything."""
    (site / "index.json").write_text(json.dumps(read_index(site) | {"warpwatch": cases.document()}), encoding="utf-8")
