"""The terminal's tables. Colour only repeats what the words say."""

from rich import box
from rich.table import Table
from rich.text import Text

from warpwatch.text import printable

COLOURS = {
    "ok": "green",
    "better": "green",
    "failed": "bold red",
    "worse": "bold red",
    "unsure": "yellow",
    "compiled": "cyan",
    "skipped": "dim",
}


def plain(text: str, state: str = "") -> Text:
    return Text(printable(text), style=COLOURS.get(state, ""))


def new_table(*headers: str, numbers: tuple[str, ...] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        is_number = header in numbers
        table.add_column(plain(header), overflow="fold", justify="right" if is_number else "left", no_wrap=is_number)
    return table
