"""`warpwatch run`."""

from typing import Annotated

from typer import Argument, Exit

from warpwatch.cli.options import StrictOption, with_option_group
from warpwatch.cli.output import console, print_json
from warpwatch.cli.session import Session

_Revisions = Annotated[
    str | None, Argument(metavar="[REV or RANGE]", help="Default: the working tree.", show_default=False)
]


@with_option_group
def run(session: Session, revisions: _Revisions = None, strict: StrictOption = False) -> None:
    """Build, check, time and store.

    Example: warpwatch run main~5..main --cell 'emu/*' --bench dense
    """
    from warpwatch.analysis.status import strict_status
    from warpwatch.jobs import run as job
    from warpwatch.reports.terminal.run import print_run

    request = session.request()
    project, store = session.open()
    with session.executor(project) as executor:
        outcome = job.run(executor, store, revisions, session.cell, request)
    if session.as_json:
        print_json(outcome)
    else:
        print_run(console(), outcome.results, outcome.unmeasured, outcome.coverage)
    raise Exit(strict_status(outcome.exit_status, outcome.coverage) if strict else outcome.exit_status)
