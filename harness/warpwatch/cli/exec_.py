"""The `exec` command."""

from typing import Annotated

import typer

from warpwatch.cli import options


def execute(
    wrapper: Annotated[
        list[str] | None, typer.Argument(metavar="[-- WRAPPER...]", help="A profiler or sanitizer, with its options.")
    ] = None,
    revision: Annotated[str | None, typer.Option("--rev", metavar="REV", help="Default: the working tree.")] = None,
    untimed: Annotated[
        bool, typer.Option("--untimed", help="Only the cases with timed=False: the small ones.")
    ] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not compute the reference.")] = False,
    cell: options.CellOption = None,
    bench: options.BenchOption = None,
    matrix: options.MatrixOption = None,
    seed: options.SeedOption = None,
) -> None:
    """Launch cases once, under a profiler or a sanitizer.

    Example: warpwatch exec --bench 'Dense.*m=4096' -- ncu --set full
    """
    from warpwatch.cli.output import note
    from warpwatch.cli.session import seeded
    from warpwatch.jobs import execute as job
    from warpwatch.measure.request import Request
    from warpwatch.project.config import load_project

    how = job.Execution(wrapper or [], revision, check=not no_check, untimed_only=untimed)
    raise typer.Exit(
        job.execute(load_project(matrix=matrix), cell, seeded(Request(bench=bench or ""), seed), how, note)
    )
