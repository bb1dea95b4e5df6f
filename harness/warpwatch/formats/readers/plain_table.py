"""Reads a table that a person or a script laid out, by the roles that its columns seem to have."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from warpwatch.formats.columns import headings
from warpwatch.formats.columns.guessing import guess_columns
from warpwatch.formats.columns.lines import Lines, numbers_in
from warpwatch.formats.model import MEASURED, Column, Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row, Table, key_of
from warpwatch.formats.parsing.numbers import is_number
from warpwatch.formats.parsing.source import Source, UnknownFormatError
from warpwatch.formats.parsing.units import is_size
from warpwatch.formats.readers import triton
from warpwatch.records import Commit, Mode, Result, series_of

FORMAT = "table"


def read(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.find_header(source, _names_a_value) or delimited.find_header(source, delimited.heads_numbers)
    if found is None:
        return None
    delimiter, header = found
    least = max((i for i, heading in enumerate(header.cells, 1) if _is_value(heading)), default=None)
    table = delimited.read_table(source, delimiter, header, least=least)
    _refuse_headless(source, table)
    columns = guess_columns(table, options)
    if _is_for_triton(table, columns):
        return None
    used = [key_of(column.heading) for column in columns if column.role != "ignore"]
    delimited.refuse_repeated(source, header, used)
    if not any(column.role in MEASURED for column in columns):
        problem = "no column is known to hold a measurement. Name one and its unit, as in --column HEADING=ms."
        raise UnknownFormatError(str(source.error(header.line, problem)))
    lines = Lines(source, columns, numbers_in(source, delimiter, table.rows, columns), options)
    dates = lines.dated(table.rows)
    rows = []
    commits: dict[str, Commit] = {}
    for row in table.rows:
        case = lines.case(row, _base(source, lines, row, options, **dates.get(row.line, {})))
        if case.commit and row.line in dates:
            commits.setdefault(case.commit, Commit(commit=case.commit, date=case.recorded))
        rows += lines.of_table(row, case)
    return Imported(
        format=FORMAT,
        rows=tuple(rows),
        commits=tuple(commits.values()),
        notes=_repeats(source, rows),
        columns=lines.readings(),
    )


def _names_a_value(cells: list[str], _: list[str]) -> bool:
    return bool(headings.NAMES & set(map(key_of, cells))) and any(map(_is_value, cells))


def _is_value(heading: str) -> bool:
    label, unit = headings.label_and_unit(heading)
    return key_of(label) in headings.VALUES or (unit is not None and not headings.is_spread(label))


def _refuse_headless(source: Source, table: Table) -> None:
    numeric = [list(map(is_number, row.cells)) for row in (table.header, *table.rows[:1])]
    if numeric[0] == numeric[-1] and any(numeric[0]):
        raise source.error(table.header.line, "the table starts with values. Put a line of headings above them.")


def _is_for_triton(table: Table, columns: Sequence[Column]) -> bool:
    """Triton's reader takes a table of only parameters and numbers, if it has Triton's marks or names no value."""
    roles = {column.role for column in columns}
    is_flagged = any(column.is_flagged and column.role in ("benchmark", "value") for column in columns)
    if is_flagged or roles - {*MEASURED, "parameter", "ignore", "benchmark"}:
        return False
    measured = (column for column in columns if column.role in MEASURED)
    names_a_value = any(map(_is_known_value, measured))
    return not names_a_value or ("benchmark" not in roles and triton.has_its_marks(table))


def _is_known_value(column: Column) -> bool:
    if _is_value(column.heading) or column.is_flagged:
        return _is_value(column.heading)
    return not is_size(column.unit) if column.unit else not column.otherwise


def _base(source: Source, lines: Lines, row: Row, options: ImportOptions, **dated: Any) -> Result:
    # A commit may be blank only if --commit is given or the table has an export's columns.
    if lines.has("commit") and not (lines.cell(row, "commit") or options.commit or lines.has("mode")):
        raise source.error(row.line, "the commit is blank. Fill it in, or remove the row.")
    cell = lines.cell(row, "cell") or "host"
    mode: Mode = "host" if cell == "host" else "emulated" if cell.startswith(("emu/", "ptx/")) else "device"
    benchmark = "" if lines.has("commit") else source.path.stem
    return Result(commit="", cell=cell, mode=mode, benchmark=benchmark, metric="", source=FORMAT, **dated)


def _repeats(source: Source, rows: Sequence[Result]) -> tuple[str, ...]:
    counts = Counter((row.commit, row.run, row.device, row.unit, series_of(row)) for row in rows)
    repeats = len(rows) - len(counts)
    note = (
        f"{source.path}: {repeats:,} of {len(rows):,} results repeat a case, and count as further measurements of it. "
        "If a column tells them apart, give --column HEADING=parameter."
    )
    return (note,) if repeats else ()


READER = Reader(title="a table with headings", precedence=90, read_text=read)
