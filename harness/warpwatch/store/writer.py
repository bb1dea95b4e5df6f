"""Takes rows from any thread, and stores them as the job goes."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import Self, TypeVar

from warpwatch.project.git import Repository
from warpwatch.store.tables import Store

_Record = TypeVar("_Record")
_FLUSH_SECONDS = 5.0
_ANCESTORS = 2000


class RowWriter:
    """Whatever has come is stored on leaving, after an interruption too."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rows: list[object] = []
        self._stored = 0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    def add(self, row: object) -> None:
        self._rows.append(row)

    def add_history(self, repository: Repository, commits: Sequence[str]) -> None:
        """The commits and their ancestors, so that the store alone knows their order. A read-only store shows here."""
        self._store.append_new([repository.history(commits, len(commits) + _ANCESTORS)])

    def rows(self, kind: type[_Record]) -> list[_Record]:
        return [row for row in self._rows if isinstance(row, kind)]

    def follow(self, tasks: Iterable[Future[None]]) -> None:
        """Wait for them all, or for the first error."""
        pending = set(tasks)
        while pending:
            done, pending = wait(pending, timeout=_FLUSH_SECONDS, return_when=FIRST_EXCEPTION)
            for task in done:
                task.result()
            self.flush()

    def flush(self) -> None:
        with self._lock:
            if fresh := self._rows[self._stored :]:
                self._store.append(fresh)
                self._stored += len(fresh)
