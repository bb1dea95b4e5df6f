"""What every reader takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from warpwatch.records import Commit, Result


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    commit: str = ""  # for results whose file names none
    unit: str = ""  # for values whose file gives none
    cell: str = ""  # in place of the format's own
    # The cell that goes on measuring one of asv's environments, by that one's name; empty where there is none.
    cell_of_environment: Callable[[str], str] = field(default=lambda _: "", compare=False)


@dataclass(frozen=True, kw_only=True)
class Imported:
    format: str = ""
    rows: tuple[Result, ...]
    commits: tuple[Commit, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know: what was left out, and how columns were understood
