"""Reads Google Benchmark's JSON. Repetitions become samples, and aggregates count only where there are no runs."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from statistics import median
from typing import Literal

from pydantic import BaseModel

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing.dates import stated_time
from warpwatch.formats.parsing.document import Document, Items
from warpwatch.formats.parsing.units import given_unit, unit_missing
from warpwatch.metrics import THROUGHPUT
from warpwatch.records import Result

FORMAT = "google-benchmark"


class _Context(BaseModel):
    date: str | None = None
    host_name: str = ""


class _Run(BaseModel, extra="allow"):
    name: str
    run_type: Literal["iteration", "aggregate"] | None = None
    aggregate_name: str = ""
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: Literal["ns", "us", "ms", "s"] | None = None
    bytes_per_second: float | None = None
    items_per_second: float | None = None
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""
    label: str = ""


class _File(BaseModel):
    context: _Context = _Context()
    benchmarks: Items[_Run]


_NOT_COUNTERS = {"run_name", "family_index", "per_family_instance_index", "repetitions", "repetition_index"}
_NOT_COUNTERS |= {"threads", "iterations", "aggregate_unit"}


def read(document: Document, options: ImportOptions) -> Imported | None:
    if not (document.has("benchmarks") and (document.has("context") or document.has("benchmarks", 0, "real_time"))):
        return None
    file = document.parse(_File)
    names = {run.name for run in file.benchmarks}
    groups: dict[str, dict[str, list[_Run]]] = defaultdict(lambda: defaultdict(list))
    for index, run in enumerate(file.benchmarks):
        if run.name.endswith(("_BigO", "_RMS")) and run.run_type != "iteration":
            continue
        name, statistic = _split(run, names)
        if statistic in ("", "median", "mean"):
            groups[name][statistic].append(_in_seconds(document, index, run, options))
    recorded = stated_time(file.context.date) or datetime.now(UTC)
    base = measurements.time_row(FORMAT, **measurements.ON_HOST, host=file.context.host_name, recorded=recorded)
    rows, counters = [], set[str]()
    for name, group in groups.items():
        runs = group[""] or group["median"] or group["mean"]
        rows += _results(replace(base, benchmark=name, detail=runs[0].label), runs)
        counters.update(runs[0].model_extra or ())
    left_out = ", ".join(sorted(counters - _NOT_COUNTERS))
    note = left_out and f"Counters have no unit or direction, and are left out: {left_out}."
    return measurements.as_one_run(FORMAT, rows, note)


def _split(run: _Run, names: set[str]) -> tuple[str, str]:
    """Split a run's name into its benchmark and its aggregate, if any. Before 1.5, only a suffix marked one."""
    if run.run_type == "aggregate" and run.aggregate_name:
        return run.name.removesuffix(f"_{run.aggregate_name}"), run.aggregate_name
    stem, _, suffix = run.name.rpartition("_")
    aggregated = f"{stem}_mean" in names and f"{stem}_stddev" in names
    if run.run_type == "aggregate" or (run.run_type is None and aggregated):
        return stem, suffix
    return run.name, ""


def _in_seconds(document: Document, index: int, run: _Run, options: ImportOptions) -> _Run:
    if run.error_occurred or run.skipped:
        return run
    if run.real_time is None:
        raise document.error(["benchmarks", index], "there is no real_time. Correct or remove the entry.")
    unit = given_unit(run.time_unit or options.unit) if run.time_unit or options.unit else None
    if unit is None or unit.name != "s":
        raise document.error(["benchmarks", index], unit_missing("real_time"))
    times = {name: measurements.divided(getattr(run, name), unit.divisor) for name in ("real_time", "cpu_time")}
    return run.model_copy(update=times)


def _results(base: Result, runs: list[_Run]) -> list[Result]:
    if failed := next((run for run in runs if run.error_occurred), None):
        return [replace(base, status=measurements.failure_status(failed.error_message), reason=failed.error_message)]
    measured = [run for run in runs if not run.skipped]
    if not measured:
        return [replace(base, status="skipped", reason=runs[0].skip_message)]

    def middle(name: str) -> float | None:
        values = [value for run in measured if (value := getattr(run, name)) is not None]
        return median(values) if values else None

    samples = [run.real_time or 0.0 for run in measured] if len(measured) > 1 else []
    row = measurements.timed(base, middle("real_time"), samples)
    rows = measurements.with_rates(row, gbytes=measurements.divided(middle("bytes_per_second"), 1e9))
    rows += measurements.rate(row, THROUGHPUT.name, middle("items_per_second"), "items/s")
    # With manual timing, which is how GPU work is timed, the CPU's time is only that of the waiting.
    if row.status == "ok" and "/manual_time" not in base.benchmark and (cpu := middle("cpu_time")) is not None:
        rows.append(measurements.timed(replace(base, metric="cpu_time"), cpu))
    return rows


READER = Reader(title="Google Benchmark's JSON", precedence=30, read_json=read)
