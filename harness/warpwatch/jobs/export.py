"""Writes the chosen results of a store in another format."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from warpwatch.formats.destination import replacing_file
from warpwatch.formats.writers import FORMATS, FileWriter, FolderWriter, writer_of
from warpwatch.formats.writers.json_ import write_json
from warpwatch.records import Commit
from warpwatch.store.selecting import select_results
from warpwatch.store.tables import Store


@dataclass(frozen=True)
class Written:
    path: Path
    results: int | None = None  # counted only for a folder
    advice: str = ""


def export(
    store: Store, format_: str | None, output: Path | None, cells: Sequence[str], bench: str | None, *, as_json: bool
) -> Written | None:
    """Write to `output`, or else to standard output, which `as_json` always fills with JSON."""
    writer, written = writer_of(format_ or _format_for(output)), None
    if isinstance(writer, FolderWriter):
        folder = output or writer.default_folder
        count = writer.write(select_results(store, cells, bench), store.rows(Commit), folder)
        written = Written(folder, count, writer.advice)
    elif output and output != Path("-"):
        with replacing_file(output) as file:
            writer.write(select_results(store, cells, bench), store.rows(Commit), file)
        written = Written(output)
    elif not as_json:
        writer.write(select_results(store, cells, bench), store.rows(Commit), sys.stdout)
    if as_json:
        write_json(select_results(store, cells, bench), store.rows(Commit), sys.stdout)
    return written


def _format_for(output: Path | None) -> str:
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    return suffix if suffix in FORMATS and isinstance(writer_of(suffix), FileWriter) else "csv"
