"""Errors that reach the user as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(Exception):
    """Bad usage, configuration or input file: exit status 2. The message names the cause and the fix."""


class CellUnavailableError(Exception):
    """A cell cannot work on this machine. The message names the cause and the fix; other cells go on."""


def suggestion(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence, with a leading space, that offers the nearest known word; empty when none is near."""
    nearest = get_close_matches(word, list(known), n=1, cutoff=likeness)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
