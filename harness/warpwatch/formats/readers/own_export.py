"""Reads Warpwatch's own JSON and CSV back into the rows that were exported."""

import math
from dataclasses import replace
from typing import Any

from pydantic import Json, ValidationError

from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.dates import read_dates
from warpwatch.formats.parsing.document import Document, Items, validated
from warpwatch.formats.parsing.numbers import Numbers
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.formats.writers.csv_ import TEXT_MARK
from warpwatch.records import Commit, Result
from warpwatch.store.columns import columns_of
from warpwatch.store.upgrade import missing_fields

FORMAT = "warpwatch"

_TELLING = {"commit", "cell", "mode", "benchmark", "metric", "value", "source", "recorded"}
_COLUMNS = columns_of(Result)
_SEED_RANGE = "a seed has at most 63 bits. Correct it."


def read_json(document: Document, options: ImportOptions) -> Imported | None:
    if not document.has("results") or not isinstance(document.data["results"], list):
        return None
    rows = []
    for index, entry in enumerate(document.data["results"]):
        if isinstance(entry, dict) and isinstance(entry.get("samples"), list):
            entry["samples"] = _with_nans(entry["samples"])
        row = document.parse(Result, "results", index)
        if not _seed_fits(row):
            raise document.error(["results", index, "seed"], _SEED_RANGE)
        # With no date of its own, a row must count as imported, or each import would make it anew.
        row = row if "recorded" in entry else replace(row, source="json")
        rows.append(replace(row, **missing_fields(row, entry)))
    commits = document.parse(Items[Commit], "commits") if "commits" in document.data else []
    return Imported(format=FORMAT, rows=tuple(rows), commits=tuple(commits))


def read_csv(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.find_header(source, lambda cells, _: set(map(delimited.key_of, cells)) >= _TELLING)
    if found is None:
        return None
    table = delimited.read_table(source, *found, exact=True)
    keys = [delimited.key_of(cell) for cell in table.header.cells]
    delimited.refuse_repeated(source, table.header, keys)
    numbers = Numbers(source, table.delimiter, (row.cells[keys.index("value")] for row in table.rows))
    dates = read_dates(source, {row.line: row.cells[keys.index("recorded")].strip() for row in table.rows})
    rows = []
    for row in table.rows:
        fields: dict[str, Any] = {}
        for key, cell in zip(keys, row.cells, strict=True):
            column = _COLUMNS.get(key)
            if column and column.kind is str:
                fields[key] = cell[1:] if cell.startswith(TEXT_MARK) else cell.strip()
            elif column and (cell := cell.strip()):
                is_float = column.kind is float and not column.repeated
                fields[key] = numbers.read(cell, row.line, key) if is_float else cell
        rows.append(_result(source, row.line, {**fields, "recorded": dates[row.line]}))
    return Imported(format=FORMAT, rows=tuple(rows))


def _result(source: Source, line: int, fields: dict[str, Any]) -> Result:
    try:
        if "samples" in fields:
            fields["samples"] = _with_nans(validated(Json[Items[float | None]], fields["samples"]))
        result = validated(Result, fields)
    except ValidationError as error:
        fault = error.errors()[0]
        name = next((step for step in fault["loc"] if isinstance(step, str)), "samples")
        raise source.error(line, f"{name}: {fault['msg']}, not {excerpt(fault['input'])}. Correct it.") from error
    if not _seed_fits(result):
        raise source.error(line, _SEED_RANGE)
    return replace(result, **missing_fields(result, fields))


def _with_nans(samples: list[Any]) -> list[Any]:
    return [math.nan if sample is None else sample for sample in samples]


def _seed_fits(row: Result) -> bool:
    return row.seed is None or -(2**63) <= row.seed < 2**63


READER = Reader(title="its own exports", precedence=20, read_json=read_json, read_text=read_csv)
