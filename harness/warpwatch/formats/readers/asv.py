"""Reads asv's result files, formats 1 and 2, under the names that `warpwatch run` gives the same benchmarks."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from warpwatch.errors import UsageError
from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing.document import Document, Items, read_document, validated
from warpwatch.formats.parsing.source import excerpt, read_source
from warpwatch.metrics import OF_ASV_TYPE, TIME, VALUE, is_rate
from warpwatch.records import Commit, Kind, Mode, Result
from warpwatch.store.columns import EPOCH
from warpwatch.store.upgrade import missing_fields
from warpwatch.suite.case import without_quotes
from warpwatch.worker.protocol import HOST_CLOCK

FORMAT = "asv"
REIMPORTED = "warpwatch-asv"  # the source of rows that `export --format asv` wrote
MAX_CASES = 100_000

_Milliseconds = Annotated[float, Field(ge=0, lt=2.5e14)]
_PREFIXES = {"time": "time", "peakmem": "peakmemory", "mem": "memory"}


class _TypedFields(BaseModel):
    kind: Kind | None = None
    derived: bool | None = None
    rival: str | None = None


class _ExportedSeries(BaseModel):
    typed: _TypedFields = _TypedFields()
    benchmark: str
    metric: str
    unit: str
    inverted: bool
    whole_case: bool


class _ExportedCell(BaseModel):
    cell: str
    mode: Mode
    device: str
    timer: str
    untimed: list[str] = []
    modes: dict[str, Mode] = {}
    versions: dict[str, str] = {}


class _Benchmark(BaseModel):
    param_names: list[str] = []
    type: str = ""
    unit: str = "unit"
    warpwatch: _ExportedSeries | None = None


class _Entry(BaseModel):
    result: Items[float | None] | None = None
    params: Items[Items[str]] | None = None
    version: str | int | float | None = None
    started_at: _Milliseconds | None = None
    samples: Items[Items[float] | None] | None = None


class _File(BaseModel):
    version: int = 1
    commit_hash: str
    date: _Milliseconds
    env_name: str = ""
    python: str = ""
    params: dict[str, Any] = {}
    result_columns: list[str] = []
    results: dict[str, Any]
    started_at: dict[str, Any] = {}
    benchmark_version: dict[str, Any] = {}
    warpwatch: _ExportedCell | None = None


def read(document: Document, options: ImportOptions) -> Imported | None:
    if not (document.has("commit_hash") and document.has("results")):
        return None
    file = document.parse(_File)
    if file.version > 2:
        raise document.error(["version"], f"asv's format {file.version} is later than 2. Upgrade Warpwatch.")
    folder = document.source.path.absolute().parent
    listing = folder.parent / "benchmarks.json"
    benchmarks = _benchmarks(listing, listing.stat().st_mtime_ns) if listing.is_file() else {}
    machine = str(file.params.get("machine") or folder.name)
    run, device = f"{machine}/{file.env_name or 'py' + file.python}", str(file.params.get("cpu") or "")
    about = {"commit": file.commit_hash, "device": device, "host": machine, "run": run, "recorded": _moment(file.date)}
    base = measurements.time_row(FORMAT, **measurements.ON_HOST, **about, timer="")
    rows = [row for name in file.results for row in _results(document, file, name, benchmarks.get(name), base)]
    unlisted = any(row.benchmark not in benchmarks and row.case and row.source == FORMAT for row in rows)
    note = f"Some benchmarks are not in {listing}, so their parameters are named param1, param2 and so on."
    commits = (Commit(commit=file.commit_hash, date=base.recorded),)
    return Imported(format=FORMAT, rows=tuple(rows), commits=commits, notes=(note,) if unlisted else ())


@lru_cache(maxsize=4)
def _benchmarks(path: Path, modified: int) -> dict[str, _Benchmark]:
    document = read_document(read_source(path))
    if document is None or not isinstance(document.data, dict):
        raise UsageError(f"{path} is not asv's list of benchmarks. Restore it with `asv run --bench just-discover`.")
    return {name: document.parse(_Benchmark, name) for name in document.data if name != "version"}


def _entry(document: Document, file: _File, name: str) -> _Entry:
    stored = file.results[name]
    if file.version == 2:
        if not isinstance(stored, list) or "result" not in file.result_columns:
            raise document.error(["results", name], "not a list in the order of result_columns. Correct or remove it.")
        fields = dict(zip(file.result_columns, stored, strict=False))
    else:
        fields = dict(stored) if isinstance(stored, dict) else {"result": stored}
        fields |= {"version": file.benchmark_version.get(name), "started_at": file.started_at.get(name)}
        if fields.get("result") is not None and not isinstance(fields["result"], list):
            fields["result"] = [fields["result"]]
        samples = fields.get("samples")
        if isinstance(samples, list) and any(isinstance(sample, int | float) for sample in samples):
            fields["samples"] = [samples]
    try:
        return validated(_Entry, fields)
    except ValidationError as error:
        fault = error.errors()[0]
        problem = f"{fault['loc'][0]}: {fault['msg']}, not {excerpt(fault['input'])}. Correct or remove it."
        raise document.error(["results", name], problem) from error


def _results(document: Document, file: _File, name: str, listed: _Benchmark | None, base: Result) -> Iterator[Result]:
    entry, benchmark = _entry(document, file, name), listed or _Benchmark()
    grid = entry.params or []
    count = math.prod(map(len, grid))
    if count > MAX_CASES:
        raise document.error(["results", name], f"more cases than the limit of {MAX_CASES:,}. Remove the benchmark.")
    values = entry.result or [None]
    if len(values) == 1 and (values[0] is None or math.isnan(values[0])):
        values = values * count  # the whole benchmark failed, or was skipped
    if len(values) != count:
        raise document.error(["results", name], f"{len(values)} values for {count} cases. Correct or remove it.")
    base = replace(
        _named(base, name, benchmark),
        benchmark_version="" if entry.version is None else str(entry.version),
        recorded=base.recorded if entry.started_at is None else _moment(entry.started_at),
    )
    exported = benchmark.warpwatch if file.warpwatch else None
    if exported and file.warpwatch:
        names = exported.model_dump(include={"benchmark", "metric", "unit"}) | file.warpwatch.model_dump()
        if name in names.pop("untimed"):
            names["timer"] = ""
        names["mode"] = names.pop("modes").get(name, names["mode"])
        names["benchmark_version"] = names.pop("versions").get(name, base.benchmark_version)
        base = replace(base, source=REIMPORTED, higher_is_better=exported.inverted, **names)
        base = replace(base, **missing_fields(base) | exported.typed.model_dump(exclude_none=True))
    # The list is today's, so its names may not fit an older result.
    axes = benchmark.param_names if len(benchmark.param_names) == len(grid) else []
    axes = axes or [f"param{number}" for number in range(1, len(grid) + 1)]
    samples = itertools.chain(entry.samples or (), itertools.repeat(None))
    for point, value, raw in zip(itertools.product(*map(without_quotes, grid)), values, samples, strict=False):
        whole = exported and exported.whole_case and point
        row = replace(base, case=point[0] if whole else measurements.case_of(zip(axes, point, strict=True)))
        if value is None:
            yield replace(row, status="crashed", reason="failed under asv, which keeps no reason")
        elif math.isnan(value):
            if not exported:  # there it only fills a hole in the grid
                yield replace(row, status="skipped", reason="skipped under asv")
        elif exported and exported.inverted:
            yield replace(row, value=_inverse(value), samples=tuple(map(_inverse, raw or ())))
        else:
            yield replace(row, value=value, samples=tuple(raw or ()))


def _named(base: Result, name: str, benchmark: _Benchmark) -> Result:
    function = name.rpartition(".")[2].casefold()
    by_prefix = next((kind for prefix, kind in _PREFIXES.items() if function.startswith(prefix)), "track")
    kind = by_prefix if function.startswith("track") else benchmark.type or by_prefix
    if metric := OF_ASV_TYPE.get(kind):
        timer = HOST_CLOCK if metric is TIME else ""
        return replace(base, benchmark=name, metric=metric.name, unit=metric.unit, timer=timer)
    unit = "s" if benchmark.unit == "seconds" else benchmark.unit
    return replace(base, benchmark=name, metric=VALUE.name, unit=unit, higher_is_better=is_rate(unit))


def _inverse(value: float) -> float:
    return 1 / value if value else math.inf


def _moment(milliseconds: float) -> datetime:
    return EPOCH + timedelta(milliseconds=milliseconds)


READER = Reader(title="asv results", precedence=10, read_json=read)
