"""Reads a `series,position,value` table, with Arrow if it is clean and cell by cell if a spreadsheet saved it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from warpwatch.errors import UsageError
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.dates import read_dates
from warpwatch.formats.parsing.numbers import Numbers, is_blank, is_number
from warpwatch.formats.parsing.source import Source, excerpt, read_source
from warpwatch.formats.parsing.units import split_heading

COLUMNS = ("series", "position", "value")
MACHINE = "machine"  # a column that a table may lack
Position = int | float | str


@dataclass(frozen=True)
class Points:
    """The table's columns as arrays. A missing value is NaN."""

    names: list[str]
    series: NDArray[np.integer]  # an index into `names`
    order: NDArray[np.number]  # of the positions
    positions: Sequence[Position] | NDArray[np.int64]  # as the file has them
    values: NDArray[np.float64]
    machines: list[str]  # of each of `names`, by its first row; empty where the table does not say


def read_points(path: Path) -> Points:
    source = read_source(path)
    return _read_clean(source) or _read_saved(source)


def _read_clean(source: Source) -> Points | None:
    """Read a clean table quickly. Return None at any doubt, so that every error comes from the slower reader."""
    headings = source.text[:100].splitlines()[0].replace('"', "").split(",")
    if sorted(headings) not in (sorted(COLUMNS), sorted([*COLUMNS, MACHINE])):
        return None
    text = pa.dictionary(pa.int32(), pa.string())
    types = {"series": text, MACHINE: text, "position": pa.int64(), "value": pa.float64()}
    try:
        table = csv.read_csv(
            pa.BufferReader(source.text.encode()),
            read_options=csv.ReadOptions(use_threads=False),
            convert_options=csv.ConvertOptions(column_types=types, null_values=["", "NA", "N/A", "null"]),
        )
    except pa.ArrowInvalid:
        return None
    if not table.num_rows or table["position"].null_count:
        return None
    series = table["series"].unify_dictionaries().combine_chunks()
    names = series.dictionary.to_pylist()
    if any(not name or name != name.strip() or "\n" in name for name in names):
        return None
    positions = table["position"].to_numpy()
    numbers, machines = series.indices.to_numpy(), [""] * len(names)
    if MACHINE in headings:
        firsts = np.unique(numbers, return_index=True)[1]
        machines = [machine.strip() for machine in table[MACHINE].take(firsts).to_pylist()]
    return Points(names, numbers, positions, positions, table["value"].to_numpy(), machines)


def _keys(headings: list[str]) -> list[str]:
    return [delimited.key_of(split_heading(heading)[0]) for heading in headings]


def _read_saved(source: Source) -> Points:
    found = delimited.find_header(source, lambda cells, _: set(COLUMNS) <= set(_keys(cells)))
    if found is None:
        first = next(line for line in source.lines if line.strip())
        raise UsageError(
            f"{source.path} has no header with the columns series, position and value; it begins {excerpt(first)}. "
            "Name the columns so. For other tools' files, use `warpwatch import` and `warpwatch regressions`."
        )
    delimiter, header = found
    keys = _keys(header.cells)
    delimited.refuse_repeated(source, header, [key for key in keys if key in COLUMNS])
    name_at, position_at, value_at = map(keys.index, COLUMNS)
    rows = delimited.read_table(source, delimiter, header, least=max(name_at, position_at, value_at) + 1).rows
    if not rows:
        raise source.error(header.line, "the table has no rows under its header. Check that it is the right file.")
    for row in rows:
        if not row.cells[name_at] or is_blank(row.cells[position_at]):
            blank = "position" if row.cells[name_at] else "series"
            raise source.error(row.line, f"the {blank} is blank. Fill it in, or remove the row.")

    numbers = Numbers(source, delimiter, {row.cells[at] for row in rows for at in (position_at, value_at)})
    values = [numbers.read(row.cells[value_at], row.line, "value") for row in rows]
    cells = {row.line: row.cells[position_at] for row in rows}
    positions: list[Position]
    if is_number(rows[0].cells[position_at]):
        positions = [_position(source, numbers, cell, line) for line, cell in cells.items()]
        order = np.unique(np.array(positions, dtype=object), return_inverse=True)[1].astype(np.float64)
    else:
        if not any(map(str.isdigit, rows[0].cells[position_at])):
            raise source.error(rows[0].line, f"the position {excerpt(cells[rows[0].line])} is no number or date.")
        positions = list(cells.values())
        order = np.array([date.timestamp() for date in read_dates(source, cells).values()])
    names: dict[str, int] = {}
    series = np.array([names.setdefault(row.cells[name_at], len(names)) for row in rows])
    machines = dict.fromkeys(names, "")
    if MACHINE in keys:
        machine_at = keys.index(MACHINE)
        machines |= {row.cells[name_at]: "".join(row.cells[machine_at : machine_at + 1]) for row in reversed(rows)}
    return Points(list(names), series, order, positions, np.array(values, dtype=np.float64), list(machines.values()))


def _position(source: Source, numbers: Numbers, cell: str, line: int) -> int | float:
    if cell.isascii() and cell.isdigit() and len(cell) < 30:
        return int(cell)
    number = numbers.read(cell, line, "position")
    if number is None or not math.isfinite(number):
        raise source.error(line, f"the position {excerpt(cell)} is not a finite number. Correct it.")
    return int(number) if number.is_integer() else number
