"""Recognise a file by its content, and read a file or a folder of them."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from warpwatch.errors import UsageError
from warpwatch.formats.model import Imported, ImportOptions
from warpwatch.formats.parsing.document import Document, read_document
from warpwatch.formats.parsing.source import Source, UnknownFormatError, read_source
from warpwatch.formats.parsing.units import given_unit
from warpwatch.formats.readers import (
    asv,
    composable_kernel,
    cutlass,
    google_benchmark,
    nvbench,
    own_export,
    plain_table,
    pytest_benchmark,
    rocblas,
    triton,
)

MAX_FILES = 200_000

# The most particular first: Triton's is any table of numbers.
_TEXT_READERS = (own_export.read_csv, cutlass.read, rocblas.read, composable_kernel.read, plain_table.read, triton.read)
_SUFFIXES = (".json", ".csv", ".tsv", ".txt", ".log", ".out")
_KNOWN = (
    "Warpwatch imports asv results, the JSON of pytest-benchmark, Google Benchmark and nvbench, the output of "
    "rocblas-bench, hipblaslt-bench and Composable Kernel, the CSV of CUTLASS and Triton, its own exports, "
    "and a table with the columns benchmark, value and unit."
)


def read_path(path: Path, options: ImportOptions) -> list[Imported]:
    """One for each file. In a folder, a file that holds no results is named and passed over."""
    if options.unit:
        given_unit(options.unit)
    try:
        return _read_folder(path, options) if path.is_dir() else [_read_file(path, options)]
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from error


def _read_folder(path: Path, options: ImportOptions) -> list[Imported]:
    files = []
    for file in _candidates(path):
        try:
            files.append(_read_file(file, options))
        except UnknownFormatError:
            files.append(Imported(rows=(), notes=(f"Passed over {file}, which holds no results in a known format.",)))
    if not any(file.rows for file in files):
        is_store = any(path.glob("warpwatch-v*"))
        advice = "It is a store: join it to another with `warpwatch store merge`." if is_store else _KNOWN
        raise UsageError(f"There are no results to import in {path}. {advice}")
    return files


def _candidates(folder: Path) -> list[Path]:
    # Beside an asv project's results lie its sources, environments and site, with thousands of other files.
    is_project = any((folder / name).exists() for name in ("asv.conf.json", ".asv", "env", "html"))
    roots = (folder / "results", folder / ".asv" / "results") if is_project else ()
    root = next(filter(_is_asv_results, roots), folder)
    paths = []
    for path in _walk(root):
        paths.append(path)
        if len(paths) > MAX_FILES:
            raise UsageError(f"{folder} holds more than the limit of {MAX_FILES:,} files. Import it in parts.")
    return paths


def _is_asv_results(folder: Path) -> bool:
    return (folder / "benchmarks.json").is_file() and any(folder.glob("*/machine.json"))


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(root, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith(".") or name == ".benchmarks")
        of_asv = {"machine.json", "asv.conf.json"} | ({"benchmarks.json"} if _is_asv_results(Path(parent)) else set())
        for name in sorted(set(names) - of_asv):
            path = Path(parent, name)
            if path.suffix.lower() in _SUFFIXES and not name.startswith(".") and path.is_file():
                yield path


def _read_file(path: Path, options: ImportOptions) -> Imported:
    source = read_source(path)
    document = read_document(source)
    imported = _read_json(document, options) if document else _read_text(source, options)
    if imported is None:
        raise UnknownFormatError(f"{path} is in no format that is known. {_KNOWN}")
    if not imported.rows and not imported.commits:
        raise UnknownFormatError(f"{path} holds no results. Check that the benchmark ran to its end.")
    notes = list(imported.notes)
    if options.commit and any(row.commit not in ("", options.commit) for row in imported.rows):
        notes.append("Results that name their own commit keep it: --commit is for those that name none.")
    if not options.commit and not all(row.commit for row in imported.rows):
        notes.append("Results that name no commit are part of no history. Give --commit to place them in one.")
    rows = tuple(
        replace(row, commit=row.commit or options.commit, cell=options.cell or row.cell)
        if options.cell or (options.commit and not row.commit)
        else row
        for row in imported.rows
    )
    return replace(imported, rows=rows, notes=tuple(notes))


def _read_json(document: Document, options: ImportOptions) -> Imported | None:
    data = document.data
    if not isinstance(data, dict):
        return None
    if asv.recognises(data):
        return asv.read(document)
    if own_export.recognises(data):
        return own_export.read_json(document)
    entries = data.get("benchmarks")
    first = entries[0] if isinstance(entries, list) and entries and isinstance(entries[0], dict) else {}
    for reader in (google_benchmark, pytest_benchmark, nvbench):
        if reader.recognises(data, first):
            imported: Imported = reader.read(document, options)
            return imported
    return None


def _read_text(source: Source, options: ImportOptions) -> Imported | None:
    return next((imported for read in _TEXT_READERS if (imported := read(source, options)) is not None), None)
