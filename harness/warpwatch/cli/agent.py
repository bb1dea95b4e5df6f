"""The `agent` command, and the options that send another command's job to a fleet."""

import functools
import inspect
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from warpwatch.errors import UsageError
from warpwatch.fleet.connection import DEFAULT_PORT, DEFAULT_WAIT, LOOPBACK, Connection

_Authority = Annotated[
    Path | None, typer.Option("--tls-ca-file", metavar="FILE", help="The certificate of the fleet's authority.")
]
_Certificate = Annotated[Path | None, typer.Option("--tls-cert", metavar="FILE", help="This host's certificate.")]
_Key = Annotated[Path | None, typer.Option("--tls-key", metavar="FILE", help="Its private key.")]
_NoTls = Annotated[bool, typer.Option("--no-tls", help="Go beyond loopback with no TLS, on a network that you trust.")]


def agent(
    scheduler: Annotated[
        str, typer.Argument(metavar="[ADDRESS]", help="The scheduler's HOST:PORT.")
    ] = f"{LOOPBACK}:{DEFAULT_PORT}",
    serve: Annotated[bool, typer.Option("--serve", help="Start the scheduler too, at ADDRESS.")] = False,
    slots: Annotated[
        int | None,
        typer.Option("--slots", "--nthreads", min=0, metavar="N", help="Builds at a time. Default: one for each core."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="For progress and reasons. Default: the host's name.")] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Where to listen. Default: the address that reaches the scheduler."),
    ] = None,
    wait: Annotated[
        float, typer.Option("--wait", "--death-timeout", metavar="SECONDS", help="How long to wait for the scheduler.")
    ] = DEFAULT_WAIT,
    tls_ca_file: _Authority = None,
    tls_cert: _Certificate = None,
    tls_key: _Key = None,
    no_tls: _NoTls = False,
    # dask-jobqueue passes these to whatever it starts. The batch system keeps the one, and ADDRESS says the other.
    memory_limit: Annotated[str, typer.Option(hidden=True)] = "",
    protocol: Annotated[str, typer.Option(hidden=True)] = "",
) -> None:
    """Offer this host's GPUs and cores to a fleet.

    Example: warpwatch agent --serve, and then warpwatch run --scheduler 127.0.0.1:8786
    """
    connection = Connection(
        scheduler=scheduler, ca_file=tls_ca_file, cert=tls_cert, key=tls_key, no_tls=no_tls, wait=wait
    )
    from warpwatch.cli.output import note
    from warpwatch.fleet.agent import run_agent
    from warpwatch.fleet.offer import Offer

    run_agent(connection, Offer.of_this_host(name or socket.gethostname(), slots), note, serve=serve, host=host)


def _connection(
    scheduler: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Build and measure on this scheduler's fleet.")
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help=f"How long to wait for a host for a cell. Default: {DEFAULT_WAIT:g}."),
    ] = None,
    tls_ca_file: _Authority = None,
    tls_cert: _Certificate = None,
    tls_key: _Key = None,
    no_tls: _NoTls = False,
) -> Connection | None:
    if scheduler is None:
        if wait is not None or tls_ca_file or tls_cert or tls_key or no_tls:
            raise UsageError("--wait and the TLS options are for a fleet. Add --scheduler, or leave them out.")
        return None
    wait = DEFAULT_WAIT if wait is None else wait
    return Connection(scheduler=scheduler, ca_file=tls_ca_file, cert=tls_cert, key=tls_key, no_tls=no_tls, wait=wait)


def with_fleet(command: Callable[..., None]) -> Callable[..., None]:
    """Shows the command's parameter `fleet` as --scheduler and its options."""
    ours = inspect.signature(_connection).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "fleet"]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        fleet = _connection(**{name: arguments.pop(name) for name in ours})
        command(**arguments, fleet=fleet)

    parameters = [*own, *ours.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
