"""Each module here writes one format for `warpwatch export`, and declares a WRITER.

A format is named after its module, less any trailing underscore, so the help can list them without importing any.
"""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from warpwatch.records import Commit, Result

FORMATS = {module.name.removesuffix("_"): module.name for module in pkgutil.iter_modules(__path__)}


@dataclass(frozen=True)
class FileWriter:
    """A format that is one text file, which may also go to standard output."""

    write: "Callable[[Iterable[Result], Iterable[Commit], TextIO], None]"


@dataclass(frozen=True)
class FolderWriter:
    """A format that is a folder. Its function returns the number of results that it wrote."""

    write: "Callable[[Iterable[Result], Iterable[Commit], Path], int]"
    default_folder: Path
    advice: str  # tells the user what to do with the folder


def writer_of(format_: str) -> FileWriter | FolderWriter:
    writer: FileWriter | FolderWriter = import_module(f"{__name__}.{FORMATS[format_]}").WRITER
    return writer
