"""The `compare` command."""

from pathlib import Path
from typing import Annotated

import typer

from warpwatch.cli import options
from warpwatch.cli.agent import with_fleet
from warpwatch.fleet.connection import Connection


@with_fleet
def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The revision to compare against.")],
    head: Annotated[
        str | None, typer.Argument(metavar="[HEAD]", help="Default: the working tree.", show_default=False)
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="The smallest change that counts. Default: 1 on a device, 5 on the host."),
    ] = None,
    base_cell: Annotated[
        str | None, typer.Option(metavar="CELL", help="Build BASE in this cell, to judge a toolchain.")
    ] = None,
    skip_identical: Annotated[
        bool, typer.Option("--skip-identical", help="Do not run benchmarks whose two builds hold the same code.")
    ] = False,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write Markdown there.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML there.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report there.")] = None,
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
    """Paired verdicts between two revisions.

    Example: warpwatch compare main --threshold 2
    """
    from warpwatch.cli.output import console, print_json
    from warpwatch.cli.session import open_executor, open_store, seeded
    from warpwatch.formats.writers.json_ import json_ready
    from warpwatch.jobs import compare as job
    from warpwatch.measure.request import Request
    from warpwatch.reports.terminal.compare import print_comparison

    fraction = None if threshold is None else threshold / 100
    request = Request(bench=bench or "", warm=warm, timer=timer, threshold=fraction, skip_identical=skip_identical)
    with open_executor(matrix, fleet) as executor:
        target = open_store(executor.project, store)
        outcome = job.compare(executor, target, base, head, cell, seeded(request, seed), base_cell)
    if json:
        print_json(
            {
                "base": outcome.base,
                "head": outcome.head,
                "verdicts": [json_ready(row) for row in outcome.verdicts],
                "results": [json_ready(row) for row in outcome.head_results],
                "unmeasured": outcome.unmeasured,
            }
        )
    else:
        title = f"{'Uncommitted work' if outcome.dirty else outcome.head[:10]} against {outcome.base[:10]}"
        print_comparison(console(), title, outcome.verdicts, outcome.head_results, outcome.unmeasured)
    if markdown or junit or html:
        from warpwatch.jobs.report import write_comparison

        write_comparison(target, executor.project.file, outcome, {"markdown": markdown, "junit": junit, "html": html})
    raise typer.Exit(outcome.exit_status)
