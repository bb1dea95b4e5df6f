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
from warpwatch.formats.columns.measured import A_SHARE, settle_measured
from warpwatch.formats.model import MEASURED, Column, ImportOptions, Role
from warpwatch.formats.parsing.delimited import Table, key_of
from warpwatch.formats.parsing.units import Unit, is_size

_AS_METRIC = "metric:lower"


def guess_columns(table: Table, options: ImportOptions) -> list[Column]:
    cells = [Cells(table, index) for index in range(len(table.header.cells))]
    roles = _named_roles(table.header.cells, cells)
    columns = [
        Column(heading, roles[index]) if index in roles else guess_column(heading, cells[index])
        for index, heading in enumerate(table.header.cells)
    ]
    columns = with_flags(_checked_against_rows(columns, cells), options)
    return settle_measured(columns, cells, options)


def guess_column(heading: str, cells: Cells) -> Column:
    """Guess the role of a column whose heading is none of the fixed ones."""
    label, unit = label_and_unit(heading)
    if heading and statuses.is_status(heading, cells.distinct):
        return Column(heading, "status", otherwise="parameter" * statuses.may_be_a_switch(heading, cells.distinct))
    if (label or not unit) and headings.is_bookkeeping(label) and not (unit and is_size(unit)):
        return Column(heading, "ignore", why="a remark or a count of runs")
    if cells.are_moments:
        return Column(heading, "ignore", why="a time of day")
    if headings.is_setting(label) and not (unit and cells.have_fractions and not cells.are_round):
        return _parameter(heading, otherwise="metric" if unit else "")
    if cells.are_shares:
        may_be_chosen = cells.are_round and not says(heading, headings.SHARE)
        return Column(heading, "ignore", why=A_SHARE, otherwise="parameter" * may_be_chosen)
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
    if says(heading, headings.SHARE):
        return Column(heading, "ignore", why=A_SHARE)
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
