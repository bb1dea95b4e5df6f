"""The option --column HEADING=ROLE:UNIT:DIRECTION, which overrides how a reader takes a column."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast, get_args

from warpwatch.errors import UsageError, suggestion
from warpwatch.formats.model import MEASURED, Column, ColumnFlag, ImportOptions, Role
from warpwatch.formats.parsing.delimited import key_of
from warpwatch.formats.parsing.source import excerpt
from warpwatch.formats.parsing.units import Unit, known_unit, split_heading
from warpwatch.text import some_of

_ROLES = get_args(Role)
_DIRECTIONS = {"higher": True, "lower": False}
_FORM = "Write HEADING=ROLE:UNIT:DIRECTION, or any part of the three: bytes=parameter, t=ms, score=points:higher."


def parse_flag(text: str) -> ColumnFlag:
    heading, _, meaning = text.rpartition("=")
    parts = [part.strip() for part in meaning.split(":")]
    role = cast(Role, parts.pop(0).lower()) if parts[0].lower() in _ROLES else None
    higher = _DIRECTIONS[parts.pop().lower()] if parts and parts[-1].lower() in _DIRECTIONS else None
    unit = known_unit(parts[0]) if parts else None
    given = f"--column {excerpt(text)}"
    if not heading.strip() or not meaning.strip():
        raise UsageError(f"{given} is not complete. {_FORM}")
    if len(parts) > 1:
        raise UsageError(f"{given} has a part too many.{_nearest(parts)} {_FORM}")
    if parts and unit is None and higher is None:
        raise UsageError(
            f"{given}: {excerpt(parts[0])} is no role and no known unit.{_nearest(parts)} The roles are "
            f"{', '.join(_ROLES)}. For a unit of your own, say which way is better, as in points:higher."
        )
    if role and role not in MEASURED and (parts or higher is not None):
        raise UsageError(f"{given}: only a value or a metric has a unit or a direction. Remove them.")
    return ColumnFlag(heading.strip(), role, (unit or Unit(parts[0])) if parts else None, higher)


def with_flags(columns: Sequence[Column], options: ImportOptions) -> list[Column]:
    """Apply the flags. A role that only one column can have is taken from the column that had it."""
    headings = [column.heading for column in columns]
    if options.is_one_file:
        refuse_unused(options.columns, [headings])
    columns = list(columns)
    for flag in options.columns:
        named = named_by(flag, headings)
        if named and flag.role not in (None, "metric", "parameter", "status", "ignore"):
            columns = [_displaced(column) if column.role == flag.role else column for column in columns]
        for index in named:
            columns[index] = _flagged(columns[index], flag)
    return columns


def named_by(flag: ColumnFlag, headings: Sequence[str]) -> list[int]:
    """Find the columns that a flag names: by their exact heading, by one in other letter case, or as #N."""
    exact = [index for index, heading in enumerate(headings) if heading == flag.heading]
    spellings = ((key_of(heading), f"#{number}") for number, heading in enumerate(headings, 1))
    return exact or [index for index, names in enumerate(spellings) if key_of(flag.heading) in names]


def refuse_unused(flags: Sequence[ColumnFlag], tables: Sequence[Sequence[str]]) -> None:
    """Refuse a flag that names a column of none of the tables, each of which is given by its headings."""
    for flag in flags:
        if not any(named_by(flag, headings) for headings in tables):
            known = list(dict.fromkeys(heading for headings in tables for heading in headings if heading))
            there = f"The columns are {some_of(known, 20)}." if known else "No file here has columns. Remove it."
            nearest = suggestion(flag.heading, known)
            raise UsageError(f"--column names {excerpt(flag.heading)}, and there is no such column.{nearest} {there}")


def _flagged(column: Column, flag: ColumnFlag) -> Column:
    role = flag.role or (column.role if column.role in MEASURED else "metric")
    if role != column.role and not (role in MEASURED and column.role in MEASURED):
        label, unit = split_heading(column.heading)
        name = key_of(label if role == "metric" and label else column.heading)
        column = Column(column.heading, role, name="" if role == "value" else name, unit=column.unit or unit)
    elif role != column.role:
        column = _displaced(column) if role == "metric" else replace(column, role=role, name="")
    higher = column.higher_is_better if flag.higher_is_better is None and not flag.unit else flag.higher_is_better
    settled = replace(column, derived=column.derived and not flag.role, why="", otherwise="", is_flagged=True)
    settled = replace(settled, has_fixed_role=bool(flag.role))
    return replace(settled, unit=flag.unit or column.unit, higher_is_better=higher, overrides=bool(flag.unit))


def _displaced(column: Column) -> Column:
    if column.role == "value":
        return replace(column, role="metric", name=key_of(split_heading(column.heading)[0] or column.heading))
    return Column(column.heading, "parameter", name=key_of(column.heading))


def _nearest(parts: Sequence[str]) -> str:
    return next(filter(None, (suggestion(part, (*_ROLES, *_DIRECTIONS), 0.55) for part in parts)), "")
