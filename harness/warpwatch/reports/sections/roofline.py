"""For each cell that ran on a device: its measured ceilings, and its cases' flops per byte and TFLOP/s."""

import math
from collections import defaultdict
from typing import Any

from warpwatch.metrics import BANDWIDTH, PEAK_SHARE, THROUGHPUT
from warpwatch.records import case_of
from warpwatch.reports.sections.model import Section
from warpwatch.reports.summary import Summary
from warpwatch.text import printable


def _rooflines(summary: Summary) -> list[dict[str, Any]]:
    usable = [row for row in summary.results if row.mode == "device" and 0 < (row.value or 0) < math.inf]
    rates = {(row.cell, row.device, case_of(row), row.timer, row.metric, row.unit): row.value for row in usable}
    points = defaultdict(list)
    peaks: defaultdict[tuple[str, str], dict[str, float | None]] = defaultdict(dict)
    for row in usable:
        bandwidth = rates.get((row.cell, row.device, case_of(row), row.timer, BANDWIDTH.name, BANDWIDTH.unit))
        if row.kind == "peak":
            peaks[row.cell, row.device][printable(row.case)] = row.value
        elif row.metric == THROUGHPUT.name and row.value and bandwidth:
            names = [printable(text)[:200] for text in (row.benchmark, row.case, row.detail)]
            share = rates.get((row.cell, row.device, case_of(row), row.timer, PEAK_SHARE.name, PEAK_SHARE.unit))
            figures = 1000 * row.value / bandwidth, row.value, f"{share:.0%}" if share else ""
            points[row.cell, row.device].append([*names, *figures])
    return [
        {"cell": at[0], "device": at[1], "copy": peaks[at].pop("copy", None), "peaks": peaks[at], "points": cases}
        for at, cases in points.items()
    ]


SECTION = Section(
    name="roofline",
    title="Roofline",
    lead="The ceilings are measured on the same GPU: a large copy, and the vendor's own matrix product. "
    "A point's colour is its type, and its label its share of that type's ceiling.",
    find=_rooflines,
    reach="page",
)
