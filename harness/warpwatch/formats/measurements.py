"""Builds the store's rows for a case that another tool measured."""

import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from warpwatch.formats.model import ColumnReading, Imported
from warpwatch.metrics import BANDWIDTH, THROUGHPUT
from warpwatch.records import Commit, Result, Status, conditions_of, series_of

# For a GPU tool's results, which say at most the architecture, never the toolchain.
IMPORTED_CELL = "imported"
ON_HOST = {"cell": "host", "mode": "host"}

_WRONG = re.compile(
    r"incorrect|mismatch|wrong (result|output|answer|value)|not match"
    r"|(verif|validat)\w*.{0,30}(fail|error)|(fail\w*|error|not)( \w+)? (verif|validat)",
    re.IGNORECASE,
)
# These use the same words for something other than an answer: a file's name, or a fault in setting up.
_NOT_OF_AN_ANSWER = re.compile(
    r"\S*[/\\]\S*|\w+\.[a-z]\w{0,4}\b|(shape|size|d?type|version|dimension|rank|arch\w*|driver|abi|device)s? "
    r"(mismatch|(do|does|did) not match)|incorrect (argument|parameter|usage|number|config|path|option)",
    re.IGNORECASE,
)


def time_row(source: str, **fields: Any) -> Result:
    """Start a row for a time that the tool `source` took on a GPU, unless `fields` say otherwise."""
    row = Result(commit="", cell=IMPORTED_CELL, mode="device", benchmark="", metric="time", unit="s", source=source)
    return replace(row, **{"timer": source, **fields})


def gpu_cell(arch: str) -> str:
    return f"{IMPORTED_CELL}/{arch}" if arch else IMPORTED_CELL


def case_of(parameters: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters)


def sorted_case(parameters: Iterable[tuple[str, str]]) -> str:
    """Name a case with its sizes first and the rest by name, so that the order of columns does not matter."""
    sizes = {"m": 0, "n": 1, "k": 2}
    return case_of(sorted(parameters, key=lambda pair: (sizes.get(pair[0].lower(), 3), pair[0].lower())))


def failure_status(message: str) -> Status:
    return "wrong" if _WRONG.search(_NOT_OF_AN_ANSWER.sub(" ", message[:1000])) else "crashed"


def timed(row: Result, seconds: float | None, samples: Sequence[float] = ()) -> Result:
    """Give a row its time, or mark it skipped. Tools print zero, less or NaN for what they did not time."""
    if seconds is None or not 0 <= seconds < math.inf or (seconds == 0 and row.mode == "device"):
        return replace(row, status="skipped", reason="not timed" if seconds is None else f"not timed ({seconds:g})")
    return replace(row, value=seconds, samples=tuple(samples))


def with_rates(row: Result, *, tflops: float | None = None, gbytes: float | None = None) -> list[Result]:
    throughput = rate(row, THROUGHPUT.name, tflops, THROUGHPUT.unit)
    return [row, *throughput, *rate(row, BANDWIDTH.name, gbytes, BANDWIDTH.unit)]


def rate(row: Result, metric: str, value: float | None, unit: str) -> list[Result]:
    if row.status != "ok" or value is None or not 0 < value < math.inf:
        return []
    return [replace(row, metric=metric, value=value, unit=unit, higher_is_better=True, samples=(), derived=True)]


def divided(value: float | None, divisor: float) -> float | None:
    return None if value is None else value / divisor


def with_samples(rows: Iterable[Result]) -> list[Result]:
    """Join the repeated measurements of each case and metric into one result, whose value is their median."""
    groups: dict[tuple[Any, ...], list[Result]] = {}
    for row in rows:
        groups.setdefault((row.commit, row.run, row.status, series_of(row), conditions_of(row)), []).append(row)
    joined = []
    for first, *others in groups.values():
        values = tuple(row.value for row in (first, *others) if row.value is not None)
        joined.append(replace(first, value=median(values), samples=values) if len(values) > 1 else first)
    return joined


def as_one_run(
    format_: str,
    rows: Sequence[Result],
    *notes: str,
    commits: Sequence[Commit] = (),
    columns: Iterable[ColumnReading] = (),
) -> Imported:
    """Name the run after its first measurement, which stays the same when the log is saved again or grows."""
    first = next((row for row in rows if row.value is not None), None)
    mark = f"{first.benchmark!a} {first.value:.9g}" if first else ""
    run = "import-" + hashlib.sha256(mark.encode()).hexdigest()[:12]
    named = tuple(replace(row, run=run) for row in rows)
    said = tuple(filter(None, notes))
    return Imported(format=format_, rows=named, commits=tuple(commits), notes=said, columns=tuple(columns))
