"""Reads nvbench's JSON. Version 1 lists states and summaries, and earlier versions key them by name."""

import re
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, field_validator

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing.document import Document, Items
from warpwatch.metrics import THROUGHPUT
from warpwatch.records import Result

FORMAT = "nvbench"
BATCH_TIME = "batch_time"
BATCH_TIMER, CPU_TIMER = f"{FORMAT}-batch", f"{FORMAT}-cpu"

_COLD = "nv/cold/time/gpu/mean"
_BATCH = "nv/batch/time/gpu/mean"
_CPU_ONLY = "nv/cpu_only/time/cpu/mean"
_BYTES = "nv/cold/bw/global/bytes_per_second"
_ITEMS = "nv/cold/bw/item_rate"
_TIMERS = {_COLD: FORMAT, _BATCH: BATCH_TIMER, _CPU_ONLY: CPU_TIMER}
_OLD_NAMES = {
    "Average GPU Time (Cold)": _COLD,
    "Average GPU Time (Batch)": _BATCH,
    "Average GPU Time (Hot)": _BATCH,
    "Average Global Memory Throughput": _BYTES,
    "Element Throughput": _ITEMS,
}


class _Named(BaseModel):
    name: str = ""
    value: Any = None


class _Summary(BaseModel):
    tag: str = ""
    data: Items[_Named] | None = None
    value: _Named | None = None


class _State(BaseModel):
    name: str = ""
    device: int | None = None
    axis_values: Any = None
    summaries: Any = None
    is_skipped: bool = False
    skip_reason: str = ""


class _Benchmark(BaseModel):
    name: str
    states: Any

    @field_validator("states")
    @classmethod
    def _is_collection(cls, states: Any) -> Any:
        if not isinstance(states, list | dict | None):
            raise ValueError("states should be a list")
        return states or []


class _Device(BaseModel):
    id: int
    name: str
    sm_version: int = 0


class _File(BaseModel):
    devices: Items[_Device] | None = None
    benchmarks: Items[_Benchmark]


def read(document: Document, options: ImportOptions) -> Imported | None:
    if not (document.has("benchmarks") and (document.has("devices") or document.has("benchmarks", 0, "states"))):
        return None
    file = document.parse(_File)
    devices: dict[int | None, _Device] = {device.id: device for device in file.devices or ()}
    rows = []
    for index, benchmark in enumerate(file.benchmarks):
        for key in _keys(benchmark.states):
            place = ("benchmarks", index, "states", key)
            state = document.parse(_State, *place)
            device = devices.get(state.device) or _Device(id=0, name="")
            name = key if isinstance(key, str) else state.name
            cell = measurements.gpu_cell(f"sm_{device.sm_version // 10}" if device.sm_version else "")
            about = {"benchmark": benchmark.name, "case": _case(name, state.axis_values), "detail": name}
            base = measurements.time_row(FORMAT, cell=cell, device=device.name, **about)
            if state.is_skipped:
                rows.append(replace(base, status="skipped", reason=state.skip_reason))
            else:
                rows += _results(base, _summaries(document, place, state))
    return measurements.as_one_run(FORMAT, rows)


def _keys(collection: Any) -> list[Any]:
    if isinstance(collection, list):
        return list(range(len(collection)))
    return list(collection) if isinstance(collection, dict) else []


def _case(name: str, axes: Any) -> str:
    """Make the case from the state's name, which spells values as the user did (2^20) and may hold spaces."""
    name = re.sub(r"^Device=-?\d+ ?", "", name)
    if isinstance(axes, list):
        axes = [axis.get("name") for axis in axes if isinstance(axis, dict)]
    for axis in axes if isinstance(axes, list | dict) else ():
        if not name.startswith(f"{axis}="):
            name = name.replace(f" {axis}=", f"\0{axis}=", 1)
    return name.replace("\0", ", ")


def _summaries(document: Document, place: tuple[str | int, ...], state: _State) -> dict[str, float | None]:
    values = {}
    for key in _keys(state.summaries):
        summary = document.parse(_Summary, *place, "summaries", key)
        tag = _OLD_NAMES.get(key, summary.tag)
        if tag in (*_TIMERS, _BYTES, _ITEMS):
            named = summary.value or next((item for item in summary.data or () if item.name == "value"), _Named())
            try:
                values[tag] = None if named.value is None else float(named.value)
            except (TypeError, ValueError, OverflowError) as error:
                raise document.error([*place, "summaries", key], "its value is not a number. Correct it.") from error
    return values


def _results(base: Result, values: dict[str, float | None]) -> list[Result]:
    tag = next((tag for tag in _TIMERS if tag in values), _COLD)
    base = replace(base, timer=_TIMERS[tag], mode="host" if tag == _CPU_ONLY else "device")
    row = measurements.timed(base, values.get(tag))
    rows = measurements.with_rates(row, gbytes=measurements.divided(values.get(_BYTES), 1e9))
    rows += measurements.rate(row, THROUGHPUT.name, values.get(_ITEMS), "items/s")
    if tag == _COLD and _BATCH in values:
        rows.append(measurements.timed(replace(base, metric=BATCH_TIME), values[_BATCH]))
    return rows


READER = Reader(title="nvbench's JSON", precedence=50, read_json=read)
