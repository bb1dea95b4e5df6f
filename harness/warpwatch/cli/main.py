"""The command line. Commands import their jobs when they run, so that help is quick."""

import signal
import sys
from typing import Annotated

import typer

import warpwatch
from warpwatch.cli import (
    accept,
    agent,
    bisect,
    cells,
    compare,
    detect,
    doctor,
    exec_,
    export,
    import_,
    init,
    nightly,
    publish,
    regressions,
    report,
    run,
    store,
)
from warpwatch.cli.output import note, say
from warpwatch.errors import CellUnavailableError, UsageError

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
app.command("init")(init.init)
app.command("run")(run.run)
app.command("compare")(compare.compare)
app.command("bisect")(bisect.bisect)
app.command("nightly")(nightly.nightly)
app.command("regressions")(regressions.regressions)
app.command("accept")(accept.accept)
app.command("detect")(detect.detect)
app.command("report")(report.report)
app.command("publish")(publish.publish)
app.command("cells")(cells.cells)
app.command("doctor")(doctor.doctor)
app.command("exec")(exec_.execute)
app.command("import")(import_.import_results)
app.command("export")(export.export)
app.command("agent")(agent.agent)
app.add_typer(store.app, name="store")


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"warpwatch {warpwatch.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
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
        sys.exit(2 if isinstance(error, UsageError) else 3)
