"""Reports go to standard output, and progress to standard error."""

import json
import sys
from typing import TYPE_CHECKING, Any

from warpwatch.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_PIPED_WIDTH = 160


def console() -> "Console":
    """Makes a console with markup off, so that users' text stays text."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else _PIPED_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(text: str) -> None:
    print(printable(text))


def note(text: str) -> None:
    # One write, so that lines from several threads do not mix.
    sys.stderr.write(printable(text) + "\n")
    sys.stderr.flush()


def print_json(document: Any) -> None:
    from warpwatch.formats.writers.json_ import json_ready

    print(json.dumps(json_ready(document), allow_nan=False))
