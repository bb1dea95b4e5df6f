"""The cells and cases that a job covers, where `warpwatch.selection` leaves that open."""

from collections.abc import Sequence

from warpwatch.errors import UsageError
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project
from warpwatch.project.matrix import select_cells
from warpwatch.records import case_of
from warpwatch.selection import asks_inside, case_matches, chosen_cases, in_shard
from warpwatch.worker.protocol import CaseInfo


def choose_cells(project: Project, globs: Sequence[str] | None) -> list[Cell]:
    """The cells that the globs choose, or with none those that need no image."""
    if globs:
        return select_cells(project.cells, globs)
    if local := [cell for cell in project.cells if cell.image is None]:
        return local
    raise UsageError("Every cell of this matrix needs an image. Name the ones to run, or all with --cell '*'.")


def of_shard(cases: Sequence[CaseInfo], shard: str) -> list[CaseInfo]:
    """What a broken module would have held is unknown, so every shard reports it."""
    return [info for info in cases if info.broken or in_shard(case_of(info), shard)]


def choose_cases(cases: Sequence[CaseInfo], pattern: str) -> list[CaseInfo]:
    if not cases:
        raise UsageError(
            "The suite has no benchmark. Add a Kernel with `cases`, or a function named time_*, track_* or peakmem_*."
        )
    broken = [info for info in cases if info.broken]
    # What a broken module would have held is unknown, so it may be what was asked for.
    if broken and not any(case_matches(case_of(info), pattern) for info in cases):
        return broken
    chosen = set(chosen_cases(list(map(case_of, cases)), pattern, "the suite"))
    return [info for info in cases if case_of(info) in chosen or (info.broken and asks_inside(info.benchmark, pattern))]
