"""`warpwatch bisect`."""

from typing import Annotated

import typer

from warpwatch.cli import options
from warpwatch.cli.agent import with_fleet
from warpwatch.cli.output import print_json, say
from warpwatch.errors import UsageError
from warpwatch.fleet.connection import Connection


@with_fleet
def bisect(
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A revision before the change.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A later one that has it.")],
    metric: Annotated[
        str,
        typer.Option(
            "--metric",
            metavar="NAME",
            help="time (the default), error (also for a wrong result or a crash), build, value, registers, spills, ...",
        ),
    ] = "",
    budget: Annotated[
        str, typer.Option("--budget", metavar="TIME", help="Stop after this long, as in 90s, 20m or 2h.")
    ] = "",
    threshold: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Ends closer than this are unchanged. Default: half of compare's."),
    ] = None,
    cell: options.CellOption = None,
    bench: options.BenchOption = None,
    store: options.StoreOption = None,
    matrix: options.MatrixOption = None,
    seed: options.SeedOption = None,
    warm: options.WarmOption = False,
    timer: options.TimerOption = "auto",
    as_json: options.JsonOption = False,
    fleet: Connection | None = None,
) -> None:
    """Find the commit behind a change. Of the chosen cells and benchmarks, it follows what differs most.

    Your checkout is never moved. After an interruption, the same command goes on where it stopped. Exits with 0 when
    it names a commit or finds no change, else with 3.

    Example: warpwatch bisect v1.2 main --bench Dense --budget 20m
    """
    from warpwatch.cli.session import open_executor, open_store
    from warpwatch.formats.writers.json_ import json_ready
    from warpwatch.jobs import bisect as job
    from warpwatch.measure.request import Request
    from warpwatch.project.checkout import open_repository
    from warpwatch.reports.terminal.bisection import bisection_lines

    fraction = None if threshold is None else threshold / 100
    request = Request(bench=bench or "", warm=warm, timer=timer, threshold=fraction)
    seconds = budget_seconds(budget)
    with open_executor(matrix, fleet) as executor:
        target = open_store(executor.project, store)
        found = job.bisect(executor, target, good, bad, cell, request, metric=metric, budget=seconds, seed=seed)
    if as_json:
        print_json({**json_ready(found), "commit": found.commit or None})
    else:
        repository = open_repository(executor.project)
        named = {commit: repository.history([commit], 1)[0] for commit in found.candidates[:20]}
        say("\n".join(bisection_lines(found, named)))
    raise typer.Exit(3 if found.outcome == "ambiguous" else 0)


def budget_seconds(text: str) -> float | None:
    """Convert --budget to seconds. A bare number is seconds already, and an empty value means no limit."""
    from humanfriendly import InvalidTimespan, parse_timespan

    try:
        return float(parse_timespan(text)) if text else None
    except (InvalidTimespan, OverflowError):
        raise UsageError(f"--budget: {text!r} is no length of time. Write it as 90s, 20m or 2h.") from None
