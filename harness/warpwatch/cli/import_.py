"""`warpwatch import`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warpwatch.cli.options import JsonOption, StoreOption
from warpwatch.cli.output import note, print_json, say
from warpwatch.errors import UsageError

if TYPE_CHECKING:
    from warpwatch.records import Commit

_NOTES_SHOWN = 20


def import_results(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Result files, or folders of them.")],
    commit: Annotated[
        str, typer.Option("--commit", metavar="REV", help="The commit that was measured, where a file names none.")
    ] = "",
    unit: Annotated[
        str, typer.Option("--unit", metavar="UNIT", help="The unit, where a file gives none: ms, us, GB/s, TFLOPS.")
    ] = "",
    cell: Annotated[str, typer.Option("--cell", metavar="NAME", help="Store the results under this cell.")] = "",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store other tools' results. Importing twice adds nothing, and a bad file stores nothing.

    Reads asv, pytest-benchmark, Google Benchmark, nvbench, rocblas-bench, hipblaslt-bench, Composable Kernel,
    CUTLASS, Triton, plain tables and Warpwatch's own exports, and knows each by its content.

    Example: warpwatch import build/gemm.json --commit HEAD
    """
    from warpwatch.formats.importing import ImportOptions, import_paths
    from warpwatch.formats.writers.json_ import json_ready
    from warpwatch.store.loading import store_at

    target = store_at(store)
    commit, history = _from_repository(commit)
    options = ImportOptions(
        commit=commit, unit=unit, cell=cell, cell_of_environment=lambda name: "" if cell else _cell_of(name)
    )
    summary = import_paths(target, paths, options, history)
    for text in summary.notes[:_NOTES_SHOWN]:
        note(text)
    if len(summary.notes) > _NOTES_SHOWN:
        note(f"There are {len(summary.notes) - _NOTES_SHOWN:,} more notes, which --json lists.")
    if as_json:
        print_json({"store": str(target.path), **json_ready(summary)})
        return
    files = "1 file" if summary.files == 1 else f"{summary.files:,} files"
    say(
        f"Read {summary.read:,} results from {files} ({', '.join(summary.formats)}): "
        f"{summary.added:,} added to {target.path}, {summary.read - summary.added:,} already there."
    )


def _cell_of(environment: str) -> str:
    """Importing needs only a store, so a project that is missing or unfinished has no say."""
    from warpwatch.jobs.import_ import cell_of
    from warpwatch.project.config import load_project

    try:
        return cell_of(load_project(), environment)
    except UsageError:
        return ""


def _from_repository(revision: str) -> "tuple[str, list[Commit]]":
    """The revision's full hash, and the commits that put the results in order. Outside a repository, neither."""
    from warpwatch.jobs.import_ import HISTORY_DEPTH
    from warpwatch.project.git import Repository

    try:
        repository = Repository(Path.cwd())
    except UsageError:
        return revision, []
    if re.fullmatch("[0-9a-f]{4,64}", revision) and repository.find(revision) is None:
        note(f"{revision} is no commit of {repository.root}, so it is kept as it was given.")
        return revision, []
    tip = repository.resolve(revision) if revision else repository.find("HEAD")
    if tip is None:
        return "", []
    return revision and tip, repository.history([tip], HISTORY_DEPTH)
