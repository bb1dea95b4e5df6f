"""`warpwatch publish`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from warpwatch.cli.options import BenchOption, CellOption, StoreOption
from warpwatch.cli.output import note


def publish(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Default: the project's html_dir.")
    ] = None,
    cell: CellOption = None,
    bench: BenchOption = None,
    store: StoreOption = None,
) -> None:
    """Write asv's web site from the store, with the report in it. Replaces only a site that this command made.

    Example: warpwatch publish -o site
    """
    import shlex

    from warpwatch.jobs import publish as job
    from warpwatch.store.loading import existing_store

    site = job.publish(existing_store(store), output, cell or (), bench)
    serve = shlex.join(["python", "-m", "http.server", "--bind", "127.0.0.1", "-d", str(site.folder)])
    for caveat in filter(None, (site.left_out, site.not_offline)):
        note(caveat)
    note(f"Wrote {site.points:,} results to {site.folder}. To look at it: {serve}")
