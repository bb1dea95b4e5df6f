"""`warpwatch nightly`."""

from pathlib import Path
from typing import Annotated

import typer

from warpwatch.cli import options
from warpwatch.cli.agent import with_fleet
from warpwatch.cli.bisect import budget_seconds
from warpwatch.cli.output import note, print_json, say
from warpwatch.fleet.connection import Connection


@with_fleet
def nightly(
    branch: Annotated[
        str, typer.Option("--branch", metavar="REV", help="What to measure. Default: the project's first branch.")
    ] = "",
    budget: Annotated[
        str, typer.Option("--budget", metavar="TIME", help="For all the bisections together, as in 20m. 0 is none.")
    ] = "1h",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For the reports. Default: the store's report/."),
    ] = None,
    name: Annotated[
        str, typer.Option("--night", metavar="NAME", help="A name that the jobs of one pipeline share.")
    ] = "",
    collect: Annotated[
        bool, typer.Option("--collect", help="Measure nothing: conclude the night from its jobs' merged stores.")
    ] = False,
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
    """Measure the branch in every cell, pair it with the baselines, confirm, bisect and write the reports.

    Exits with 1 for as long as a regression is neither fixed nor accepted. When something has changed, the summary is
    posted to the address in WARPWATCH_WEBHOOK.

    Example: warpwatch nightly --budget 30m -o report
    """
    from warpwatch.cli.session import open_executor, open_store
    from warpwatch.formats.writers.json_ import json_ready
    from warpwatch.jobs import nightly as job
    from warpwatch.jobs.report import Format, write_reports
    from warpwatch.measure.request import Request
    from warpwatch.project.config import load_project
    from warpwatch.reports import webhook
    from warpwatch.reports.terminal.summary import summary_lines

    address = webhook.take_address()
    seconds = budget_seconds(budget or "1h") or 0.0
    plan = job.Plan(globs=cell or (), branch=branch, name=name, seed=seed, budget=seconds)
    request = Request(bench=bench or "", warm=warm, timer=timer)
    project = load_project(matrix=matrix)
    target = open_store(project, store)
    if collect:
        outcome = job.collect(project, target, plan)
    else:
        with open_executor(matrix, fleet) as executor:
            outcome = job.nightly(executor, target, plan, request)
    summary, folder = outcome.summary, output or target.path / "report"
    if as_json:
        document = {
            "head": summary.head[0],
            "headline": summary.headline,
            "news": outcome.news,
            "alarms": [json_ready(alarm) for alarm in summary.alarms],
            "verdicts": [json_ready(row) for row in summary.verdicts],
            "unmeasured": summary.unmeasured,
            "notes": [{"cells": cells, "text": text} for cells, text in summary.notes],
        }
        print_json(document)
    else:
        say("\n".join(summary_lines(summary)))
    if address and outcome.news and (problem := webhook.post(address, summary, outcome.exit_status)):
        note(f"Warning: the webhook did not get the summary: {problem}. Check {webhook.VARIABLE}.")
    files: dict[Format, str] = {"html": "index.html", "markdown": "summary.md", "junit": "junit.xml"}
    write_reports(target, summary, {kind: folder / file for kind, file in files.items()})
    note(f"The reports are in {folder}.")
    raise typer.Exit(outcome.exit_status)
