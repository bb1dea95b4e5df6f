"""Finds change points in a `series,position,value` table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from warpwatch.analysis.changes import ChangePoint, detect_changes
from warpwatch.errors import UsageError
from warpwatch.formats.series_table import Points, Position, read_points
from warpwatch.metrics import LEAST_STEP


@dataclass(frozen=True)
class TableChange:
    """A `ChangePoint` in a named series. Its three positions are the file's own, and so may be dates."""

    series: str
    position: Position
    earliest: Position
    latest: Position
    before: float
    after: float
    ratio: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class TableChanges:
    changes: list[TableChange]
    suspects: list[TableChange]
    series: int
    points: int


def detect_in_file(path: Path, *, least_step: float = LEAST_STEP, exact: bool = False) -> TableChanges:
    """Find the changes in each series. Rows may come in any order, and values at one position count as their median."""
    points = read_points(path)
    rows = np.flatnonzero(np.isfinite(points.values))
    if not len(rows):
        raise UsageError(f"{path} has no number under `value`. Check that the right column has that name.")
    series_gaps, order_gaps = np.diff(points.series[rows]), np.diff(points.order[rows])
    values = points.values[rows]
    if not ((series_gaps > 0) | ((series_gaps == 0) & (order_gaps > 0))).all():
        rows = rows[np.lexsort((values, points.order[rows], points.series[rows]))]
        is_new = (np.diff(points.series[rows]) != 0) | (np.diff(points.order[rows]) != 0)
        firsts = np.flatnonzero(np.concatenate(([True], is_new)))
        counts = np.diff(firsts, append=len(rows))
        values = points.values[rows[firsts + counts // 2]] / 2 + points.values[rows[firsts + (counts - 1) // 2]] / 2
        rows = rows[firsts]

    edges = np.searchsorted(points.series[rows], np.arange(len(points.names) + 1)).tolist()
    changes: list[TableChange] = []
    suspects: list[TableChange] = []
    for name, start, stop in zip(points.names, edges, edges[1:], strict=False):
        found = detect_changes(values[start:stop], least_step=least_step, exact=exact)
        changes += (_placed(name, point, points, rows[start:stop]) for point in found.changes)
        suspects += (_placed(name, point, points, rows[start:stop]) for point in found.suspects)
    return TableChanges(changes, suspects, len(points.names), len(rows))


def _placed(name: str, point: ChangePoint, points: Points, rows: np.ndarray) -> TableChange:
    own = {key: points.positions[rows[getattr(point, key)]] for key in ("position", "earliest", "latest")}
    places = {key: int(place) if isinstance(place, np.integer) else place for key, place in own.items()}
    return TableChange(**vars(point) | places, series=name)
