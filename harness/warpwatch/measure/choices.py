"""Which cells and cases a job covers."""

from collections.abc import Sequence

from warpwatch.errors import UsageError, suggestion
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project
from warpwatch.project.matrix import select_cells
from warpwatch.worker.protocol import CaseInfo


def choose_cells(project: Project, globs: Sequence[str] | None) -> list[Cell]:
    """By default, those that need no image."""
    if globs:
        return select_cells(project.cells, globs)
    if local := [cell for cell in project.cells if cell.image is None]:
        return local
    raise UsageError("Every cell of this matrix needs an image. Name the ones to run, or all with --cell '*'.")


def choose_cases(cases: Sequence[CaseInfo], pattern: str) -> list[CaseInfo]:
    if not cases:
        raise UsageError(
            "The suite has no benchmark. Add a Kernel with `cases`, or a function named time_*, track_* or peakmem_*."
        )
    chosen = [info for info in cases if info.matches(pattern)]
    # What a broken module would have held is unknown, so it may be what was asked for.
    if chosen := chosen or [info for info in cases if info.kind == "broken"]:
        return chosen
    names = list(dict.fromkeys(info.benchmark for info in cases))
    nearest = suggestion(pattern, [*names, *(part for name in names for part in name.split("."))])
    raise UsageError(f"--bench: no benchmark matches {pattern!r}.{nearest} The suite has {', '.join(names[:12])}.")
