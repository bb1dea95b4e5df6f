"""Finds change points in a `series,position,value` table."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from warpwatch.analysis.changes import ChangePoint, detect_changes
from warpwatch.analysis.machines import Track, TrackChanges, detect_together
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
    together: int = 0  # series of the machine that took this step, if nearly all did


@dataclass(frozen=True)
class TableChanges:
    changes: list[TableChange]
    suspects: list[TableChange]
    series: int
    points: int
    machine_changes: list[TableChange]  # small steps that nearly all of a machine's series took together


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
    parts = [slice(start, stop) for start, stop in pairwise(edges)]
    if exact:
        results = [TrackChanges(detect_changes(values[part], exact=True)) for part in parts]
    else:
        places = np.unique(points.order).searchsorted(points.order[rows])
        tracks = [
            Track(name, places[part], values[part], least_step) for name, part in zip(points.names, parts, strict=True)
        ]
        results = _by_machine(tracks, points.machines)

    found = TableChanges([], [], len(points.names), len(rows), [])
    for name, part, result in zip(points.names, parts, results, strict=True):
        for point in result.found.changes:
            sharing = result.shared.get(point.position)
            change = replace(_placed(name, point, points, rows[part]), together=sharing.joint.moved if sharing else 0)
            (found.machine_changes if sharing and sharing.small else found.changes).append(change)
        found.suspects.extend(_placed(name, point, points, rows[part]) for point in result.found.suspects)
    return found


def _by_machine(tracks: list[Track], machines: list[str]) -> list[TrackChanges]:
    groups = defaultdict(list)
    for index, machine in enumerate(machines):
        groups[machine].append(index)
    results: dict[int, TrackChanges] = {}
    for machine, group in groups.items():
        results |= zip(group, detect_together([tracks[index] for index in group], presumed=not machine), strict=True)
    return [results[index] for index in range(len(tracks))]


def _placed(name: str, point: ChangePoint, points: Points, rows: np.ndarray) -> TableChange:
    own = {key: points.positions[rows[getattr(point, key)]] for key in ("position", "earliest", "latest")}
    places = {key: int(place) if isinstance(place, np.integer) else place for key, place in own.items()}
    return TableChange(**vars(point) | places, series=name)
