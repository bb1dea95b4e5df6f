"""The terminal's tables. Colour only repeats what the words say."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from warpwatch.text import printable

COLOURS = {"ok": "green", "failed": "bold red", "unsure": "yellow", "compiled": "cyan", "skipped": "dim"}
COLOURS |= {"better": COLOURS["ok"], "worse": COLOURS["failed"]}


def plain(text: str, state: str = "") -> Text:
    return Text(printable(text), style=COLOURS.get(state, ""))


def new_table(headers: Sequence[str], rows: Iterable[Iterable[Any]], numbers: Collection[str] = ()) -> Table:
    """Makes a table whose cells are users' text, or what `plain` has coloured."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        is_number = header in numbers
        table.add_column(plain(header), overflow="fold", justify="right" if is_number else "left", no_wrap=is_number)
    for row in rows:
        table.add_row(*(plain(text) if isinstance(text, str) else text for text in row))
    return table
