"""The exit statuses, and the errors that reach the user as one message with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

OK, FAILED, BAD_USAGE, UNMEASURED = 0, 1, 2, 3


class UsageError(Exception):
    """Bad usage, configuration or input file: exit status 2. The message names the cause and the fix."""


class MachineError(UsageError):
    """The machine failed, as by a full disk. It ends the job, so that nothing is held against a commit."""


class CellUnavailableError(Exception):
    """A cell cannot work on this machine. The message names the cause and the fix; other cells go on."""


@contextmanager
def explaining(failure: str, advice: str) -> Iterator[None]:
    """Turns the system's refusal into a UsageError that has its reason between these two texts."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"{failure}: {error.strerror or error}. {advice}") from error


def suggestion(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """Offers the nearest known word, in a sentence with a leading space. It is empty when no word is near."""
    nearest = get_close_matches(word, list(known), n=1, cutoff=likeness)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
