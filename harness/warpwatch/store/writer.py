"""Takes rows from any thread, and stores them every few seconds while a job runs."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Self, TypeVar

from warpwatch.project.git import Repository
from warpwatch.store.tables import Store

_Record = TypeVar("_Record")
_FLUSH_SECONDS = 5.0
_ANCESTORS = 2000


class RowWriter:
    """A context manager that stores whatever has come when it is left, after an interruption too."""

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
        """Stores the commits and their ancestors, so that the store alone knows their order."""
        self._store.append_new([repository.history(commits, len(commits) + _ANCESTORS)])

    def rows(self, kind: type[_Record]) -> list[_Record]:
        return [row for row in self._rows if isinstance(row, kind)]

    def follow(self, tasks: Iterable[Future[None]]) -> None:
        """Stores rows as they come, until all the tasks are done or one raises."""
        for _ in self.as_completed(tasks):
            pass

    def as_completed(self, tasks: Iterable[Future[None]]) -> Iterator[Future[None]]:
        """Yields each task once it is done and its rows are stored, and raises if it did."""
        pending = set(tasks)
        while pending:
            done, pending = wait(pending, timeout=_FLUSH_SECONDS, return_when=FIRST_COMPLETED)
            self.flush()
            for task in done:
                task.result()
                yield task

    def flush(self) -> None:
        with self._lock:
            if fresh := self._rows[self._stored :]:
                self._store.append(fresh)
                self._stored += len(fresh)
