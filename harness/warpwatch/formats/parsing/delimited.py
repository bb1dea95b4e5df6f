"""Reads tables of delimited text, which may lie under titles or inside a log."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

from warpwatch.formats.parsing.numbers import is_number
from warpwatch.formats.parsing.source import MAX_BYTES, Source
from warpwatch.formats.parsing.units import split_cell

DELIMITERS = ",;\t|"
MAX_COLUMNS = 1000
MAX_TITLE_LINES = 50
_LONGEST_HEADING = 1000


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    delimiter: str
    header: Row
    rows: list[Row]  # each as wide as the header


def key_of(heading: str) -> str:
    """Normalise a heading, so that letter case, spaces and hyphens do not matter."""
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def is_remark(heading: str) -> bool:
    """Tell whether a column holds remarks for people, and no data."""
    return key_of(heading).removesuffix("s") in ("note", "comment", "remark", "description")


def split_line(line: str, delimiter: str) -> list[str]:
    line = normalize("NFC", line)
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter, 10 * MAX_COLUMNS)]
    csv.field_size_limit(MAX_BYTES)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def splits(line: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each delimiter with the cells that it gives, the line's most frequent delimiter first.

    The caller takes the one that gives the header it knows. A sniffer is misled by decimal commas and ragged rows.
    """
    for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
        yield delimiter, without_padding(split_line(line, delimiter))


def without_padding(cells: Sequence[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return list(cells[:end])


def fitted(source: Source, header: Row, row: Row, least: int | None = None) -> Row:
    """Pad a row to the header's width, or refuse it. Only the cells after the first `least` may be missing."""
    width, count = len(header.cells), len(row.cells)
    if count < (width if least is None else least) or any(cell.strip() for cell in row.cells[width:]):
        fix = "Complete or remove the row" if count < width else "Put quotes round a cell that holds the delimiter"
        raise source.error(row.line, f"{count} cells, but the header on line {header.line} has {width}. {fix}.")
    return Row(row.line, row.cells[:width] + [""] * (width - count))


def find_header(source: Source, is_header: Callable[[list[str], list[str]], bool]) -> tuple[str, Row] | None:
    """Find the delimiter and the header near the top. `is_header` gets a line's cells and those of the next line."""
    filled = ((number, line) for number, line in enumerate(source.lines, 1) if line.strip(DELIMITERS + ' "'))
    # A Markdown table has a rule under its header.
    filled = ((number, line) for number, line in filled if line.strip("|-: "))
    top = list(islice(filled, MAX_TITLE_LINES + 1))
    for (number, line), (_, following) in zip(top, [*top[1:], (0, "")], strict=False):
        for delimiter, cells in splits(line):
            if len(cells) > MAX_COLUMNS:
                raise source.error(number, f"wider than the limit of {MAX_COLUMNS:,} columns. Split the table.")
            if (
                len(cells) > 1
                and max(map(len, cells)) <= _LONGEST_HEADING
                and is_header(cells, without_padding(split_line(following, delimiter)))
            ):
                return delimiter, Row(number, cells)
    return None


def header_in_log(
    source: Source, sign: re.Pattern[str], is_header: Callable[[list[str]], bool]
) -> tuple[str, Row] | None:
    """Find a tool's header anywhere in a file. `is_header` gets the keys of each line that holds `sign`."""
    if sign.search(source.text):
        for number, line in enumerate(source.lines, 1):
            for delimiter, cells in splits(line) if sign.search(line) else ():
                if is_header(list(map(key_of, cells))):
                    return delimiter, Row(number, cells)
    return None


def heads_numbers(cells: list[str], following: list[str]) -> bool:
    """Tell a header by its place alone: it is a line of names above a line with numbers."""
    names_only = not any(map(is_number, cells[:2])) and sum(map(bool, cells)) > 1
    return names_only and any(is_number(split_cell(cell)[0]) for cell in following[1:]) and len(following) <= len(cells)


def read_table(source: Source, delimiter: str, header: Row, *, least: int | None = None, exact: bool = False) -> Table:
    """Read the rows under a header, without blank ones, comments and repeated headers. `exact` keeps cells' spaces."""
    keys = list(map(key_of, header.cells))
    rows = []
    for row in _records(source, delimiter, header.line, exact):
        filled = [cell for cell in row.cells if cell.strip()]
        if not filled or (filled[0].startswith(("#", "```")) and len(row.cells) < len(keys)):
            continue
        is_repeat = key_of(row.cells[0].lstrip("\ufeff")) == keys[0] and list(map(key_of, row.cells[1:])) == keys[1:]
        if not is_repeat and not all(re.fullmatch(r":?-{3,}:?", cell) for cell in filled):
            rows.append(fitted(source, header, row, least))
    return Table(delimiter, header, rows)


def refuse_repeated(source: Source, header: Row, names: Sequence[str]) -> None:
    for name in filter(None, names):
        if names.count(name) > 1:
            raise source.error(header.line, f"two columns both mean {name!r}. Rename or remove one.")


def _records(source: Source, delimiter: str, after: int, exact: bool) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)
    lines = islice(io.StringIO(source.text if exact else source.plain_text, newline=""), after, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = after + 1
    try:
        for cells in reader:
            yield Row(line, cells if exact else [normalize("NFC", cell.strip()) for cell in cells])
            line = after + reader.line_num + 1
    except csv.Error as error:
        raise source.error(line, f"a quoted cell is not closed properly ({error}). Correct its quotes.") from error
