"""Reads the JSON of pytest-benchmark's --benchmark-json or --benchmark-autosave, whose times are in seconds."""

import math
import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing.dates import stated_time
from warpwatch.formats.parsing.document import Document, Items
from warpwatch.records import Commit

FORMAT = "pytest-benchmark"
MAX_SAMPLES = 1000


class _Stats(BaseModel):
    median: float
    data: list[Any] = []


class _Benchmark(BaseModel):
    name: str
    fullname: str = ""
    stats: _Stats


class _CommitInfo(BaseModel):
    id: str | None = None
    time: str | None = None
    dirty: bool | None = False


class _Machine(BaseModel):
    node: str = ""
    cpu: dict[str, Any] | None = None


class _File(BaseModel):
    machine_info: _Machine = _Machine()
    commit_info: _CommitInfo = _CommitInfo()
    benchmarks: Items[_Benchmark]
    datetime: str | None = None


def read(document: Document, options: ImportOptions) -> Imported | None:
    if not (document.has("benchmarks") and (document.has("machine_info") or document.has("benchmarks", 0, "stats"))):
        return None
    file = document.parse(_File)
    info, cpu = file.commit_info, file.machine_info.cpu or {}
    # Outside a repository the id is a word, such as "unversioned".
    stated = info.id if info.id and re.fullmatch(r"[0-9a-f]{7,64}", info.id) else ""
    base = measurements.time_row(
        FORMAT,
        commit=options.commit or stated,
        **measurements.ON_HOST,
        device=str(cpu.get("brand_raw") or cpu.get("brand") or ""),
        dirty=bool(info.dirty) and not options.commit,
        host=file.machine_info.node,
        recorded=stated_time(file.datetime) or datetime.now(UTC),
    )
    rows = []
    for benchmark in file.benchmarks:
        data = benchmark.stats.data
        # People cut the samples short to keep a file small, and what is left is no fair sample.
        whole = all(isinstance(sample, float) for sample in data)
        samples = data[:: math.ceil(len(data) / MAX_SAMPLES)] if data and whole else []
        row = replace(base, benchmark=benchmark.fullname or benchmark.name)
        rows.append(measurements.timed(row, benchmark.stats.median, samples))
    date = stated_time(info.time)
    commits = (Commit(commit=stated, date=date),) if date and stated and stated == base.commit else ()
    dirty = "Measured on uncommitted changes, so no part of a history. Give --commit to count it as one commit's."
    return measurements.as_one_run(FORMAT, rows, dirty if base.dirty else "", commits=commits)


READER = Reader(title="pytest-benchmark's JSON", precedence=40, read_json=read)
