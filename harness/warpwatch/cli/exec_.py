"""`warpwatch exec`."""

from typing import Annotated

from typer import Argument, Exit, Option

from warpwatch.cli import options
from warpwatch.cli.output import note


def exec_(
    wrapper: Annotated[
        list[str] | None, Argument(metavar="[-- WRAPPER...]", help="A profiler or sanitizer, with its options.")
    ] = None,
    revision: Annotated[str | None, Option("--rev", metavar="REV", help="Default: the working tree.")] = None,
    untimed: Annotated[bool, Option("--untimed", help="Only the cases with timed=False: the small ones.")] = False,
    no_check: Annotated[bool, Option("--no-check", help="Do not compute the reference.")] = False,
    cell: options.CellOption = None,
    bench: options.BenchOption = None,
    matrix: options.MatrixOption = None,
    seed: options.SeedOption = None,
) -> None:
    """Launch cases once, under a profiler or a sanitizer.

    Example: warpwatch exec --bench 'Dense.*m=4096' -- ncu --set full
    """
    from warpwatch.jobs import execute as job
    from warpwatch.measure.request import Request
    from warpwatch.project.config import load_project

    how = job.Execution(wrapper or [], revision, check=not no_check, untimed_only=untimed)
    request = Request(bench=bench or "").seeded(seed)
    raise Exit(job.execute(load_project(matrix=matrix), cell, request, how, note))
