"""Reads the CSV of `triton.testing.perf_report`, which has the parameters' columns and then one for each provider."""

import math
from dataclasses import replace
from itertools import takewhile

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Table
from warpwatch.formats.parsing.numbers import Numbers, is_blank, is_number
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.formats.parsing.units import Unit, given_unit, split_heading, unit_missing

FORMAT = "triton"


def read(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.find_header(source, _is_header)
    if found is None:
        return None
    table = delimited.read_table(source, *found)
    headings = table.header.cells
    delimited.refuse_repeated(source, table.header, headings)
    numbers = Numbers(source, table.delimiter, (cell for row in table.rows for cell in row.cells))
    columns = [index for index, heading in enumerate(headings) if heading and not heading.startswith("Unnamed: ")]
    columns = [index for index in columns if not delimited.is_remark(headings[index])]
    if len(columns) < 2:
        return None
    axes = _parameter_columns(table, columns, numbers)
    measured = _without_spreads(table, [index for index in columns if index not in axes])
    providers = {index: _provider(source, table, index, options) for index in measured}
    rows = []
    for row in table.rows:
        parameters = [(headings[i], numbers.parameter(row.cells[i], row.line, headings[i])) for i in axes]
        for index, (name, unit) in providers.items():
            about = {"metric": unit.metric, "unit": unit.name, "higher_is_better": unit.higher_is_better}
            case = f"{measurements.sorted_case(parameters)}, provider={name}"
            base = measurements.time_row(FORMAT, benchmark=source.path.stem, case=case, **about)
            value = numbers.read(row.cells[index], row.line, headings[index])
            # A benchmark that cannot run a size returns NaN, infinity or zero.
            if value is None or not 0 < value < math.inf:
                rows.append(replace(base, status="skipped", reason=f"no measurement ({row.cells[index] or 'blank'})"))
            else:
                rows.append(replace(base, value=value / unit.divisor))
    names = ", ".join(headings[index] for index in axes)
    note = f"Read as Triton's: the parameters are {names}; the providers {', '.join(n for n, _ in providers.values())}."
    return measurements.as_one_run(FORMAT, rows, note)


def _is_header(cells: list[str], following: list[str]) -> bool:
    names_only = not any(map(is_number, cells[:2])) and sum(map(bool, cells)) > 1
    return names_only and any(map(is_number, following[1:])) and len(following) <= len(cells)


def _bracketed(heading: str) -> tuple[str, Unit | None]:
    label, unit = split_heading(heading)
    return (label or heading, unit) if unit and (heading.endswith((")", "]")) or len(heading) > 2) else (heading, None)


def _parameter_columns(table: Table, columns: list[int], numbers: Numbers) -> list[int]:
    """Find the parameters, which are not marked. They come first, have no unit, and mostly hold words or integers."""
    headings = table.header.cells

    def is_likely(index: int) -> bool:
        cells = [(row.cells[index], row.line) for row in table.rows if not is_blank(row.cells[index])]
        values = [numbers.read(cell, line, headings[index]) or 0.0 for cell, line in cells if is_number(cell)]
        whole = len(values) == len(table.rows) and all(value.is_integer() for value in values)
        return whole or 2 * len(values) < len(cells)

    with_unit = [index for index in columns[1:] if _bracketed(headings[index])[1]]
    if columns[-1] in with_unit and headings[columns[-1]].endswith(")"):
        return [index for index in columns if index < with_unit[0]]
    likely = [index for index in columns if index not in with_unit and is_likely(index)]
    if likely and columns[0] not in likely and columns[-1] in likely:
        return likely  # someone has moved them
    return [columns[0], *takewhile(likely.__contains__, columns[1:-1])]


def _without_spreads(table: Table, columns: list[int]) -> list[int]:
    names = {index: _bracketed(table.header.cells[index])[0].casefold() for index in columns}
    spreads = {f"{name}-{end}" for name in names.values() for end in ("min", "max")}
    if len(columns) == 3:
        spreads.add("diff")
    return [index for index, name in names.items() if name not in spreads]


def _provider(source: Source, table: Table, index: int, options: ImportOptions) -> tuple[str, Unit]:
    heading = table.header.cells[index]
    name, unit = _bracketed(heading)
    if unit is None and not options.unit:
        raise source.error(table.header.line, unit_missing(f"the column {excerpt(heading)}"))
    return name, unit or given_unit(options.unit)


# Any table of numbers looks like Triton's, so this reader is asked last.
READER = Reader(title="Triton's CSV", precedence=100, read_text=read)
