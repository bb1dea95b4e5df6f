"""Settles which measured columns of a plain table are stored, which is the main one, and how the others are named."""

from collections.abc import Sequence
from dataclasses import replace

from warpwatch.formats.columns import headings
from warpwatch.formats.columns.cells import Cells
from warpwatch.formats.columns.headings import label_and_unit, says
from warpwatch.formats.model import MEASURED, Column, ImportOptions
from warpwatch.formats.parsing.delimited import key_of
from warpwatch.formats.parsing.units import given_unit, is_size

A_SHARE = "a share or a ratio"


def settle_measured(columns: list[Column], cells: Sequence[Cells], options: ImportOptions) -> list[Column]:
    return _with_names(_with_main(_without_lesser_measurements(_with_measurements(columns, cells), options)))


def _with_measurements(columns: list[Column], cells: Sequence[Cells]) -> list[Column]:
    """Where no heading names a measurement, take the columns that come nearest to one."""
    if any(column.role in MEASURED for column in columns):
        return columns
    free = {i: column for i, column in enumerate(columns) if not column.is_flagged and cells[i].numbers}
    extremes = [i for i, c in free.items() if says(c.heading, headings.EXTREME) and c.unit and not is_size(c.unit)]
    sizes = [i for i, column in free.items() if column.unit and is_size(column.unit)]
    bare = [i for i, column in free.items() if column.otherwise and not column.unit and cells[i].have_fractions]
    # A column of units belongs to one column of values.
    chosen = extremes[:1] or (bare[:1] if any(c.role == "unit" for c in columns) else bare) or sizes[-1:]
    return [
        Column(column.heading, "metric", unit=column.unit, otherwise="ignore") if index in chosen else column
        for index, column in enumerate(columns)
    ]


def _with_main(columns: list[Column]) -> list[Column]:
    measured = {
        index: column for index, column in enumerate(columns) if column.role in MEASURED and not column.has_fixed_role
    }
    guessed = [index for index, column in measured.items() if not column.is_flagged] or list(measured)
    # In a history with no column of benchmarks, even a lone column keeps its name, which is the benchmark's.
    alone = guessed[0] if len(guessed) == 1 and not _headings_name_benchmarks(columns) else None
    main = next((index for index in (_best(columns), alone) if index is not None), None)
    return [replace(column, role="value") if index == main else column for index, column in enumerate(columns)]


def _without_lesser_measurements(columns: list[Column], options: ImportOptions) -> list[Column]:
    """Beside better measurements, leave out those whose unit nothing gives, and speedups."""
    measured = {index: column for index, column in enumerate(columns) if column.role in MEASURED}
    main = _best(columns)
    if main is None and not any(column.unit for column in measured.values()):
        return columns
    has_units = any(column.role == "unit" for column in columns)
    has_time = any(map(_is_time, measured.values()))
    kept = list(columns)
    for index, column in measured.items():
        if index == main or column.is_flagged:
            continue
        is_time = says(column.heading, headings.TIME)
        suits = (has_units and is_time) or (options.unit and is_time == (given_unit(options.unit).name == "s"))
        if column.unit or column.has_unit_in_cells:
            if says(column.heading, headings.EFFICIENCY) and has_time and not _has_history(columns):
                kept[index] = Column(column.heading, "ignore", why=A_SHARE)
        elif key_of(column.heading) in headings.VALUES:
            kept[index] = Column(column.heading, "ignore", why="another column is the value")
        elif not suits:
            kept[index] = Column(column.heading, "ignore", why="it has no unit", otherwise="metric:UNIT")
    return kept


def _best(columns: Sequence[Column]) -> int | None:
    ranks = {index: _rank(column, columns) for index, column in enumerate(columns) if column.role in MEASURED}
    return min(((rank, index) for index, rank in ranks.items() if rank is not None), default=(0, None))[1]


def _rank(column: Column, columns: Sequence[Column]) -> int | None:
    """Rank a column as the table's main value, the best lowest."""
    label, unit = label_and_unit(column.heading)
    last, times = len(headings.VALUES), list(filter(_is_time, columns))
    if column.role == "value":
        return -1
    if column.has_fixed_role:
        return None
    if key_of(label) in headings.VALUES:
        return headings.VALUES.index(key_of(label))
    if _has_history(columns) and unit:
        return None if label else last + 1 + (not _is_time(column))
    if headings.is_plain_time(label) or times == [column]:
        return last
    return last + 1 if unit and not label and (_is_time(column) or not times) else None


def _is_time(column: Column) -> bool:
    return column.role in MEASURED and column.unit is not None and column.unit.name == "s"


def _has_history(columns: Sequence[Column]) -> bool:
    """Tell whether earlier releases read such a table. Its metrics keep their names, so that their series go on."""
    return any(key_of(column.heading) in headings.NAMES for column in columns)


def _with_names(columns: list[Column]) -> list[Column]:
    """Name each further metric by its label. Where two share one, the one that is no time keeps its whole heading."""
    labels = [label_and_unit(c.heading)[0] or key_of(c.heading) if c.role == "metric" else "" for c in columns]
    named = list(columns)
    for index, column in enumerate(columns):
        if column.role == "metric" and _headings_name_benchmarks(columns):
            named[index] = replace(column, name=labels[index], why=column.why or "a benchmark of its own")
        elif column.role == "metric":
            is_shared = labels.count(labels[index]) > 1 and not _is_time(column)
            named[index] = replace(column, name=key_of(column.heading if is_shared else labels[index]))
        elif column.role == "value":
            named[index] = replace(column, name="")
    return named


def _headings_name_benchmarks(columns: Sequence[Column]) -> bool:
    roles = {column.role for column in columns}
    return "commit" in roles and "benchmark" not in roles
