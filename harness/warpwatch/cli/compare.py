"""The `compare` command."""

from typing import Annotated

import typer

from warpwatch.cli import options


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
    cell: options.CellOption = None,
    bench: options.BenchOption = None,
    store: options.StoreOption = None,
    matrix: options.MatrixOption = None,
    seed: options.SeedOption = None,
    warm: options.WarmOption = False,
    timer: options.TimerOption = "auto",
    json: options.JsonOption = False,
) -> None:
    """Paired verdicts between two revisions.

    Example: warpwatch compare main --threshold 2
    """
    from warpwatch.cli.output import console, print_json
    from warpwatch.cli.session import open_lab, open_store, seeded
    from warpwatch.jobs import compare as job
    from warpwatch.jobs.request import Request
    from warpwatch.reports.terminal_compare import print_comparison
    from warpwatch.store.exporters.json_ import json_ready

    fraction = None if threshold is None else threshold / 100
    request = Request(bench=bench or "", warm=warm, timer=timer, threshold=fraction, skip_identical=skip_identical)
    with open_lab(matrix) as lab:
        outcome = job.compare(lab, open_store(lab.project, store), base, head, cell, seeded(request, seed), base_cell)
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
    raise typer.Exit(outcome.exit_status)
