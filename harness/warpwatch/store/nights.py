"""Lets one night at a time work on a cell of a store."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from warpwatch.store import files
from warpwatch.store.tables import Store


@contextmanager
def holding_cells(store: Store, cells: Iterable[str], say: Callable[[str], None]) -> Iterator[None]:
    """Waits for any other night in these cells, since each night starts from what the one before it stored."""
    folder = files.tables_folder(store.path) / "nights"
    with ExitStack() as held:
        for cell in sorted(cells):  # in one order, so that two nights cannot wait for each other
            with files.writing_to(store.path):
                folder.mkdir(parents=True, exist_ok=True)
                lock = FileLock(folder / f".{hashlib.sha256(cell.encode()).hexdigest()[:16]}.lock")
                try:
                    held.enter_context(lock.acquire(blocking=False))
                except Timeout:
                    say(f"{cell}: waiting for another night that is using {store.path}")
                    held.enter_context(lock)
        yield
