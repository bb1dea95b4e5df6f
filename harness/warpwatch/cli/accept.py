"""`warpwatch accept`."""

from typing import Annotated

from typer import Argument, Option

from warpwatch.cli.options import BenchOption, CellOption, JsonOption, StoreOption
from warpwatch.cli.output import note, print_json, say
from warpwatch.text import counted


def accept(
    commit: Annotated[str, Argument(metavar="COMMIT", help="The culprit, or any commit in the change's range.")],
    reason: Annotated[str, Option("--reason", "-m", metavar="TEXT", help="Why the regression is worth it.")],
    metric: Annotated[str, Option("--metric", metavar="NAME", help="Only this metric.")] = "",
    unchecked: Annotated[
        bool, Option("--unchecked", help="Accept only that cases skip from this commit on, or cannot be compared.")
    ] = False,
    cell: CellOption = None,
    bench: BenchOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept what a commit made worse. The reason goes into warpwatch-accepted.toml, for the team to review and commit.

    Example: warpwatch accept 3f2a9c1 --bench Dense --reason "Accumulates in fp32 now"
    """
    from warpwatch.jobs import regressions as job
    from warpwatch.store.loading import existing_store, store_at

    source = existing_store(store) if store else store_at(None)
    done = job.accept(source, commit, reason, cells=cell or (), bench=bench or "", metric=metric, unchecked=unchecked)
    if not done.changes and not unchecked:
        note("The stored history shows no open change at that commit. The next night applies it to its own alarms.")
    if as_json:
        entry = done.entry.model_dump(mode="json")
        print_json({"file": str(done.path), "added": done.added, **entry, "changes": done.changes})
    elif done.added:
        closed = f" ({counted(len(done.changes), 'change')})" if done.changes else ""
        say(f"Accepted {done.entry.commit[:10]}{closed}. Commit {done.path} for the team and the nightly job.")
    else:
        say(f"{done.path} accepts that already.")
