"""`warpwatch export`."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from warpwatch.cli.options import BenchOption, CellOption, JsonOption, StoreOption
from warpwatch.cli.output import note
from warpwatch.formats.writers import FORMATS

Format = StrEnum("Format", list(FORMATS))  # type: ignore[misc]


def export(
    format_: Annotated[
        Format | None, Option("--format", case_sensitive=False, help="Default: csv, or json for a .json file.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PATH", help="Default: standard output, or asv-results/ for asv."),
    ] = None,
    cell: CellOption = None,
    bench: BenchOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the stored results as CSV, as JSON, or as a results folder for stock asv.

    Example: warpwatch export --format csv --cell 'cuda/*' -o results.csv
    """
    from warpwatch.jobs import export as job
    from warpwatch.store.loading import existing_store

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if written := job.export(existing_store(store), format_, output, cell or (), bench, as_json=as_json):
        count = "" if written.results is None else f"{written.results:,} results to "
        note(f"Wrote {count}{written.path}. {written.advice}".rstrip())
