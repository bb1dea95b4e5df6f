"""What `warpwatch import` prints: how each column was read, and how many results were new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from warpwatch.formats.importing import ImportSummary, TableReading
from warpwatch.formats.model import MEASURED, ColumnReading
from warpwatch.records import case_of
from warpwatch.text import counted, quantity, some_of

_TABLES_SHOWN = 10
_HEADINGS_SHOWN = 40
_WIDEST = 32


def import_lines(summary: ImportSummary, store: Path) -> Iterator[str]:
    # Those with a guess come first, so that a long list never hides one.
    tables = sorted(summary.tables, key=lambda table: not any(column.unsure for column in table.columns))
    for table in tables[:_TABLES_SHOWN]:
        yield from _table_lines(table)
    if len(tables) > _TABLES_SHOWN:
        yield f"--json lists the columns of {counted(len(tables) - _TABLES_SHOWN, 'more layout')}."
    files = "1 file" if summary.files == 1 else f"{summary.files:,} files"
    read = f"Read {summary.read:,} results from {files} ({', '.join(summary.formats)})"
    there = f"{summary.read - summary.new:,} already there"
    if not summary.dry_run:
        yield f"{read}: {summary.added:,} added to {store}, {there}."
        return
    yield "The first results:"
    for row in summary.first_results:
        value = quantity(row.value, row.unit) if row.status == "ok" else row.status
        yield f"  {row.cell}  {case_of(row).name}  {row.metric}  {value}"
    yield f"{read}: {summary.new:,} would be added to {store}, {there}. Nothing was stored."


def _table_lines(table: TableReading) -> Iterator[str]:
    yield f"{some_of(table.files, 2)} ({table.format}):"
    alike = defaultdict(list)
    for number, column in enumerate(table.columns):
        is_plain = column.role in ("parameter", "ignore") and not column.unsure
        if column.heading or column.role != "ignore":
            alike[_meaning(column), None if is_plain else number].append(column.heading)
    lines = [(_listed(headings), meaning) for (meaning, _), headings in alike.items()]
    width = max((len(headings) for headings, _ in lines if len(headings) <= _WIDEST), default=0)
    for headings, meaning in lines:
        yield f"  {headings:{width}}  {meaning}"


def _listed(headings: Sequence[str]) -> str:
    return some_of(headings, _HEADINGS_SHOWN if len(headings) <= _HEADINGS_SHOWN else 4)


def _meaning(column: ColumnReading) -> str:
    meaning: str = "left out" if column.role == "ignore" else column.role
    if column.role in MEASURED:
        direction = "each row has its own direction" if column.better == "mixed" else f"{column.better} is better"
        unit = f"in {column.unit}" if column.unit else "with no unit"
        meaning = f"{meaning} {column.name!r} {unit}, {direction}" if column.better else f"{meaning}, with no numbers"
    why = f" ({column.why})" if column.why else ""
    return meaning + why + (f". UNSURE: if that is wrong, give {column.flag}" if column.unsure else "")
