"""`warpwatch bisect`."""

from typing import Annotated

from typer import Argument, Exit, Option

from warpwatch.cli.options import seconds_of, with_option_group
from warpwatch.cli.output import print_json, say
from warpwatch.cli.session import Session
from warpwatch.errors import OK, UNMEASURED

_METRICS = "time, value, error (also for a failure), build, spills, predicted_time, ... Default: what differs most."


@with_option_group
def bisect(
    session: Session,
    good: Annotated[str, Argument(metavar="GOOD", help="A revision before the change.")],
    bad: Annotated[str, Argument(metavar="BAD", help="A later one that has it.")],
    metric: Annotated[str, Option(metavar="NAME", help=_METRICS)] = "",
    budget: Annotated[str, Option(metavar="TIME", help="Stop after this long, as in 90s, 20m or 2h.")] = "",
    threshold: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Ends closer than this are unchanged. Default: half of compare's."),
    ] = None,
) -> None:
    """Find the commit behind a change. Of the chosen cells and benchmarks, it follows what differs most.

    Your checkout is never moved. After an interruption, the same command goes on where it stopped. Exits with 0 when
    it names a commit or finds no change, else with 3.

    Example: warpwatch bisect v1.2 main --bench Dense --budget 20m
    """
    from warpwatch.jobs import bisect as job
    from warpwatch.metrics import metric_named
    from warpwatch.project.checkout import open_repository
    from warpwatch.reports.terminal.bisection import bisection_lines

    request, seconds, (project, store) = session.request(threshold), seconds_of(budget, "--budget"), session.open()
    with session.executor(project, wants_resources=metric_named(metric or "").origin == "binary") as executor:
        found = job.bisect(
            executor, store, good, bad, session.cell, request, metric=metric, budget=seconds, seed=session.seed
        )
    if session.as_json:
        print_json({**vars(found), "commit": found.commit or None})
    else:
        repository = open_repository(project)
        named = {commit: repository.history([commit], 1)[0] for commit in found.candidates[:20]}
        say("\n".join(bisection_lines(found, named)))
    raise Exit(UNMEASURED if found.outcome == "ambiguous" else OK)
