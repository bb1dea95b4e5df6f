"""Gives a role to each column of a table in its author's own layout, and says where that role is a guess.

Headings count for more than cells, since a column must keep its role from one night's file to the next.
"""

from collections.abc import Sequence
from dataclasses import replace

from warpwatch.formats.columns import headings, statuses
from warpwatch.formats.columns.cells import Cells
from warpwatch.formats.columns.flags import with_flags
from warpwatch.formats.columns.headings import label_and_unit, says
from warpwatch.formats.columns.lines import MODES
from warpwatch.formats.model import MEASURED, Column, ImportOptions, Role
from warpwatch.formats.parsing.delimited import Table, key_of
from warpwatch.formats.parsing.units import Unit, given_unit, is_size

_AS_METRIC = "metric:lower"


def guess_columns(table: Table, options: ImportOptions) -> list[Column]:
    cells = [Cells(table, index) for index in range(len(table.header.cells))]
    roles = _named_roles(table.header.cells, cells)
    columns = [
        Column(heading, roles[index]) if index in roles else guess_column(heading, cells[index])
        for index, heading in enumerate(table.header.cells)
    ]
    columns = with_flags(_checked_against_rows(columns, cells), options)
    return _with_names(_with_main(_with_measurements(columns, cells), options))


def guess_column(heading: str, cells: Cells) -> Column:
    """Guess the role of a column whose heading is none of the fixed ones."""
    label, unit = label_and_unit(heading)
    if heading and statuses.is_status(heading, cells.distinct):
        return Column(heading, "status", otherwise="parameter" * statuses.may_be_a_switch(heading, cells.distinct))
    if (label or not unit) and headings.is_bookkeeping(label) and not (unit and is_size(unit)):
        return Column(heading, "ignore", why="a remark or a count of runs")
    if cells.are_moments:
        return Column(heading, "ignore", why="a time of day")
    if says(label, headings.SETTING) and not says(label, headings.TIME) and not (unit and says(label, headings.SIZE)):
        is_measured = says(label, headings.ERROR) or says(label, headings.SPREAD)
        if not is_measured and (not cells.have_fractions or cells.are_round or not (unit or cells.are_shares)):
            return _parameter(heading, otherwise="metric" if unit else "")
    if cells.are_numbers and headings.is_spread(label) and not (unit and says(label, headings.MEMORY)):
        return Column(heading, "ignore", unit=unit, why="a spread or an extreme")
    if unit and is_size(unit):
        return _size(heading, label, unit)
    if unit or (cells.unit and not is_size(cells.unit)):
        # A column headed FLOPs may count the operations, and not give their rate.
        is_count = key_of(heading) in ("flops", "ops") and not cells.have_fractions
        return Column(heading, "metric", unit=unit, otherwise="ignore" * is_count, has_unit_in_cells=bool(cells.unit))
    if says(label, headings.OUTCOME):
        return Column(heading, "ignore", why="an outcome of the run")
    if cells.are_numbers:
        return _of_bare_numbers(heading, cells)
    return _parameter(heading, "status" * statuses.is_named_as_one(heading))


def _parameter(heading: str, otherwise: str = "") -> Column:
    return Column(heading, "parameter", name=key_of(heading), otherwise=otherwise)


def _size(heading: str, label: str, unit: Unit) -> Column:
    """Bytes are either the size that was asked for or the memory that was used."""
    if says(label, headings.MEMORY):
        return Column(heading, "metric", unit=unit)
    if not label or says(label, headings.SIZE):
        return replace(_parameter(heading, "metric"), unit=unit)
    return Column(heading, "metric", unit=unit, otherwise="parameter")


def _of_bare_numbers(heading: str, cells: Cells) -> Column:
    if says(heading, headings.ERROR):
        return Column(heading, "ignore", why="a measured error")
    if says(heading, headings.SHARE) or cells.are_shares:
        return Column(heading, "ignore", why="a share or a ratio")
    is_count = says(heading, headings.SIZE) and not cells.have_fractions
    is_measured = says(heading, headings.TIME) or says(heading, headings.RATE) or headings.is_plain_time(heading)
    if key_of(heading) in headings.VALUES or (is_measured and not is_count and "step" not in key_of(heading)[-5:]):
        return Column(heading, "metric")
    if not cells.have_fractions:
        return _parameter(heading, "" if is_count or cells.unit or not cells.distinct else "ignore")
    if cells.unit or (cells.are_round and not says(heading, headings.MAY_BE_MEASURED)):
        return _parameter(heading, "ignore")
    return Column(heading, "ignore", why="it looks measured, and has no unit", otherwise=_AS_METRIC)


def _named_roles(names: Sequence[str], cells: Sequence[Cells]) -> dict[int, Role]:
    keys = list(map(key_of, names))
    choices = dict(headings.ROLES)
    if not set(choices["commit"]) & set(keys):
        choices["benchmark"] += headings.OTHER_NAMES
    roles = {}
    for role, spellings in choices.items():
        found = (keys.index(key) for key in spellings if key in keys)
        if (index := next((index for index in found if _fits(role, keys[index], cells[index])), None)) is not None:
            roles[index] = role
    return roles


