"""The command line. Commands import their jobs when they run, so that help is quick."""

import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer

import warpwatch
from warpwatch.cli import store
from warpwatch.cli.accept import accept
from warpwatch.cli.agent import agent
from warpwatch.cli.bisect import bisect
from warpwatch.cli.cells import cells
from warpwatch.cli.compare import compare
from warpwatch.cli.detect import detect
from warpwatch.cli.doctor import doctor
from warpwatch.cli.exec_ import exec_
from warpwatch.cli.export import export
from warpwatch.cli.import_ import import_
from warpwatch.cli.init import init
from warpwatch.cli.nightly import nightly
from warpwatch.cli.output import note, say
from warpwatch.cli.publish import publish
from warpwatch.cli.regressions import regressions
from warpwatch.cli.report import report
from warpwatch.cli.run import run
from warpwatch.errors import BAD_USAGE, UNMEASURED, CellUnavailableError, UsageError

app = Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
# The help lists the commands in this order.
for _command in (init, run, compare, bisect, nightly, regressions, accept, detect, report, publish, cells, doctor):
    app.command()(_command)
app.command("exec")(exec_)
app.command("import")(import_)
app.command()(export)
app.command()(agent)
app.add_typer(store.app, name="store")


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"warpwatch {warpwatch.__version__}")
        raise Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Build, check, time and compare GPU kernels, and find the commit behind a change.

    Exit status: 0 nothing wrong; 1 a regression, wrong result, crash or failed build; 2 bad usage, configuration or
    input; 3 a cell that was named or required could not be measured.
    """


def main() -> None:
    # Being terminated cleans up and stores what is done, as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="warpwatch")
    except (UsageError, CellUnavailableError) as error:
        note(f"Error: {error}")
        sys.exit(BAD_USAGE if isinstance(error, UsageError) else UNMEASURED)
