"""Reads nvbench's --csv under the names that its JSON gives. Nothing in the header marks a column as an axis."""

import re
from collections.abc import Sequence
from dataclasses import replace

from warpwatch.formats import measurements
from warpwatch.formats.columns import statuses
from warpwatch.formats.columns.cells import Cells
from warpwatch.formats.columns.flags import with_flags
from warpwatch.formats.columns.guessing import guess_column
from warpwatch.formats.columns.lines import Lines, numbers_in
from warpwatch.formats.columns.rates import bandwidth_column
from warpwatch.formats.model import MEASURED, Column, Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row, Table, key_of
from warpwatch.formats.parsing.source import Source
from warpwatch.formats.parsing.units import known_unit
from warpwatch.formats.readers.nvbench import BATCH_TIME, BATCH_TIMER, CPU_TIMER, FORMAT
from warpwatch.metrics import THROUGHPUT
from warpwatch.records import Result

_COLD, _BATCH, _CPU = "gpu_time_(sec)", "batch_gpu_(sec)", "cpu_time_(sec)"
_TIMERS = {_COLD: FORMAT, _BATCH: BATCH_TIMER, _CPU: CPU_TIMER}
_SUMMARY = re.compile(r"samples|noise|bwutil|bwpeak|rel_iqr|clock_(rate|scaling)|.*_\((sec|bytes|(bytes|elem)/sec)\)")
_POWER = "_(pow2)"


def read(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.header_in_log(source, re.compile("device[ _]name", re.IGNORECASE), _is_header)
    if found is None:
        return None
    table = delimited.read_table(source, *found)
    keys = list(map(key_of, table.header.cells))
    columns = with_flags(_columns(table, keys), options)
    numbers = numbers_in(source, table.delimiter, table.rows, columns)
    lines = Lines(source, columns, numbers, options)
    # A state with no cold GPU time has its time in another column.
    others = {
        index: Lines(source, _timed_by(columns, index), numbers, options)
        for key in (_BATCH, _CPU)
        for index, column in enumerate(columns)
        if keys[index] == key and not column.is_flagged and not any(c.role == "value" and c.is_flagged for c in columns)
    }
    rows: list[Result] = []
    used: dict[int, Lines] = {}
    for row in table.rows:
        base, reader = measurements.time_row(FORMAT), lines
        index = next((index for index in others if row.cells[index]), None)
        if index is not None and not lines.cell(row, "value"):
            base = replace(base, timer=_TIMERS[keys[index]], mode="host" if keys[index] == _CPU else "device")
            reader = used[index] = others[index]
        rows += reader.of_tool(row, lines.case(_without_plain_powers(row, keys), base, in_order=True))
    readings = list(lines.readings())
    for index, reader in used.items():
        readings[index] = replace(reader.readings()[index], why="where there is no cold GPU time")
    return measurements.as_one_run(FORMAT, rows, columns=readings)


def _is_header(keys: list[str]) -> bool:
    return {"device", "device_name"} <= set(keys) and bool(
        {"benchmark", "skipped"} <= set(keys) or _TIMERS.keys() & set(keys)
    )


def _columns(table: Table, keys: Sequence[str]) -> list[Column]:
    name = keys.index("benchmark") if "benchmark" in keys else 0
    columns = []
    for index, (heading, key) in enumerate(zip(table.header.cells, keys, strict=True)):
        if index == name:
            column = Column(heading, "benchmark")
        elif key in ("device_name", "skipped"):
            column = Column(heading, "status" if key == "skipped" else "device")
        elif key == _COLD:
            column = Column(heading, "value", unit=known_unit("s"))
        elif key == _BATCH:
            column = Column(heading, "metric", name=BATCH_TIME, unit=known_unit("s"))
        elif key == "globalmem_bw_(bytes/sec)":
            column = bandwidth_column(heading, "byte/s")
        elif key == "elem/s_(elem/sec)":
            column = Column(heading, "metric", name=THROUGHPUT.name, unit=known_unit("items/s"), derived=True)
        elif key == "device" or _SUMMARY.fullmatch(key) or delimited.is_remark(key) or not key:
            column = Column(heading, "ignore")
        elif key.endswith(_POWER):
            column = Column(heading, "parameter", name=heading[: -len(_POWER)])
        else:
            column = _axis_or_summary(table, keys, index)
        columns.append(column)
    return columns


def _axis_or_summary(table: Table, keys: Sequence[str], index: int) -> Column:
    """Tell the two apart by the order of the columns: a state adds its new axes, then Skipped, then its summaries."""
    heading, cells = table.header.cells[index], Cells(table, index)
    axis = Column(heading, "parameter", name=heading)
    if "skipped" not in keys:
        guess = guess_column(heading, cells)
        return replace(guess, name=heading) if guess.role in (*MEASURED, "parameter") else guess
    skipped = keys.index("skipped")
    filled = [row for row in table.rows if row.cells[index]]
    if index < skipped or keys[index] + _POWER in keys or any(key_of(row.cells[skipped]) == "yes" for row in filled):
        return axis
    if statuses.is_status(heading, cells.distinct) and not all(cell.isdigit() for cell in cells.distinct):
        return Column(heading, "status", otherwise="parameter")
    name = keys.index("benchmark") if "benchmark" in keys else 0
    if not cells.are_numbers and filled[0].cells[name] == table.rows[0].cells[name]:
        return replace(axis, otherwise="ignore")
    if not filled or filled[0].cells[name] == table.rows[0].cells[name]:
        return Column(heading, "ignore", why="a summary of the benchmark's own")
    if cells.have_fractions and not cells.are_round:
        return Column(heading, "ignore", why="it looks like a summary", otherwise="parameter")
    return axis if not cells.are_numbers else replace(axis, otherwise="ignore")


def _timed_by(columns: Sequence[Column], index: int) -> list[Column]:
    others = [Column(column.heading, "ignore") if column.role == "value" else column for column in columns]
    others[index] = Column(columns[index].heading, "value", unit=known_unit("s"))
    return others


def _without_plain_powers(row: Row, keys: Sequence[str]) -> Row:
    """Keep one of the two cells of an axis of powers of two: 2^20, as the JSON names it."""
    twins = {
        key.removesuffix(_POWER) for key, cell in zip(keys, row.cells, strict=True) if cell and key.endswith(_POWER)
    }
    return Row(row.line, ["" if key in twins else cell for key, cell in zip(keys, row.cells, strict=True)])


READER = Reader(title="nvbench's CSV", precedence=17, read_text=read)