def _fits(role: Role, key: str, cells: Cells) -> bool:
    """Tell whether the cells suit their heading: `gpu` may hold times, `mode` a direction, and `test` a verdict."""
    if role == "mode":
        return not cells.distinct or any(key_of(cell) in MODES for cell in cells.distinct)
    if key == "test" and statuses.is_status(key, cells.distinct):
        return False
    return not (key in ("kernel", "device", "gpu", "host") and cells.have_fractions)


def _checked_against_rows(columns: list[Column], cells: Sequence[Cells]) -> list[Column]:
    """Settle what was a guess by what the rows need: a parameter tells apart the rows of one commit."""
    moments = [index for index, column in enumerate(columns) if column.role in ("commit", "date")]
    names = [i for i, c in enumerate(columns) if c.role not in (*MEASURED, "ignore", "status", "commit", "date")]
    checked = list(columns)
    for index, column in reversed(list(enumerate(columns))):
        if not column.otherwise or "status" in (column.role, column.otherwise):
            continue
        is_needed = cells[index].tell_rows_apart([*names, *moments])
        if column.role != "parameter":
            is_swept = not cells[index].have_fractions or 2 * len(cells[index].distinct) <= cells[index].count
            if is_needed and is_swept:
                checked[index] = _parameter(column.heading, "metric" if column.unit else "ignore")
                names.append(index)
        elif is_needed or (column.otherwise == "ignore" and len(cells[index].distinct) < 2 and cells[index].count > 1):
            checked[index] = replace(column, otherwise=column.otherwise * cells[index].have_fractions)
        elif moments and cells[index].tell_rows_apart(names):
            why = "it changes from commit to commit"
            role: Role = "metric" if column.unit else "ignore"
            checked[index] = Column(column.heading, role, unit=column.unit, why=why, otherwise="parameter")
            names.remove(index)
    return checked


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


def _with_main(columns: list[Column], options: ImportOptions) -> list[Column]:
    """Choose the main value, and leave out other measurements whose unit nothing gives."""
    measured = {index: column for index, column in enumerate(columns) if column.role in MEASURED}
    is_named = any(key_of(column.heading) in headings.NAMES for column in columns)
    ranks = {i: rank for i, column in measured.items() if (rank := _rank(column, is_named=is_named)) is not None}
    main = min(ranks, key=ranks.__getitem__, default=None)
    has_units = any(column.role == "unit" for column in columns)
    is_alone = main is None and not any(column.unit for column in measured.values())
    chosen = list(columns)
    for index, column in measured.items():
        if index == main:
            chosen[index] = replace(column, role="value")
        elif not (column.unit or column.is_flagged or column.has_unit_in_cells or is_alone):
            is_time = says(column.heading, headings.TIME)
            suits = (has_units and is_time) or (options.unit and is_time == (given_unit(options.unit).name == "s"))
            if key_of(column.heading) in headings.VALUES:
                chosen[index] = Column(column.heading, "ignore", why="another column is the value")
            elif not suits:
                chosen[index] = Column(column.heading, "ignore", why="it has no unit", otherwise="metric:UNIT")
    left = [index for index, column in enumerate(chosen) if column.role in MEASURED]
    guessed = [index for index in left if not chosen[index].is_flagged]
    if main is None and len(only := guessed or left) == 1 and not _headings_name_benchmarks(columns):
        chosen[only[0]] = replace(chosen[only[0]], role="value")
    return chosen


def _rank(column: Column, *, is_named: bool) -> int | None:
    """Rank a column as the table's main value, the best lowest."""
    label, last = key_of(label_and_unit(column.heading)[0]), len(headings.VALUES)
    if column.role == "value":
        return -1
    if label in headings.VALUES:
        return headings.VALUES.index(label)
    # Under a released heading for the name, `avg_ms` has always been the metric `avg`, and its history goes on.
    if headings.is_plain_time(label) and not (is_named and label_and_unit(column.heading)[1]):
        return last
    return None if label or not column.unit else last + 1 + (column.unit.name != "s")


def _with_names(columns: list[Column]) -> list[Column]:
    """Name each further metric by its label. Where two share one, the one that is no time keeps its whole heading."""
    labels = [label_and_unit(c.heading)[0] or key_of(c.heading) if c.role == "metric" else "" for c in columns]
    named = list(columns)
    for index, column in enumerate(columns):
        if column.role == "metric" and _headings_name_benchmarks(columns):
            named[index] = replace(column, name=labels[index], why=column.why or "a benchmark of its own")
        elif column.role == "metric":
            is_shared = labels.count(labels[index]) > 1 and not (column.unit and column.unit.name == "s")
            named[index] = replace(column, name=key_of(column.heading if is_shared else labels[index]))
        elif column.role == "value":
            named[index] = replace(column, name="")
    return named


def _headings_name_benchmarks(columns: Sequence[Column]) -> bool:
    roles = {column.role for column in columns}
    return "commit" in roles and "benchmark" not in roles
