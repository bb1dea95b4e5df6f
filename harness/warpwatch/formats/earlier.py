"""Finds results that an earlier release imported under other names or units, so that they are not stored twice."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from warpwatch.formats.measurements import IMPORTED_CELL
from warpwatch.formats.readers import triton
from warpwatch.records import Result
from warpwatch.store.columns import row_ids
from warpwatch.store.tables import Store


class EarlierImports:
    """A line of a file is known by a value of it that the store has for the same commit and a compatible case."""

    def __init__(self, store: Store, rows: Sequence[Result], cell: str) -> None:
        self._cell = cell
        old = store.rows(Result, outdated="reading", commit={row.commit for row in rows})
        unchanged = set(map(_content, rows)) if old else set()
        self._unchanged: Counter[int] = Counter()
        self._others: dict[tuple[str, str], list[Result]] = defaultdict(list)
        for row in old:
            if (content := _content(row)) in unchanged:
                self._unchanged[content] += 1
            else:
                self._others[row.commit, _mark(row)].append(row)

    def without_known(self, rows: Sequence[Result]) -> list[Result]:
        """Drop the rows of known lines. Those that are stored as they stand stay, since the store counts equal rows."""
        if not self._unchanged and not self._others:
            return list(rows)
        kept = []
        for line in _lines(rows):
            unchanged = [row for row in line if self._take_unchanged(row)]
            others = [row for row in line if row not in unchanged and self._take_other(row)]
            kept += unchanged if unchanged or others else line
        return kept

    def _take_unchanged(self, row: Result) -> bool:
        content = _content(row)
        self._unchanged[content] -= 1
        return self._unchanged[content] >= 0

    def _take_other(self, row: Result) -> bool:
        candidates = self._others.get((row.commit, _mark(row)), [])
        for index, old in enumerate(candidates):
            if self._is_same(old, row):
                del candidates[index]
                return True
        return False

    def _is_same(self, old: Result, new: Result) -> bool:
        before, after = _parameters(old), _parameters(new)
        if any(before[name] != after[name] for name in before.keys() & after.keys()):
            return False
        if old.source == triton.FORMAT:
            # That reader took any table of numbers, named it after its file, and chose the cell.
            is_named = old.benchmark == new.benchmark or new.benchmark in old.case
            return is_named and old.cell == (self._cell or IMPORTED_CELL)
        same = ("source", "cell", "benchmark", "device", "run")
        return all(getattr(old, name) == getattr(new, name) for name in same) and before.get("") == after.get("")


def _content(row: Result) -> int:
    return row_ids([row])[0]


def _mark(row: Result) -> str:
    return f"{row.reason} {row.case}" if row.value is None else f"{row.value:.9g}"


def _parameters(row: Result) -> dict[str, str]:
    pairs = (part.rpartition("=") for part in row.case.split(", ") if part)
    return {name.casefold(): value for name, _, value in pairs}


def _lines(rows: Sequence[Result]) -> Iterator[list[Result]]:
    """Group the results that came from one line: they follow each other, are of one case, and repeat no metric."""
    line: list[Result] = []
    for row in rows:
        is_same_case = line and (row.commit, row.benchmark, row.case) == (
            line[0].commit,
            line[0].benchmark,
            line[0].case,
        )
        if line and (not is_same_case or any(row.metric == other.metric for other in line)):
            yield line
            line = []
        line.append(row)
    if line:
        yield line
