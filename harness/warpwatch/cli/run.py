"""The `run` command."""

from typing import Annotated

import typer

from warpwatch.cli import options
from warpwatch.cli.agent import with_fleet
from warpwatch.fleet.connection import Connection


@with_fleet
def run(
    revisions: Annotated[
        str | None, typer.Argument(metavar="[REV or RANGE]", help="Default: the working tree.", show_default=False)
    ] = None,
    cell: options.CellOption = None,
    bench: options.BenchOption = None,
    store: options.StoreOption = None,
    matrix: options.MatrixOption = None,
    seed: options.SeedOption = None,
    warm: options.WarmOption = False,
    timer: options.TimerOption = "auto",
    json: options.JsonOption = False,
    fleet: Connection | None = None,
) -> None:
    """Build, check, time and store.

    Example: warpwatch run main~5..main --cell 'emu/*' --bench dense
    """
    from warpwatch.cli.output import console, print_json
    from warpwatch.cli.session import open_executor, open_store, seeded
    from warpwatch.formats.writers.json_ import json_ready
    from warpwatch.jobs import run as job
    from warpwatch.measure.request import Request
    from warpwatch.reports.terminal.run import print_run

    request = seeded(Request(bench=bench or "", warm=warm, timer=timer), seed)
    with open_executor(matrix, fleet) as executor:
        outcome = job.run(executor, open_store(executor.project, store), revisions, cell, request)
    if json:
        print_json({"results": [json_ready(row) for row in outcome.results], "unmeasured": outcome.unmeasured})
    else:
        print_run(console(), outcome.results, outcome.unmeasured)
    raise typer.Exit(outcome.exit_status)
