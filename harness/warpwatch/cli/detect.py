"""`warpwatch detect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from warpwatch.cli.options import JsonOption
from warpwatch.cli.output import print_json, say
from warpwatch.errors import UsageError


def detect(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with the columns series, position and value.")],
    threshold: Annotated[float, Option(metavar="PERCENT", help="The smallest step to report.")] = 0.5,
    exact: Annotated[bool, Option("--exact", help="The values have no noise: report every difference.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find the change points in a table. Needs no project and no store.

    A position is the first point of the new level. A suspect is a jump too recent to tell from a spike.
    With a column named machine, a small step that all of a machine's series take together is listed as the machine's.

    Example: warpwatch detect history.csv --json
    """
    from warpwatch.jobs.detect import detect_in_file
    from warpwatch.reports.terminal.changes import table_lines

    if not 0 <= threshold < float("inf"):
        raise UsageError(f"--threshold is a percentage, zero or more, not {threshold}.")
    found = detect_in_file(file, least_step=threshold / 100, exact=exact)
    if as_json:
        print_json(found)
    else:
        say("\n".join(table_lines(found)))
