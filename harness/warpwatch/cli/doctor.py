"""`warpwatch doctor`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from warpwatch.cli.options import CellOption, JsonOption, MatrixOption
from warpwatch.cli.output import console, print_json, say
from warpwatch.errors import UsageError
from warpwatch.reports.text import printable

if TYPE_CHECKING:
    from warpwatch.jobs.doctor import Diagnosis

_NOT_MEASURED = 3


def doctor(cell: CellOption = None, matrix: MatrixOption = None, as_json: JsonOption = False) -> None:
    """Say what this machine and each cell can do, and how to fix what they cannot. Pulls and builds no image.

    Example: warpwatch doctor --matrix matrix/vendor.toml
    """
    from warpwatch.jobs.doctor import diagnose
    from warpwatch.project.config import find_project_file, load_project
    from warpwatch.project.matrix import read_matrix, select_cells

    cells = read_matrix(matrix) if matrix else load_project().cells if find_project_file() else ()
    if cell and not cells:
        raise UsageError("--cell: there is no project here, so there are no cells. Run this in one, or give --matrix.")
    diagnosis = diagnose(select_cells(cells, cell) if cell else cells)
    if as_json:
        print_json(asdict(diagnosis))
    else:
        _show(diagnosis)
    if any(finding.falls_short for finding in diagnosis.cells):
        raise typer.Exit(_NOT_MEASURED)


def _show(diagnosis: "Diagnosis") -> None:
    _table(("This machine", "Found", "Advice"), [(f.subject, f.found or "none", f.fix) for f in diagnosis.machine])
    say("")
    if not diagnosis.cells:
        say("There is no project here, so there are no cells. `warpwatch init DIR` starts one.")
        return
    _table(("Cell", "Compiler", "Can do here", "Advice"), [(f.cell, f.compiler, f.can, f.fix) for f in diagnosis.cells])
    if short := [finding.cell for finding in diagnosis.cells if finding.falls_short]:
        say(f"\nThe matrix requires more of {', '.join(short)} than this machine can do.")


def _table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    from rich.table import Column, Table

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console().print(table)
