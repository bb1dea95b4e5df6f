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
    column: Annotated[
        list[str] | None,
        Option(
            metavar="HEADING=MEANING", help="A column's role, unit and direction: n=parameter, score=points:higher."
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show how the files are read, and store nothing.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store other tools' results. Importing twice adds nothing, and a bad file stores nothing.

    Reads asv, pytest-benchmark, Google Benchmark, nvbench, rocblas-bench, hipblaslt-bench, Composable Kernel,
    CUTLASS, Triton, rocprof, Nsight Compute, github-action-benchmark, plain tables and Warpwatch's own exports.
    It knows each by its content, and prints how it read each column.

    Example: warpwatch import build/gemm.json --commit HEAD
    """
    from warpwatch.jobs.import_ import import_files
    from warpwatch.reports.terminal.imports import import_lines
    from warpwatch.store.loading import store_at

    target = store_at(store)
    summary = import_files(target, paths, commit=commit, unit=unit, cell=cell, columns=column or (), dry_run=dry_run)
    for text in summary.notes[:_NOTES_SHOWN]:
        note(text)
    if len(summary.notes) > _NOTES_SHOWN:
        note(f"There are {len(summary.notes) - _NOTES_SHOWN:,} more notes, which --json lists.")
    if as_json:
        print_json({"store": str(target.path), **vars(summary)})
        return
    for line in import_lines(summary, target.path):
        say(line)
