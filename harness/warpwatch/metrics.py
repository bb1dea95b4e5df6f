"""Every metric that Warpwatch measures, with the rules that all commands apply to it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

# Smaller steps are real on a quiet machine, and nobody acts on them.
LEAST_STEP = 0.005
# The host's clock is far noisier than a GPU's, so no time read from it has a lower default threshold than this.
HOST_THRESHOLD = 0.05
_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Metric:
    """The rules for one metric. Every size of a change here is a fraction."""

    name: str
    unit: str = ""  # empty where each benchmark states its own
    # "benchmark" is a case's own result, "launch" is read beside that, "derived" is computed from its time,
    # "binary" is read from a kernel's machine code, and "predicted" comes from a sample of a call in a PTX cell.
    origin: Literal["benchmark", "launch", "derived", "binary", "predicted"] = "benchmark"
    higher_is_better: bool = False
    heading: str = ""  # a derived metric is a column beside its case's time, with this heading or else its unit
    is_share: bool = False  # a fraction of something, which tables show as a percentage
    # A "noisy" metric is sampled in pairs. A "seeded" one repeats on equal inputs, and an "exact" one on any.
    noise: Literal["noisy", "seeded", "exact"] = "noisy"
    threshold: float = 0.01  # the least change that a comparison reports, by default
    floor: float = 0.0  # a change must also exceed this much in the metric's own unit
    least_step: float = LEAST_STEP  # the least step that a history reports
    least_bisected: float = LEAST_STEP  # the least change between its ends that a bisection follows
    gates: bool = True  # whether getting worse sets the exit status
    is_neutral: bool = False  # a change is a fact, and no report calls it good or bad
    lasting_rise: float | None = None  # if not, the rise that still does once a history shows that it lasts
    usual: float | None = None  # a check that reads this value stores no row for it


METRICS: dict[str, Metric] = {}


def _define(name: str, unit: str = "", **traits: Any) -> Metric:
    METRICS[name] = Metric(name, unit, **traits)
    return METRICS[name]


_RATE = {"origin": "derived", "higher_is_better": True}
_BINARY = {"origin": "binary", "noise": "exact", "threshold": 0.0, "least_bisected": 0.0}
# These move a little with most edits.
_RESOURCE = {**_BINARY, "gates": False, "is_neutral": True}
# New inputs, or another order of a sum, move the worst element's error a good deal.
_SHARE = {"is_share": True, "threshold": 1.0, "floor": 0.05, "least_step": 0.2, "least_bisected": 0.25}

TIME = _define("time", "s")
ERROR = _define("error", "share of tolerance", origin="launch", noise="seeded", gates=False, lasting_rise=0, **_SHARE)
_CHECKED = {"origin": "launch", "noise": "seeded"}
# What a benchmark with a tolerance of its own uses of the derived one.
DERIVED_ERROR = _define("derived_error", "share of derived tolerance", **_CHECKED, gates=False, **_SHARE)
# The error over that of float32 arithmetic and one rounding. No fair order of a sum takes it above 1, its least value.
PRECISION_LOSS = _define(
    "precision_loss", "x", **_CHECKED, threshold=1.0, least_step=1.0, least_bisected=0.5, usual=1.0
)
# What one launch costs beside its time on the GPU. Starting one more kernel takes the host less than the floor.
HOST_TIME = _define("host_time", "s", origin="launch", threshold=0.2, floor=5e-6, least_step=0.2, least_bisected=0.1)
_COUNTED = {"origin": "launch", "noise": "exact", "threshold": 0.0}
# The floor leaves room for a few scalars.
GPU_MEMORY = _define("gpu_memory", "bytes", origin="launch", noise="exact", floor=1024)
LEAKED_MEMORY = _define("leaked_memory", "bytes", **_COUNTED)
SYNCS = _define("syncs", "syncs", **_COUNTED)
LAUNCHES = _define("launches", "launches", **_COUNTED, gates=False, is_neutral=True)
VALUE = _define("value")
PEAK_MEMORY = _define("peakmem", "bytes", threshold=HOST_THRESHOLD)
MEMORY = _define("mem", "bytes")
THROUGHPUT = _define("throughput", "TFLOP/s", **_RATE)
BANDWIDTH = _define("bandwidth", "GB/s", **_RATE)
PEAK_SHARE = _define("peak_share", "share of peak", heading="of peak", is_share=True, **_RATE)
SPEEDUP = _define("speedup", "x", **_RATE)  # stored as "speedup:RIVAL", so that each rival has a series
_define("registers", "registers", **_RESOURCE)
_define("scalar_registers", "registers", **_RESOURCE)
_define("spills", "spills", **_BINARY)
_define("scratch", "bytes", **_BINARY)
_define("shared_memory", "bytes", **_RESOURCE)
WAVE_OCCUPANCY = _define("wave_occupancy", "waves a SIMD", higher_is_better=True, **_RESOURCE)
CODE_SIZE = _define("code_size", "bytes", **_RESOURCE)
_PREDICTED = {"origin": "predicted", "noise": "exact", "gates": False}
PREDICTED_TIME = _define("predicted_time", "s", **_PREDICTED, threshold=0.1, least_step=0.1, least_bisected=0.05)
# The counts of a call that are stored, by the names of their counters.
PREDICTED_COUNTS = {
    counter: _define(f"predicted_{counter}", unit, **_PREDICTED, is_neutral=True, least_step=0.1, least_bisected=0.01)
    for counter, unit in {
        "instructions": "instructions",
        "lane_instructions": "instructions",
        "barriers": "barriers",
        "fp64_instructions": "instructions",
        "global_requests": "requests",
        "global_sectors": "sectors",
        "local_sectors": "sectors",
        "l2_bytes": "bytes",
        "dram_bytes": "bytes",
        "shared_wavefronts": "wavefronts",
        "bank_conflicts": "wavefronts",
        "atomic_requests": "requests",
    }.items()
}
PREDICTED = frozenset(metric.name for metric in (PREDICTED_TIME, *PREDICTED_COUNTS.values()))
# By asv's types of benchmark. Any other type gives a VALUE.
OF_ASV_TYPE = {"time": TIME, "peakmemory": PEAK_MEMORY, "memory": MEMORY}
_RATE_UNIT = re.compile(
    r"(?![mun]?s ?/)[^/]{0,40}(/|\bper[ _]|_per_) ?([mnuμ]?s|sec|second)"
    r"|[kmgtp]?(fl)?ops|[kmgt]i?bps|[kmg]?hz|[fqrt]ps|iops|speed-?up"
)


def metric_named(name: str) -> Metric:
    """The metric of that name. One that only an import knows follows the rules of a tracked value."""
    return METRICS.get(name) or Metric(name)


def is_rate(unit: str) -> bool:
    """Whether a unit says that higher is better, as GB/s and TFLOPS do. A time for each second is no rate."""
    return bool(_RATE_UNIT.fullmatch(unit.strip().casefold()))


def shown_unit(row: Any) -> str:
    """The unit to print after a value that stands beside its metric's name; empty if it would only repeat that."""
    return "" if row.unit == row.metric else str(row.unit)


