"""Reads the CSV of `triton.testing.perf_report`, which has the parameters' columns and then one for each provider."""

import math
import re
from dataclasses import replace
from itertools import compress, takewhile

from warpwatch.formats import measurements
from warpwatch.formats.columns.cells import Cells
from warpwatch.formats.columns.flags import with_flags
from warpwatch.formats.columns.headings import (
    ERROR,
    NAMES,
    RATE,
    SHARE,
    SIZE,
    TIME,
    VALUES,
    is_plain_time,
    is_setting,
    says,
)
from warpwatch.formats.columns.lines import Lines
from warpwatch.formats.model import MEASURED, Column, Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Table, key_of
from warpwatch.formats.parsing.numbers import Numbers, is_blank, is_number
from warpwatch.formats.parsing.source import Source, UnknownFormatError, excerpt
from warpwatch.formats.parsing.units import Unit, given_unit, split_heading, unit_missing

FORMAT = "triton"

_LIBRARIES = re.compile(
    r"triton|torch|cublas|rocblas|hipblas|cudnn|cuda|cutlass|flash|apex|liger|xformers", re.IGNORECASE
)
_UNMARKED = (
    "nothing shows that this table holds a benchmark's results. If it does, say which columns were measured, as in "
    "{}, or on which GPU, as in --cell imported."
)


def read(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.find_header(source, delimited.heads_numbers)
    if found is None:
        return None
    table = delimited.read_table(source, *found)
    delimited.refuse_repeated(source, table.header, table.header.cells)
    numbers = Numbers(source, table.delimiter, (cell for row in table.rows for cell in row.cells))
    named = [i for i, heading in enumerate(table.header.cells) if heading and not heading.startswith("Unnamed: ")]
    named = [index for index in named if not delimited.is_remark(table.header.cells[index])]
    if len(named) < 2:
        return None
    is_tritons = has_its_marks(table) or bool(_LIBRARIES.search(" ".join(table.header.cells)))
    columns = with_flags(_columns(table, named, numbers, is_sure=is_tritons), options)
    is_sweep = any(c.role == "parameter" and (says(c.heading, SIZE) or key_of(c.heading) in NAMES) for c in columns)
    on_gpu = is_tritons or is_sweep or bool(options.cell)
    if not on_gpu and not any(column.is_flagged for column in columns):
        flag = columns[named[-1]].flag(options.unit or "ms")
        raise UnknownFormatError(str(source.error(table.header.line, _UNMARKED.format(flag))))
    providers = {i: _unit(source, table, c, options) for i, c in enumerate(columns) if c.role in MEASURED}
    base = measurements.time_row(FORMAT, benchmark=source.path.stem, **({} if on_gpu else measurements.ON_HOST))
    lines, rows = Lines(source, columns, numbers, options), []
    for row in table.rows:
        case = lines.case(row, base)
        for index, unit in providers.items():
            name = ", ".join(filter(None, [case.case, f"provider={_bracketed(columns[index].heading)[0]}"]))
            result = replace(
                case, case=name, metric=unit.metric, unit=unit.name, higher_is_better=unit.higher_is_better
            )
            value = numbers.read(row.cells[index], row.line, columns[index].heading)
            # A benchmark that cannot run a size returns NaN, infinity or zero.
            if value is None or not 0 < value < math.inf:
                rows.append(replace(result, status="skipped", reason=f"no measurement ({row.cells[index] or 'blank'})"))
            else:
                rows.append(replace(result, value=value / unit.divisor))
    readings = [
        replace(column, role="value", name="").reading([providers[index]]) if index in providers else column.reading()
        for index, column in enumerate(columns)
    ]
    return measurements.as_one_run(FORMAT, rows, columns=readings)


def has_its_marks(table: Table) -> bool:
    """Tell whether Triton wrote a table: it gives sizes as many decimals as values, and puts units in brackets."""
    used = [index for index, heading in enumerate(table.header.cells) if heading and not delimited.is_remark(heading)]
    names = [_bracketed(table.header.cells[index]) for index in used]
    has_brackets = [
        bool(unit) and table.header.cells[i].endswith(")") for i, (_, unit) in zip(used, names, strict=True)
    ]
    providers = list(compress(names, has_brackets))
    # The providers stand together and have one unit, and all else is parameters.
    others = [Cells(table, index) for index, bracketed in zip(used, has_brackets, strict=True) if not bracketed]
    is_in_order = has_brackets == sorted(has_brackets) or all(not one.have_fractions for one in others)
    if is_in_order and len({unit for _, unit in providers}) == 1 and not any(_is_quantity(n) for n, _ in providers):
        return True
    cells = (row.cells[index] for row in table.rows for index in used)
    numbers = [cell for cell in cells if cell[:1].isdigit() and is_number(cell)]
    decimals = {len(re.sub(r"^\d+[.,]?", "", cell)) for cell in numbers}
    return len(decimals) == 1 and 0 not in decimals


def _is_quantity(label: str) -> bool:
    """Tell a label that says what was measured, or where, from the name of a provider."""
    return is_plain_time(label) or says(label, TIME) or says(label, RATE) or key_of(label) in (*VALUES, "size", "cpu")


def _columns(table: Table, named: list[int], numbers: Numbers, *, is_sure: bool) -> list[Column]:
    axes = _parameter_columns(table, named, numbers)
    measured = _without_spreads(table, [index for index in named if index not in axes])
    columns = []
    for index, heading in enumerate(table.header.cells):
        unit = _bracketed(heading)[1]
        if index in axes:
            # Nothing marks the last parameter, so a provider whose values are all whole passes for one.
            is_guess = index == axes[-1] != axes[0] and not _bracketed(table.header.cells[named[-1]])[1]
            is_guess = is_guess and Cells(table, index).are_numbers and not says(heading, SIZE)
            columns.append(Column(heading, "parameter", name=heading, otherwise="metric" * is_guess))
        elif index not in measured:
            columns.append(Column(heading, "ignore", why="a spread or a remark"))
        elif not unit and len(measured) > 1 and (says(heading, ERROR) or says(heading, SHARE)):
            columns.append(Column(heading, "ignore", why="an error or a ratio", otherwise="metric"))
        else:
            columns.append(Column(heading, "metric", unit=unit, otherwise="" if unit or is_sure else "parameter"))
    return columns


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
        is_chosen = is_setting(headings[index]) and Cells(table, index).are_round
        return whole or is_chosen or 2 * len(values) < len(cells)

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


def _unit(source: Source, table: Table, column: Column, options: ImportOptions) -> Unit:
    if column.unit is None and not options.unit and column.higher_is_better is None:
        raise source.error(table.header.line, unit_missing(f"the column {excerpt(column.heading)}", column.flag("ms")))
    unit = column.unit or (given_unit(options.unit) if options.unit else Unit(""))
    return unit if column.higher_is_better is None else replace(unit, higher_is_better=column.higher_is_better)


# Any table of numbers looks like Triton's, so this reader is asked last.
READER = Reader(title="Triton's CSV", precedence=100, read_text=read)
