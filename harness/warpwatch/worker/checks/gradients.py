"""Checks a kernel's gradient against finite differences of the benchmark's objective."""

from collections.abc import Callable

import numpy as np

from warpwatch.suite.formats import Array

_DIRECTIONS = 2
_RELATIVE_STEP = 1e-5
# The objective is a long float64 sum, so it is off by many roundings.
_OBJECTIVE_ROUNDOFF = 1e-13


def check_gradient(
    objective: Callable[[Array], float | None],
    point: Array,
    gradient: Array,
    tolerance: Array,
    rng: np.random.Generator,
) -> str:
    """Compares slopes along random directions; returns what is wrong, if anything is."""
    if point.size == 0:
        return ""
    step = _RELATIVE_STEP * (float(np.abs(point[np.isfinite(point)]).mean()) or 1.0)
    for _ in range(_DIRECTIONS):
        direction = rng.standard_normal(point.shape)
        values = []
        for multiple in (-2, -1, 1, 2):
            if (value := objective(point + multiple * step * direction)) is None:
                return ""
            values.append(float(value))
        near, far = (values[2] - values[1]) / (2 * step), (values[3] - values[0]) / (4 * step)
        terms = gradient.reshape(point.shape) * direction
        # The two step sizes disagree by three times the nearer one's own error.
        allowed = (
            np.sum(tolerance.reshape(point.shape) * np.abs(direction))
            + 4 * abs(near - far)
            + _OBJECTIVE_ROUNDOFF
            * (max(map(abs, values)) + np.sum(np.abs(gradient.reshape(point.shape) * point)))
            / step
        )
        if not abs(terms.sum() - near) <= allowed:
            return f"along a random direction it gives {terms.sum():.9g}, and finite differences give {near:.9g}"
    return ""
