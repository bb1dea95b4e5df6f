"""The stored results that --cell and --bench choose. A choice that matches nothing is a mistake."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from warpwatch.records import CaseKey, Result, case_of
from warpwatch.selection import chosen_cases, chosen_cells
from warpwatch.store.tables import Store

if TYPE_CHECKING:
    import pandas as pd


def stored_cells(store: Store, globs: Sequence[str]) -> list[str] | None:
    """The store's cells that the globs choose; with no glob None, which filters nothing."""
    if not globs:
        return None
    known = {cell for table in ("results", "nights") for cell in store.read(table, columns=["cell"])["cell"].unique()}
    return chosen_cells(sorted(known), globs)


def select_results(store: Store, cells: Sequence[str] = (), bench: str | None = None) -> Iterator[Result]:
    chosen = stored_cells(store, cells)
    if not bench:
        return store.scan(Result, cell=chosen)
    cases = _cases(store.read("results", columns=CaseKey._fields, cell=chosen), bench)
    rows = store.scan(Result, cell=chosen, benchmark={case.benchmark for case in cases})
    return (row for row in rows if case_of(row) in cases)


def select_frame(store: Store, columns: Sequence[str], cells: Sequence[str], bench: str) -> "pd.DataFrame":
    """The same choice as `select_results`, as a table with these columns."""
    frame = store.read("results", columns=columns, cell=stored_cells(store, cells))
    return frame[frame.set_index(list(CaseKey._fields)).index.isin(_cases(frame, bench))] if bench else frame


def _cases(frame: "pd.DataFrame", bench: str) -> set[CaseKey]:
    known = frame[list(CaseKey._fields)].drop_duplicates().itertuples(index=False)
    return set(chosen_cases([CaseKey(*row) for row in known], bench, "the store"))
