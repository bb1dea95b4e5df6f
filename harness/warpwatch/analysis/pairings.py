"""What the stored paired verdicts say of a step in a history."""

import math
from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from warpwatch.analysis.changes import ChangePoint
from warpwatch.analysis.series import Series
from warpwatch.records import SeriesKey, series_of

VERDICT_COLUMNS = (*SeriesKey._fields, "base", "head", "base_cell", "dirty", "low", "high")


class Pairings:
    def __init__(self, verdicts: pd.DataFrame | None, line: Sequence[str]) -> None:
        self._verdicts = pd.DataFrame(columns=list(VERDICT_COLUMNS)) if verdicts is None else verdicts
        self._line = line

    def bear_out(self, series: Series, changes: Sequence[ChangePoint], index: int) -> bool | None:
        """Whether the newest pairing across this step, and across no other, found it. None if none can tell."""
        ratio = changes[index].ratio
        if ratio is None or ratio == 1:
            return None
        places = series.places
        first = places[changes[index - 1].latest] if index else 0
        last = places[changes[index + 1].earliest - 1] if index + 1 < len(changes) else math.inf
        good, bad = places[changes[index].earliest - 1], places[changes[index].latest]
        for base, head, low, high in reversed(self._spans.get(series_of(series), ())):
            if first <= base <= good and bad <= head <= last:
                least, most = sorted((bound - 1) / (ratio - 1) for bound in (low, high))  # as shares of the step
                if most < 0.5:
                    return False
                if least > 0:
                    return True
        return None

    @cached_property
    def _spans(self) -> dict[SeriesKey, list[tuple[int, int, float, float]]]:
        """Each series' pairings of two commits of the line, as their places and the interval of the ratio."""
        numbers = {commit: number for number, commit in enumerate(self._line)}
        spans: dict[SeriesKey, list[tuple[int, int, float, float]]] = {}
        for row in self._verdicts.dropna(subset=["low", "high"]).itertuples():
            if row.base in numbers and row.head in numbers and not row.dirty and row.base_cell in ("", row.cell):
                spans.setdefault(series_of(row), []).append((numbers[row.base], numbers[row.head], row.low, row.high))
        return spans
