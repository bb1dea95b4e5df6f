"""`warpwatch doctor`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from warpwatch.cli.options import CellOption, JsonOption, MatrixOption, TimerOption
from warpwatch.cli.output import console, note, print_json, say
from warpwatch.errors import UsageError

if TYPE_CHECKING:
    from warpwatch.jobs.doctor import Diagnosis

_FAILED, _NOT_MEASURED = 1, 3


def doctor(
    selftest: Annotated[
        bool, typer.Option("--selftest", help="Prove the timer, the cache flush and the pairing on each GPU.")
    ] = False,
    cell: CellOption = None,
    matrix: MatrixOption = None,
    timer: TimerOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Say what this machine and each cell can do, and how to fix what they cannot. Pulls and builds no image.

    Example: warpwatch doctor --matrix matrix/vendor.toml
    """
    if selftest:
        if cell or matrix:
            raise UsageError("--selftest tests this machine's GPUs, not cells. Leave out --cell and --matrix.")
        raise typer.Exit(0 if _passes_selftest(timer, as_json) else _FAILED)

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


def _passes_selftest(timer: str, as_json: bool) -> bool:
    from warpwatch.jobs.selftest import selftest
    from warpwatch.measure.request import Request
    from warpwatch.reports.terminal.selftest import print_selftests

    tests = selftest(Request(timer=timer).timer, note)  # a Request refuses an unknown timer
    if as_json:
        print_json({"selftests": [{**asdict(test), "passed": test.passed} for test in tests]})
    else:
        print_selftests(console(), tests)
    return all(test.passed for test in tests)


def _show(diagnosis: "Diagnosis") -> None:
    _table(("this machine", "found", "advice"), [(f.subject, f.found or "none", f.fix) for f in diagnosis.machine])
    say("")
    if not diagnosis.cells:
        say("There is no project here, so there are no cells. `warpwatch init DIR` starts one.")
        return
    _table(("cell", "compiler", "can do here", "advice"), [(f.cell, f.compiler, f.can, f.fix) for f in diagnosis.cells])
    if short := [finding.cell for finding in diagnosis.cells if finding.falls_short]:
        say(f"\nThe matrix requires more of {', '.join(short)} than this machine can do.")


def _table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    from warpwatch.reports.terminal.style import new_table, plain

    table = new_table(*headings)
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table)
