"""`warpwatch explain`."""

from warpwatch.cli.compare import BaseArgument, Comparing, HeadArgument, as_document, title_of
from warpwatch.cli.options import with_option_group
from warpwatch.cli.output import console, print_json


@with_option_group
def explain(session: Comparing, base: BaseArgument, head: HeadArgument = None) -> None:
    """Say why cases changed: hardware counters, machine code and source lines.

    It times every case, and profiles those that changed. Exits with 0 whenever it could answer.

    Example: warpwatch explain main --bench Transpose
    """
    from warpwatch.jobs import explain as job
    from warpwatch.reports.terminal.explain import print_explanations

    outcome = session.compare(base, head, explain=True)
    if session.as_json:
        print_json({**as_document(outcome), **job.answers_of(outcome)})
    else:
        print_explanations(console(), title_of(outcome), outcome)
    raise session.finish(outcome, job.status_of(outcome))
