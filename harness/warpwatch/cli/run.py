"""`warpwatch run`."""

from typing import Annotated

from typer import Argument, Exit, Option

from warpwatch.cli.options import (
    ShardOption,
    StrictOption,
    TimeLimitOption,
    note_empty_shard,
    part_of_the_suite,
    with_option_group,
)
from warpwatch.cli.output import console, note, print_json
from warpwatch.cli.session import Session

_Revisions = Annotated[
    str | None, Argument(metavar="[REV or RANGE]", help="Default: the working tree.", show_default=False)
]


@with_option_group
def run(
    session: Session,
    revisions: _Revisions = None,
    strict: StrictOption = False,
    quick: Annotated[bool, Option("--quick", help="Run each case once, to see that it works. Store nothing.")] = False,
    time_limit: TimeLimitOption = "",
    shard: ShardOption = "",
) -> None:
    """Build, check, time and store.

    Example: warpwatch run main~5..main --cell 'emu/*' --bench dense
    """
    from warpwatch.analysis.status import strict_status
    from warpwatch.jobs import run as job
    from warpwatch.reports.terminal.run import print_run

    request = session.request(quick=quick, **part_of_the_suite(time_limit, shard))
    project, store = session.open()
    with session.executor(project) as executor:
        outcome = job.run(executor, store, revisions, session.cell, request)
    if session.as_json:
        print_json(outcome)
    else:
        print_run(console(), outcome.results, outcome.unmeasured, outcome.coverage, outcome.predicted_results)
    note_empty_shard(shard, outcome.coverage)
    if quick:
        note("Each case ran once, so the times are rough, and nothing was stored.")
    raise Exit(strict_status(outcome.exit_status, outcome.coverage) if strict else outcome.exit_status)
