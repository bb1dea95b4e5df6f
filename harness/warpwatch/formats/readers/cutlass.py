"""Reads the CUTLASS profiler's CSV, from --output or from the end of its log."""

import re
from collections.abc import Sequence
from dataclasses import replace

from warpwatch.formats import measurements
from warpwatch.formats.columns.lines import Lines, LinesByHeader
from warpwatch.formats.columns.rates import bandwidth_column, gigaflops_column
from warpwatch.formats.model import Column, Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row
from warpwatch.formats.parsing.numbers import Numbers
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.formats.parsing.units import known_unit
from warpwatch.records import Result, Status

FORMAT = "cutlass"

_STATUSES: dict[str, Status] = {"passed": "ok", "not_verified": "ok", "incorrect": "wrong", "failed": "crashed"}
_STATUSES |= dict.fromkeys(("not_run", "not_supported", "invalid_problem"), "skipped")
_REQUIRED = ("operation", "disposition", "runtime")
_NOT_ARGUMENTS = re.compile(r"|problem|operation_?kind|m(in|ax)_cc|bytes|flops(/byte)?|runtime_\d+")


def read(source: Source, options: ImportOptions) -> Imported | None:
    header, delimiter = None, ","
    records: list[tuple[Row, Row]] = []
    for number, line in enumerate(source.lines, 1):
        if found := _header(source, number, line):
            header, delimiter = found
        elif header and not line.startswith("#"):
            cells = delimited.split_line(line, delimiter)
            # Anything else is the log of the next run.
            if sum(map(bool, cells)) > 1 and (cells[0].isdigit() or 2 * len(cells) > len(header.cells)):
                records.append((header, delimited.fitted(source, header, Row(number, cells))))
    if header is None:
        return None
    numbers = Numbers(source, delimiter, (cell for _, row in records for cell in row.cells))
    lines = LinesByHeader(source, numbers, options, _columns)
    rows = [result for names, row in records for result in _results(source, names, row, lines.under(names))]
    return measurements.as_one_run(FORMAT, rows, columns=lines.readings())


def _header(source: Source, number: int, line: str) -> tuple[Row, str] | None:
    if "disposition" not in line.lower():
        return None
    delimiter, cells = next(delimited.splits(line.lstrip("\ufeff")))
    keys = [delimited.key_of(cell) for cell in cells]
    if "operation" not in keys or "disposition" not in keys:
        return None
    if "runtime" not in keys:
        raise source.error(number, "the CUTLASS header has no Runtime column. Import the profiler's own CSV.")
    delimited.refuse_repeated(source, Row(number, cells), [key for key in keys if key in _REQUIRED])
    # In the profiler's spelling only operands start with a capital, and `c` is one unless there are filters.
    operands = ("activation", "filter", "output") if "filter" in keys else ("a", "b", "c", "d", "e")
    return Row(number, [key.capitalize() if key in operands else key for key in keys]), delimiter


def _columns(headings: Sequence[str]) -> list[Column]:
    columns = []
    for heading in headings:
        key = delimited.key_of(heading)
        own = {
            "operation": Column(heading, "benchmark"),
            "provider": Column(heading, "parameter", name=key, why="unless it is CUTLASS"),
            "disposition": Column(heading, "status", is_read_by_tool=True),
            "status": Column(heading, "status", is_read_by_tool=True),
            "runtime": Column(heading, "value", unit=known_unit("ms")),
            "gflops": gigaflops_column(heading),
            "gb/s": bandwidth_column(heading, "GiB/s"),
        }
        is_argument = not _NOT_ARGUMENTS.fullmatch(key) and not delimited.is_remark(key)
        columns.append(own.get(key) or Column(heading, "parameter" if is_argument else "ignore", name=heading))
    return columns


def _results(source: Source, header: Row, row: Row, lines: Lines) -> list[Result]:
    cells = dict(zip(map(delimited.key_of, header.cells), row.cells, strict=True))
    if cells.get("provider", "").upper() == "CUTLASS":
        row = Row(
            row.line,
            ["" if delimited.key_of(h) == "provider" else c for h, c in zip(header.cells, row.cells, strict=True)],
        )
    disposition = delimited.key_of(cells["disposition"])
    if disposition not in _STATUSES:
        known = ", ".join(_STATUSES)
        raise source.error(row.line, f"the disposition {excerpt(cells['disposition'])} is none of {known}. Correct it.")
    base = measurements.time_row(FORMAT, timer="cutlass-profiler")
    status, outcome = _STATUSES[disposition], cells.get("status") or "success"
    if status == "ok" and outcome.lower() != "success":
        status = "crashed"
    if status != "ok" and lines.has("status"):
        reason = disposition.replace("_", " ") + ("" if outcome.lower() == "success" else f": {outcome}")
        base = replace(base, status=status, reason=reason)
    return lines.of_tool(row, lines.case(row, base))


READER = Reader(title="CUTLASS's CSV", precedence=60, read_text=read)
