"""Turns other tools' results into rows, and stores those that are new."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from warpwatch.formats import asv_history
from warpwatch.formats.model import Imported, ImportOptions
from warpwatch.formats.readers import asv
from warpwatch.formats.recognition import read_path
from warpwatch.records import Commit
from warpwatch.store.tables import Store


@dataclass(frozen=True, kw_only=True)
class ImportSummary:
    files: int
    formats: tuple[str, ...]
    read: int  # results in the files
    added: int  # those of them that the store did not have
    notes: tuple[str, ...]


def read_results(path: str | PathLike[str], options: ImportOptions | None = None) -> Imported:
    """Read the results in a file or a folder, without storing them."""
    options = options or ImportOptions()
    return _joined(_environments_apart(read_path(Path(path), options), options, None))


def import_paths(
    store: Store,
    paths: Iterable[str | PathLike[str]],
    options: ImportOptions | None = None,
    history: Sequence[Commit] = (),
) -> ImportSummary:
    """Store the results that are new. If any file is bad, nothing is stored.

    `history` is a first-parent line, newest first. It is stored back to the oldest commit that the results name.
    """
    options = options or ImportOptions()
    files = _environments_apart([file for path in paths for file in read_path(Path(path), options)], options, store)
    everything = _joined(files)
    known = asv_history.KnownResults(store, everything.rows)
    named = {row.commit for row in everything.rows}
    depth = max((number for number, commit in enumerate(history, 1) if commit.commit in named), default=0)
    batches = ([*file.commits, *(row for row in file.rows if row not in known)] for file in files)
    added = store.append_new([history[:depth], *batches])
    return ImportSummary(
        files=sum(bool(file.format) for file in files),
        formats=tuple(dict.fromkeys(file.format for file in files if file.format)),
        read=len(everything.rows),
        added=added.get("results", 0),
        notes=everything.notes,
    )


def _environments_apart(files: list[Imported], options: ImportOptions, store: Store | None) -> list[Imported]:
    base = options.cell or "host"
    rows = [row for file in files if file.format == asv.FORMAT for row in file.rows if row.source == asv.FORMAT]
    if not rows:
        return files
    stored = asv_history.stored_cells(store, base) if store else {}
    cells = asv_history.assign_cells(rows, base, stored, options.cell_of_environment)
    notes = tuple(f"asv's {run} is kept apart in the cell {cell}." for (_, run), cell in cells.items() if cell != base)
    return [*(asv_history.in_cells(file, cells) for file in files), Imported(rows=(), notes=notes)]


def _joined(files: Sequence[Imported]) -> Imported:
    return Imported(
        format=", ".join(dict.fromkeys(file.format for file in files if file.format)),
        rows=tuple(row for file in files for row in file.rows),
        commits=tuple(dict.fromkeys(commit for file in files for commit in file.commits)),
        notes=tuple(dict.fromkeys(note for file in files for note in file.notes)),
    )
