"""`warpwatch agent`."""

import socket
from typing import Annotated

from typer import Argument, Option

from warpwatch.cli.options import with_option_group
from warpwatch.cli.output import note
from warpwatch.cli.session import Tls
from warpwatch.fleet.connection import DEFAULT_PORT, DEFAULT_WAIT, LOOPBACK


@with_option_group
def agent(
    tls: Tls,
    scheduler: Annotated[
        str, Argument(metavar="[ADDRESS]", help="The scheduler's HOST:PORT.")
    ] = f"{LOOPBACK}:{DEFAULT_PORT}",
    serve: Annotated[bool, Option("--serve", help="Start the scheduler too, at ADDRESS.")] = False,
    slots: Annotated[
        int | None,
        Option("--slots", "--nthreads", min=0, metavar="N", help="Builds at a time. Default: one for each core."),
    ] = None,
    name: Annotated[str | None, Option(help="For progress and reasons. Default: the host's name.")] = None,
    host: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Where to listen. Default: the address that reaches the scheduler."),
    ] = None,
    wait: Annotated[
        float, Option("--wait", "--death-timeout", metavar="SECONDS", help="How long to wait for the scheduler.")
    ] = DEFAULT_WAIT,
    # dask-jobqueue passes these to whatever it starts. The batch system keeps the one, and ADDRESS says the other.
    memory_limit: Annotated[str, Option(hidden=True)] = "",
    protocol: Annotated[str, Option(hidden=True)] = "",
) -> None:
    """Offer this host's GPUs and cores to a fleet.

    Example: warpwatch agent --serve, and then warpwatch run --scheduler 127.0.0.1:8786
    """
    connection = tls.connection(scheduler, wait)  # first, since it says how to install Dask
    from warpwatch.fleet.agent import run_agent
    from warpwatch.fleet.offer import Offer

    run_agent(connection, Offer.of_this_host(name or socket.gethostname(), slots), note, serve=serve, host=host)
