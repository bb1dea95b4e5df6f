"""Reads the history that github-action-benchmark keeps: its data.js, or the same as a JSON file."""

import math
import re
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, Field

from warpwatch.formats import measurements
from warpwatch.formats.columns.flags import with_flags
from warpwatch.formats.model import MEASURED, Column, Imported, ImportOptions, Reader
from warpwatch.formats.parsing.dates import stated_time
from warpwatch.formats.parsing.document import Document, Items, document_at
from warpwatch.formats.parsing.source import Source
from warpwatch.formats.parsing.units import Unit, known_unit
from warpwatch.records import Commit, Result
from warpwatch.store.columns import EPOCH

FORMAT = "github-action-benchmark"

_ASSIGNMENT = re.compile(r"^\s*+window\.BENCHMARK_DATA\s*+=\s*+", re.MULTILINE)
_DEFAULT_SUITE = "Benchmark"
_STATED = {"customBiggerIsBetter": True, "customSmallerIsBetter": False}
_BIGGER_IS_BETTER = ("benchmarkjs", "pytest")
# The action gives these of Google Benchmark's aggregates the unit of a time.
_NO_TIME = re.compile(r".*_(stddev|cv|BigO|RMS)")


class _Bench(BaseModel, coerce_numbers_to_str=True):
    name: str
    value: float | None = None
    unit: str | None = ""


class _Author(BaseModel):
    name: str | None = ""


class _Commit(BaseModel):
    id: str
    message: str | None = ""
    timestamp: str | None = None
    author: _Author | None = None


class _Entry(BaseModel):
    commit: _Commit
    date: Annotated[float, Field(ge=0, lt=2.5e14)]
    tool: str = ""
    benches: Items[_Bench]


class _File(BaseModel):
    entries: dict[str, Items[_Entry]]


def read_script(source: Source, options: ImportOptions) -> Imported | None:
    assignment = _ASSIGNMENT.search(source.text, 0, 10_000)
    return _history(document_at(source, assignment.end()), options) if assignment else None


def read_json(document: Document, options: ImportOptions) -> Imported | None:
    return _history(document, options) if document.has("entries") and document.has("lastUpdate") else None


def _history(document: Document, options: ImportOptions) -> Imported:
    entries = [(suite, entry) for suite, listed in document.parse(_File).entries.items() for entry in listed]
    kinds = list(dict.fromkeys((entry.tool, _unit_of(bench)) for _, entry in entries for bench in entry.benches))
    columns = dict(zip(kinds, with_flags([_column(*kind) for kind in kinds], options), strict=True))
    rows: list[Result] = []
    commits: dict[str, Commit] = {}
    spreads = 0
    for suite, entry in entries:
        recorded = EPOCH + timedelta(milliseconds=entry.date)
        case = "" if suite == _DEFAULT_SUITE else f"suite={suite}"
        about = {"commit": entry.commit.id, "case": case, "recorded": recorded, "run": recorded.isoformat()}
        base = measurements.time_row(FORMAT, **measurements.ON_HOST, **about, timer="")
        for bench in entry.benches:
            column = columns[entry.tool, _unit_of(bench)]
            if entry.tool == "googlecpp" and _NO_TIME.fullmatch(bench.name):
                spreads += 1
            elif column.role in MEASURED:
                rows.append(_result(base, bench, column))
        commit, author = entry.commit, entry.commit.author or _Author()
        details = {"author": author.name or "", "subject": (commit.message or "").partition("\n")[0].strip()}
        commits.setdefault(
            commit.id, Commit(commit=commit.id, date=stated_time(commit.timestamp) or recorded, **details)
        )
    return Imported(
        format=FORMAT,
        rows=tuple(measurements.with_samples(rows)),
        commits=tuple(commits.values()),
        notes=(f"Google Benchmark's spreads and fits are no times, and are left out: {spreads:,}.",) * bool(spreads),
        columns=tuple(dict.fromkeys(column.reading([_unit_in(column)]) for column in columns.values())),
    )


def _unit_of(bench: _Bench) -> str:
    # For Go, the rest of the line follows the first unit after a tab.
    return (bench.unit or "").partition("\t")[0].strip()


def _column(tool: str, text: str) -> Column:
    """Describe the values of one unit, which stand for a column. The action has one direction for each tool."""
    each = re.fullmatch(r"(\w+)/(op|iter)", text)
    time = known_unit(each[1]) if each else None
    known = time if time and time.name == "s" else known_unit(text)
    higher = _STATED.get(tool, known.higher_is_better if known else tool in _BIGGER_IS_BETTER)
    is_sure = known.higher_is_better == higher if known else tool in _STATED
    why = f"as {tool} says" if tool in _STATED or not known else ""
    otherwise = "" if is_sure else "lower" if higher else "higher"
    return Column(
        text or "(no unit)", "metric", unit=known or Unit(text), higher_is_better=higher, why=why, otherwise=otherwise
    )


def _unit_in(column: Column) -> Unit:
    unit = column.unit or Unit("")
    return unit if column.higher_is_better is None else replace(unit, higher_is_better=column.higher_is_better)


def _result(base: Result, bench: _Bench, column: Column) -> Result:
    unit = _unit_in(column)
    row = replace(
        base, benchmark=bench.name, metric=unit.metric, unit=unit.name, higher_is_better=unit.higher_is_better
    )
    if bench.value is None or not math.isfinite(bench.value):
        return replace(row, status="skipped", reason="no value")
    return replace(row, value=bench.value / unit.divisor)


READER = Reader(
    title="github-action-benchmark's data.js",
    precedence=12,
    read_json=read_json,
    read_text=read_script,
    suffixes=("data.js",),
)
