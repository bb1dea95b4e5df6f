"""`warpwatch compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from warpwatch.cli.options import StrictOption, with_option_group
from warpwatch.cli.output import console, note, print_json
from warpwatch.cli.session import Session


@with_option_group
def compare(
    session: Session,
    base: Annotated[str, Argument(metavar="BASE", help="The revision to compare against.")],
    head: Annotated[
        str | None, Argument(metavar="[HEAD]", help="Default: the working tree.", show_default=False)
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="PERCENT", help="The smallest change that counts. Default: 1 on a device, 5 on the host."),
    ] = None,
    base_cell: Annotated[
        str | None, Option(metavar="CELL", help="Build BASE in this cell, to judge a toolchain.")
    ] = None,
    skip_identical: Annotated[
        bool, Option("--skip-identical", help="Do not run benchmarks whose two builds hold the same code.")
    ] = False,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write Markdown there.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML there.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report there.")] = None,
    strict: StrictOption = False,
) -> None:
    """Paired verdicts between two revisions.

    Example: warpwatch compare main --threshold 2
    """
    from warpwatch.analysis.status import strict_status
    from warpwatch.jobs import compare as job
    from warpwatch.reports.terminal.compare import print_comparison

    request = session.request(threshold, skip_identical=skip_identical)
    project, store = session.open()
    with session.executor(project) as executor:
        outcome = job.compare(executor, store, base, head, session.cell, request, base_cell)
    if session.as_json:
        rows = {"verdicts": outcome.verdicts, "results": outcome.head_results, "unmeasured": outcome.unmeasured}
        print_json(
            {"base": outcome.base, "head": outcome.head, **rows, "coverage": outcome.coverage, "caveat": outcome.caveat}
        )
    else:
        title = f"{'Uncommitted work' if outcome.dirty else outcome.head[:10]} against {outcome.base[:10]}"
        print_comparison(console(), title, outcome.verdicts, outcome.head_results, outcome.unmeasured, outcome.coverage)
    if outcome.caveat:
        note(f"Warning: {outcome.caveat}")
    if markdown or junit or html:
        from warpwatch.jobs.report import write_comparison

        write_comparison(store, project.file, outcome, {"markdown": markdown, "junit": junit, "html": html})
    doubt = outcome.caveat if outcome.doubted else ""
    raise Exit(strict_status(outcome.exit_status, outcome.coverage, doubt) if strict else outcome.exit_status)
