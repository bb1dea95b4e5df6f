"""`warpwatch export`."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

import typer

from warpwatch.cli.options import BenchOption, CellOption, JsonOption, StoreOption
from warpwatch.cli.output import note

_ASV_FOLDER = Path("asv-results")


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    ASV = "asv"


def export(
    format_: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="Default: csv, or json for a .json file.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="Default: standard output, or asv-results/ for asv."),
    ] = None,
    cell: CellOption = None,
    bench: BenchOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the stored results as CSV, as JSON, or as a results folder for stock asv.

    Example: warpwatch export --format csv --cell 'cuda/*' -o results.csv
    """
    from warpwatch.formats.destination import replacing_file
    from warpwatch.formats.writers.csv_ import write_csv
    from warpwatch.formats.writers.json_ import write_json
    from warpwatch.records import Commit
    from warpwatch.store.loading import existing_store
    from warpwatch.store.selecting import select_results

    source = existing_store(store)
    if format_ is None:
        format_ = Format.JSON if output and output.suffix.lower() == ".json" else Format.CSV

    def write(kind: Format, out: TextIO) -> None:
        results = select_results(source, cell or (), bench)
        if kind is Format.JSON:
            write_json(results, source.rows(Commit), out)
        else:
            write_csv(results, out)

    if format_ is Format.ASV:
        from warpwatch.formats.writers.asv import write_asv

        output = output or _ASV_FOLDER
        count = write_asv(select_results(source, cell or (), bench), source.rows(Commit), output)
        note(f"Wrote {count:,} results to {output}. Name it as results_dir in asv.conf.json.")
    elif output == Path("-"):
        output = None
    elif output:
        with replacing_file(output) as file:
            write(format_, file)
        note(f"Wrote {output}.")
    if as_json or output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write(Format.JSON if as_json else format_, sys.stdout)