def column_heading(name: str) -> str:
    """The heading of a metric that a table shows beside its case's own result."""
    metric = metric_named(name)
    return metric.heading or (metric.unit if metric.origin == "derived" else name.replace("_", " "))


def is_own_result(row: Any) -> bool:
    """Whether a result is its case's own time or value, and not something read or computed beside that."""
    return bool(row.is_case and not row.derived and metric_named(row.metric).origin in ("benchmark", "derived"))


def is_launch_cost(row: Any) -> bool:
    """Whether a row is about what a launch costs beside its time, and not about its accuracy."""
    metric = metric_named(row.metric)
    return metric.origin == "launch" and metric.noise != "seeded"


def is_predicted(row: Any) -> bool:
    """Whether a row is a prediction or one of its counts. Such a row never says that its case was checked."""
    return row.metric in PREDICTED


def is_told(predicted_ratio: float | None) -> bool:
    """Whether a predicted change is large enough for a comparison to show it."""
    return predicted_ratio is not None and abs(predicted_ratio - 1) >= PREDICTED_TIME.threshold


def apart_from_predictions(rows: Iterable[_Row]) -> tuple[list[_Row], list[_Row]]:
    """The rows of what was checked or measured, and then those that were predicted."""
    parts: tuple[list[_Row], list[_Row]] = ([], [])
    for row in rows:
        parts[is_predicted(row)].append(row)
    return parts


def is_emulated_time(row: Any) -> bool:
    is_time = row.unit == TIME.unit or row.metric == TIME.name
    return bool(row.mode == "emulated" and is_time and not is_predicted(row))


def default_threshold(row: Any, *, by_host_clock: bool) -> float:
    """The least change that counts in a comparison of this result, unless the user sets another."""
    on_host = by_host_clock or (row.unit == TIME.unit and row.mode != "device")
    return max(metric_named(row.metric).threshold, HOST_THRESHOLD if on_host else 0.0)


def why_no_gate(row: Any, *, lasting_ratio: float | None = None) -> str:
    """Why it does not set the exit status when this row's series gets worse; empty if it does.

    Give `lasting_ratio` for a step in a history.
    """
    metric = metric_named(row.metric)
    if is_emulated_time(row):
        return "emulated time says nothing about a GPU"
    if is_predicted(row):
        return "predicted, and not measured"
    if metric.gates:
        return ""
    if lasting_ratio is None or metric.lasting_rise is None:
        return f"{metric.name.replace('_', ' ')} alone is no regression"
    return "a small rise" if lasting_ratio < 1 + metric.lasting_rise else ""
