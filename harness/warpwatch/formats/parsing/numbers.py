"""Numbers and dates as spreadsheets write them. What can be read in two ways is settled by the file, or refused."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from unicodedata import normalize

from warpwatch.formats.parsing.source import Source, excerpt

_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
_FORMS = {
    ".": re.compile(rf"[-+]?(?:[1-9]\d{{0,2}}(?:,\d{{3}})+(?:\.\d*+)?|\d++(?:\.\d*+)?|\.\d++){_EXPONENT}", re.ASCII),
    ",": re.compile(rf"[-+]?(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d*+)?|\d++(?:,\d*+)?|,\d++){_EXPONENT}", re.ASCII),
}
_GROUP_SPACE = re.compile("(?<=\\d)[ '\u2019\u00a0\u202f\u2009](?=\\d{3}(?!\\d))")
_WIDE_DIGIT = re.compile("[\uff10-\uff19]")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_BLANKS = frozenset({"", "-", "–", "—", "n/a", "na", "#n/a", "none", "null"})
_SHORT_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:,?[ T](.*))?", re.ASCII)
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%z")
_WORDED_DATES = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y", "%a %b %d %H:%M:%S %Y %z")


class Numbers:
    """Reads the numbers of one table, whose own cells show whether a comma or a point is its decimal mark."""

    def __init__(self, source: Source, delimiter: str, cells: Iterable[str]) -> None:
        self._source = source
        shown = {next(iter(readings)) for readings in map(_readings, cells) if len(readings) == 1}
        self._mark = shown.pop() if len(shown) == 1 else None
        self._point_is_usual = delimiter != ";"

    def read(self, cell: str, line: int, heading: str) -> float | None:
        """None for a cell that is left blank."""
        if is_blank(cell):
            return None
        if _NOT_FINITE.fullmatch(cell):
            return float(cell)
        digits = self._digits(cell, line, heading)
        if digits is None:
            raise self._source.error(line, f"{excerpt(cell)} under {excerpt(heading)} is not a number. Correct it.")
        return float(digits)

    def parameter(self, cell: str, line: int, heading: str) -> str:
        """A parameter's value in one spelling, so that 256.000000 and 256 name the same case."""
        if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A|#{3,}", cell):
            raise self._source.error(line, f"{cell} under {excerpt(heading)} is a spreadsheet's error. Correct it.")
        digits = self._digits(cell, line, heading)
        if digits is None or not math.isfinite(float(digits)):
            return cell.lower() if cell in ("TRUE", "FALSE", "True", "False") else cell
        number = Decimal(digits)
        return str(int(number)) if number == number.to_integral_value() else repr(float(number))

    def _digits(self, cell: str, line: int, heading: str) -> str | None:
        readings = _readings(cell)
        if len(set(readings.values())) <= 1:
            return next(iter(readings.values()), None)
        if self._mark or (self._point_is_usual and "," not in cell):
            return readings[self._mark or "."]
        raise self._source.error(
            line,
            f"{excerpt(cell)} under {excerpt(heading)} may be {readings['.']} or {readings[',']}, and no other "
            "number shows the decimal mark. Save the table with commas between cells and points in numbers.",
        )


def is_blank(cell: str) -> bool:
    return cell.casefold() in _BLANKS


def is_number(cell: str) -> bool:
    return bool(_readings(cell) or _NOT_FINITE.fullmatch(cell))


def read_dates(source: Source, cells: dict[int, str]) -> dict[int, datetime]:
    """A column of dates by line. With no zone, a time is in UTC."""
    short = [match for cell in cells.values() if (match := _SHORT_DATE.fullmatch(cell)) and len(match[1]) < 4]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in short)
    month_first = any(int(match[3]) > 12 for match in short)
    dates = {}
    for line, cell in cells.items():
        try:
            date = _date(cell, None if day_first == month_first else day_first)
            dates[line] = date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
        except (ValueError, OverflowError) as error:
            problem = f"the date {excerpt(cell)} is not valid, or can be read in two ways. Write it as 2025-01-31."
            raise source.error(line, problem) from error
    return dates


def _readings(cell: str) -> dict[str, str]:
    """The cell in Python's spelling, for each decimal mark under which it is a number."""
    if len(cell) > 400:
        return {}
    cell = _GROUP_SPACE.sub("", normalize("NFKC", cell) if _WIDE_DIGIT.search(cell) else cell).replace("−", "-")
    return {
        mark: cell.replace("," if mark == "." else ".", "").replace(mark, ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(cell)
    }


def _date(cell: str, day_first: bool | None) -> datetime:
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", cell):
        return datetime.fromtimestamp(float(cell) / (1000 if cell.isdigit() and len(cell) == 13 else 1), UTC)
    try:
        return datetime.fromisoformat(cell.removesuffix(" UTC"))
    except ValueError:
        match = _SHORT_DATE.fullmatch(cell)
    if match is None:
        return _first_fit(cell, _WORDED_DATES)
    first, second, third = int(match[1]), int(match[3]), int(match[4])
    if len(match[1]) == 4:
        year, month, day = first, second, third
    elif day_first is None and first != second:
        raise ValueError("either number may be the month")
    else:
        year = third + 2000 if third < 100 else third
        month, day = (second, first) if day_first else (first, second)
    clock = _first_fit(match[5], _CLOCKS) if match[5] else datetime.min
    return clock.replace(year=year, month=month, day=day)


def _first_fit(text: str, layouts: Iterable[str]) -> datetime:
    for layout in layouts:
        try:
            return datetime.strptime(text, layout)
        except ValueError:
            continue
    raise ValueError("no known layout")
