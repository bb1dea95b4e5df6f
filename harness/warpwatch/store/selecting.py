"""The stored results that --cell and --bench choose."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from warpwatch.errors import UsageError, suggestion
from warpwatch.records import Result, full_name
from warpwatch.store.tables import Store


def select_results(store: Store, cells: Sequence[str] = (), bench: str | None = None) -> Iterator[Result]:
    """A choice that matches nothing is a mistake, not an empty export."""
    chosen = _cells(store, cells) if cells else None
    if bench is None:
        return store.scan(Result, cell=chosen)
    cases = _cases(store, chosen, bench)
    rows = store.scan(Result, cell=chosen, benchmark={benchmark for benchmark, _ in cases})
    return (row for row in rows if (row.benchmark, row.case) in cases)


def _cells(store: Store, globs: Sequence[str]) -> set[str]:
    known = list(store.read("results", columns=["cell"])["cell"].cat.categories)
    chosen: set[str] = set()
    for glob in globs:
        matches = {cell for cell in known if cell == glob or fnmatchcase(cell, glob)}
        if not matches:
            listed = ", ".join(known) or "none"
            raise UsageError(f"No stored cell matches {glob!r}. The store has: {listed}.{suggestion(glob, known)}")
        chosen |= matches
    return chosen


def _cases(store: Store, cells: set[str] | None, bench: str) -> set[tuple[str, str]]:
    try:
        pattern = re.compile(bench)
    except re.error as error:
        raise UsageError(f"--bench {bench!r} is not a regular expression: {error}.") from error
    frame = store.read("results", columns=["benchmark", "case"], cell=cells).drop_duplicates()
    known = list(frame.itertuples(index=False, name=None))
    cases = {(name, case) for name, case in known if pattern.search(full_name(name, case))}
    if not cases:
        raise UsageError(f"No stored benchmark matches {bench!r}.{suggestion(bench, {name for name, _ in known})}")
    return cases
