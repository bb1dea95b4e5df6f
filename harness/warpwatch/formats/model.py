"""What a reader declares, the options that it takes, and the results that it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from warpwatch.formats.parsing.document import Document
from warpwatch.formats.parsing.source import Source
from warpwatch.records import Commit, Result


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    commit: str = ""  # for results whose file names none
    unit: str = ""  # for values whose file gives none
    cell: str = ""  # in place of the format's own
    # Given the name of an asv environment, this returns the cell that goes on measuring it, or an empty string.
    cell_of_environment: Callable[[str], str] = field(default=lambda _: "", compare=False)


@dataclass(frozen=True, kw_only=True)
class Imported:
    format: str = ""
    rows: tuple[Result, ...]
    commits: tuple[Commit, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know: what was left out, and how columns were understood


@dataclass(frozen=True, kw_only=True)
class Reader:
    """A module of readers/ declares one of these as READER. Its functions return None for a file of another format."""

    title: str  # names the format in the message about an unknown file
    precedence: int  # the lowest is asked first, so a format that is easy to mistake takes a high number
    read_json: Callable[[Document, ImportOptions], Imported | None] = lambda *_: None
    read_text: Callable[[Source, ImportOptions], Imported | None] = lambda *_: None  # for files that are not JSON
    suffixes: tuple[str, ...] = ()  # of files to read in a folder, besides the usual ones
