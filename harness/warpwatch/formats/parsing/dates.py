"""Reads dates as people and tools write them. One that has two readings is settled by its column, or refused."""

import re
from datetime import UTC, datetime

from dateutil import parser

from warpwatch.formats.parsing.source import Source, excerpt

_YEAR_LAST = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d")
_UNIX_TIME = re.compile(r"(\d{10})(?:\.(\d+)|(\d{3}))?")


def read_dates(source: Source, cells: dict[int, str]) -> dict[int, datetime]:
    """Read a column of dates, keyed by line. A time that names no zone is in UTC."""
    year_last = list(filter(None, map(_YEAR_LAST.match, cells.values())))
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in year_last)
    month_first = any(int(match[3]) > 12 for match in year_last)
    settled = None if day_first == month_first else day_first
    dates = {}
    for line, cell in cells.items():
        try:
            # Exports have a time on every row, and dateutil takes 25 times as long over ISO 8601.
            dates[line] = stated_time(cell.removesuffix(" UTC")) or _date(cell, settled)
        except (ValueError, ArithmeticError) as error:
            problem = f"the date {excerpt(cell)} is not valid, or can be read in two ways. Write it as 2025-01-31."
            raise source.error(line, problem) from error
    return dates


def stated_time(text: str | None) -> datetime | None:
    """Read a time in ISO 8601, as tools write it, or return None for anything else."""
    try:
        return _in_utc(datetime.fromisoformat(text or ""))
    except (ValueError, OverflowError):
        return None


def _date(cell: str, day_first: bool | None) -> datetime:
    if unix := _UNIX_TIME.fullmatch(cell):
        return datetime.fromtimestamp(float(f"{unix[1]}.{unix[2] or unix[3] or 0}"), UTC)
    # dateutil takes GMT+1 as POSIX does, for an hour behind.
    cell = re.sub(r"(UTC|GMT)(?=[-+])", "", cell)
    starts_with_year = bool(re.match(r"\d{4}", cell))
    if starts_with_year:
        day_first = False
    # dateutil guesses the order and fills in missing parts, so a date counts only if opposite guesses agree.
    one = parser.parse(cell, dayfirst=day_first is True, default=datetime(1, 1, 1), tzinfos=_zone)
    other = parser.parse(
        cell, dayfirst=day_first is not False, yearfirst=starts_with_year, default=datetime(2, 3, 3), tzinfos=_zone
    )
    if one != other:
        raise ValueError("the date is ambiguous or incomplete")
    return _in_utc(one)


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("an abbreviation such as CST names several zones")
    return offset


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
