"""`warpwatch import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warpwatch.cli.options import JsonOption, StoreOption
from warpwatch.cli.output import note, print_json, say

_NOTES_SHOWN = 20


def import_(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Result files, or folders of them.")],
    commit: Annotated[str, Option(metavar="REV", help="The commit that was measured, where a file names none.")] = "",
    unit: Annotated[str, Option(metavar="UNIT", help="The unit, where a file gives none: ms, us, GB/s, TFLOPS.")] = "",
    cell: Annotated[str, Option("--cell", metavar="NAME", help="Store the results under this cell.")] = "",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store other tools' results. Importing twice adds nothing, and a bad file stores nothing.

    Reads asv, pytest-benchmark, Google Benchmark, nvbench, rocblas-bench, hipblaslt-bench, Composable Kernel,
    CUTLASS, Triton, plain tables and Warpwatch's own exports, and knows each by its content.

    Example: warpwatch import build/gemm.json --commit HEAD
    """
    from warpwatch.jobs.import_ import import_files
    from warpwatch.store.loading import store_at

    target = store_at(store)
    summary = import_files(target, paths, commit=commit, unit=unit, cell=cell)
    for text in summary.notes[:_NOTES_SHOWN]:
        note(text)
    if len(summary.notes) > _NOTES_SHOWN:
        note(f"There are {len(summary.notes) - _NOTES_SHOWN:,} more notes, which --json lists.")
    if as_json:
        print_json({"store": str(target.path), **vars(summary)})
        return
    files = "1 file" if summary.files == 1 else f"{summary.files:,} files"
    say(
        f"Read {summary.read:,} results from {files} ({', '.join(summary.formats)}): "
        f"{summary.added:,} added to {target.path}, {summary.read - summary.added:,} already there."
    )
