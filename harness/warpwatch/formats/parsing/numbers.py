"""Reads numbers as spreadsheets write them. One that has two readings is settled by the table, or refused."""

import math
import re
from collections.abc import Iterable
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


class Numbers:
    """Reads the numbers of one table, whose own cells show whether a comma or a point is its decimal mark."""

    def __init__(self, source: Source, delimiter: str, cells: Iterable[str]) -> None:
        self._source = source
        shown = {next(iter(readings)) for readings in map(_readings, cells) if len(readings) == 1}
        self._mark = shown.pop() if len(shown) == 1 else None
        self._point_is_usual = delimiter != ";"

    def read(self, cell: str, line: int, heading: str) -> float | None:
        """Return the cell's number, or None if it is blank."""
        if is_blank(cell):
            return None
        if _NOT_FINITE.fullmatch(cell):
            return float(cell)
        return float(self.exact(cell, line, heading))

    def exact(self, cell: str, line: int, heading: str) -> Decimal:
        """Return the cell's number with all its digits."""
        digits = self._digits(cell, line, heading)
        if digits is None:
            raise self._source.error(line, f"{excerpt(cell)} under {excerpt(heading)} is not a number. Correct it.")
        return Decimal(digits)

    def parameter(self, cell: str, line: int, heading: str) -> str:
        """Give a parameter's value one spelling, so that 256.000000 and 256 name the same case."""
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


def _readings(cell: str) -> dict[str, str]:
    """Respell the cell as Python would, for each decimal mark under which it is a number."""
    if len(cell) > 400:
        return {}
    cell = _GROUP_SPACE.sub("", normalize("NFKC", cell) if _WIDE_DIGIT.search(cell) else cell).replace("−", "-")
    return {
        mark: cell.replace("," if mark == "." else ".", "").replace(mark, ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(cell)
    }
