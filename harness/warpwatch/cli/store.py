"""`warpwatch store verify`, `compact` and `merge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Typer

from warpwatch.cli.options import JsonOption, StoreOption
from warpwatch.cli.output import note, print_json, say
from warpwatch.errors import BAD_USAGE, OK

if TYPE_CHECKING:
    from warpwatch.store.upkeep import Compaction, Merge, Verification

app = Typer(help="Verify, compact or merge stores.\n\nExample: warpwatch store verify", no_args_is_help=True)


@app.command()
def verify(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Check every file against its checksum, and set the damaged ones aside. Exits 2 if there were any.

    Example: warpwatch store verify --store results
    """
    from warpwatch.store import upkeep
    from warpwatch.store.loading import existing_store

    outcome = upkeep.verify(existing_store(store))
    summary = f"Sound files: {outcome.files:,}; damaged: {len(outcome.damaged):,}. Rows: {_counts(outcome.rows)}."
    _finish(outcome, summary, as_json)


@app.command()
def compact(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Join small files into large ones. Others may read and write the store meanwhile.

    Example: warpwatch store compact
    """
    from warpwatch.store import upkeep
    from warpwatch.store.loading import existing_store

    outcome = upkeep.compact(existing_store(store))
    _finish(outcome, f"Files before: {outcome.files_before:,}; after: {outcome.files_after:,}.", as_json)


@app.command()
def merge(
    others: Annotated[list[Path], Argument(metavar="DIR...", help="The stores to read. They are not changed.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add other stores' rows to this one. No row is added twice.

    Example: warpwatch store merge h100/results mi300/results --store results
    """
    from warpwatch.store import upkeep
    from warpwatch.store.loading import store_at
    from warpwatch.store.tables import Store

    target = store_at(store)
    outcome = upkeep.merge(target, [Store(path) for path in others])
    _finish(outcome, f"Added to {target.path}: {_counts(outcome.added)}.", as_json)


def _counts(rows: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {table}" for table, count in rows.items()) or "none"


def _finish(outcome: "Verification | Compaction | Merge", summary: str, as_json: bool) -> None:
    for damage in outcome.damaged:
        fate = f"It is set aside as {damage.moved_to}" if damage.moved_to else "It is left where it is"
        note(f"{damage.file} is damaged: {damage.reason}. {fate}. To get its rows back, merge a copy of the store.")
    if as_json:
        print_json(outcome)
    else:
        say(summary)
    raise Exit(BAD_USAGE if outcome.damaged else OK)
