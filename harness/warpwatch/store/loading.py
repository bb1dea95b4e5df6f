"""`warpwatch.load()`: the store as tidy pandas tables."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from warpwatch.errors import UsageError
from warpwatch.records import TABLES
from warpwatch.store.columns import columns_of
from warpwatch.store.tables import Store

if TYPE_CHECKING:
    import pandas as pd

Names = str | Sequence[str] | None


class Tables:
    """A store's tables, each read when it is first used. A filter applies to every table that has its column."""

    def __init__(self, store: Store, filters: dict[str, Any], columns: Sequence[str] | None = None) -> None:
        self._store = store
        self._filters = filters
        self._columns = columns

    def __repr__(self) -> str:
        return f"<Tables of {self._store.path}: {', '.join(TABLES)}>"

    @cached_property
    def results(self) -> "pd.DataFrame":
        """One row for each metric of each case, in each cell, at each commit."""
        return self._read("results", self._columns)

    @cached_property
    def builds(self) -> "pd.DataFrame":
        """One row for each build, with its log."""
        return self._read("builds")

    @cached_property
    def commits(self) -> "pd.DataFrame":
        """One row for each commit: its first parent, date, author and subject."""
        return self._read("commits")

    @cached_property
    def verdicts(self) -> "pd.DataFrame":
        """One row for each paired comparison of one metric of one case."""
        return self._read("verdicts")

    @cached_property
    def bisections(self) -> "pd.DataFrame":
        """One row for each search for the commit behind a change."""
        return self._read("bisections")

    @cached_property
    def nights(self) -> "pd.DataFrame":
        """One row for each stage of each cell's nightly job."""
        return self._read("nights")

    @cached_property
    def baselines(self) -> "pd.DataFrame":
        """One row for each case after each night: the commit that it is paired with next."""
        return self._read("baselines")

    @cached_property
    def alarms(self) -> "pd.DataFrame":
        """One row for each regression or failure after each night."""
        return self._read("alarms")

    def _read(self, table: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        known = columns_of(TABLES[table])
        filters = {name: value for name, value in self._filters.items() if name in known}
        return self._store.read(table, columns=columns, **filters)


def load(
    store: str | PathLike[str] | None = None,
    *,
    cell: Names = None,
    benchmark: Names = None,
    case: Names = None,
    metric: Names = None,
    device: Names = None,
    commit: Names = None,
    columns: Sequence[str] | None = None,
) -> Tables:
    """Open a store: by default the project's, or else `./results`.

    Each filter is an exact name or a list of them. `columns` limits `results` to those columns, which saves most
    of the time and memory on a long history. Times are in seconds.

    >>> load(metric="time", cell="cuda/sm_90").results.groupby("case")["value"].median()  # doctest: +SKIP
    """
    filters = dict(cell=cell, benchmark=benchmark, case=case, metric=metric, device=device, commit=commit)  # noqa: C408
    return Tables(existing_store(store), filters, columns)


def store_at(path: str | PathLike[str] | None) -> Store:
    """The store that the user named, or the default one."""
    if path is not None:
        return Store(path)
    from warpwatch.project.config import default_store

    return Store(default_store())


def existing_store(path: str | PathLike[str] | None) -> Store:
    """As `store_at`, for a reader: a mistyped folder must not pass for an empty history."""
    store = store_at(path)
    if not store.exists() and not store.path.is_dir():
        raise UsageError(
            f"There is no store at {store.path}. Check the path, or fill it with `warpwatch run` or `warpwatch import`."
        )
    return store
