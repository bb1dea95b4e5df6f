"""The command line. Commands import their jobs when they run, so that help is quick."""

import signal
import sys
from importlib import import_module
from typing import Annotated

from typer import Exit, Option, Typer

import warpwatch
from warpwatch.cli import store
from warpwatch.cli.output import note, say
from warpwatch.errors import BAD_USAGE, UNMEASURED, CellUnavailableError, UsageError

app = Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
# Each is a module with a function of the same name. The help lists them in this order.
_COMMANDS = (
    "init run compare bisect nightly regressions accept detect report publish cells doctor exec_ import_ export agent"
)
for _name in _COMMANDS.split():
    app.command(_name.removesuffix("_"))(getattr(import_module(f"{__package__}.{_name}"), _name))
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
