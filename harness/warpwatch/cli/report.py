"""`warpwatch report`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from warpwatch.cli.options import CellOption, StoreOption
from warpwatch.cli.output import note


class Format(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    JUNIT = "junit"


_BY_SUFFIX = {".md": Format.MARKDOWN, ".markdown": Format.MARKDOWN, ".xml": Format.JUNIT}


def report(
    format_: Annotated[
        Format | None,
        Option("--format", case_sensitive=False, help="Default: markdown for .md, junit for .xml, else html."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PATH", help="Default: report.html, or standard output for the others."),
    ] = None,
    latest: Annotated[
        bool, Option("--latest", help="Report the newest results, even where there is a night to report.")
    ] = False,
    cell: CellOption = None,
    store: StoreOption = None,
) -> None:
    """Write a report of the last night, or of the newest results. Needs only a store.

    Example: warpwatch report --format html -o report.html
    """
    from warpwatch.jobs import report as job
    from warpwatch.store.loading import existing_store

    kind = format_ or _BY_SUFFIX.get(output.suffix.lower() if output else "", Format.HTML)
    summary, text = job.report(existing_store(store), kind.value, cell or (), latest=latest)
    output = output or Path("report.html" if kind is Format.HTML else "-")
    if output == Path("-"):
        sys.stdout.buffer.write(text.encode())
    else:
        job.write_text(output, text)
        note(f"Wrote {output}. {summary.headline}.")
