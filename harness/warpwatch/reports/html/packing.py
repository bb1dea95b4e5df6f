"""A series' history in two bytes a commit, as data.js reads it."""

import base64
from typing import Any

import numpy as np

from warpwatch.analysis.series import Series

_MOST_MARKS = 4
_LEVELS = 65_534  # and 0 for a commit that was not measured
_SETTINGS = {"benchmark_version": "benchmark edited", "image": "image", "compiler": "compiler", "driver": "driver"}


def packed(series: Series, axis: np.ndarray[Any, Any]) -> dict[str, Any]:
    shown = series.places >= (axis[0] if len(axis) else 0)
    if not shown.any():
        return {}
    places, values = np.searchsorted(axis, series.places[shown]), series.values[shown]
    # In logarithms, one wild value costs the others none of their precision.
    in_logs = bool(values.min() > 0)
    values = np.log(values) if in_logs else values
    low, step = float(values.min()), float(values.max() / _LEVELS - values.min() / _LEVELS)
    levels = np.zeros(places[-1] - places[0] + 1, "<u2")
    levels[places - places[0]] = 1 + np.clip(np.rint((values - low) / (step or 1)), 0, _LEVELS)
    marks = []
    for column, label in _SETTINGS.items():
        codes = series.context[column].codes[series.rows[shown]]
        marks += [[int(places[at + 1]), label] for at in np.flatnonzero(np.diff(codes))[-_MOST_MARKS:]]
    points = base64.b64encode(levels.tobytes()).decode()
    return {"history": [int(places[0]), low, step, in_logs, points, sorted(marks)[-_MOST_MARKS:]]}
