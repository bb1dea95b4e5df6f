"""`warpwatch detect`."""

from pathlib import Path
from typing import Annotated

import typer

from warpwatch.cli.options import JsonOption
from warpwatch.cli.output import print_json, say
from warpwatch.errors import UsageError


def detect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with the columns series, position and value.")],
    threshold: Annotated[
        float, typer.Option("--threshold", metavar="PERCENT", help="The smallest step to report.")
    ] = 0.5,
    exact: Annotated[bool, typer.Option("--exact", help="The values have no noise: report every difference.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find the change points in a table. Needs no project and no store.

    A position is the first point of the new level. A suspect is a jump too recent to tell from a spike.

    Example: warpwatch detect history.csv --json
    """
    from warpwatch.jobs.detect import detect_in_file
    from warpwatch.reports import words
    from warpwatch.reports.terminal.changes import aligned
    from warpwatch.text import counted, quantity

    if not 0 <= threshold < float("inf"):
        raise UsageError(f"--threshold is a percentage, zero or more, not {threshold}.")
    found = detect_in_file(file, least_step=threshold / 100, exact=exact)
    kinds = {"changes": found.changes, "suspects": found.suspects}
    if as_json:
        print_json({**vars(found), **{kind: [vars(point) for point in points] for kind, points in kinds.items()}})
        return
    rows = [
        [
            point.series,
            str(point.position),
            f"{quantity(point.before)} → {quantity(point.after)}",
            words.size(point),
            "suspect" * (kind == "suspects")
            or f"at {point.earliest} to {point.latest}" * (point.earliest != point.latest),
        ]
        for kind, points in kinds.items()
        for point in points
    ]
    if rows:
        say("\n".join(aligned([["series", "position", "level", "change", ""], *rows])))
    say(
        f"{counted(len(found.changes), 'change')} and {counted(len(found.suspects), 'suspect')} "
        f"in {found.series:,} series, {counted(found.points, 'point')}."
    )
