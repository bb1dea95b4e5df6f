"""Words for a wrong output: the worst element, and where the bad ones lie."""

import numpy as np

from warpwatch.suite.formats import Array

_MOST_RUNS = 6


def describe_mismatch(name: str, actual: Array, expected: Array, tolerance: Array, shares: Array) -> tuple[str, str]:
    """Writes one line on the worst element, and a few on where the wrong ones lie. `shares` is flat."""
    bad = (shares > 1).reshape(actual.shape)
    worst = np.unravel_index(int(shares.argmax()), actual.shape)
    place = f"{name}[{', '.join(map(str, worst))}]" if worst else name
    digits = 9 if f"{actual[worst]:.9g}" != f"{expected[worst]:.9g}" else 17
    summary = (
        f"{place} is {actual[worst]:.{digits}g}, not {expected[worst]:.{digits}g} (tolerance {tolerance[worst]:.2g}); "
        f"{np.count_nonzero(bad)} of {bad.size} elements are wrong"
    )
    lines = []
    for axis in range(bad.ndim):
        length = actual.shape[axis]
        hit = np.flatnonzero(bad.any(axis=tuple(other for other in range(bad.ndim) if other != axis)))
        lines.append(f"axis {axis} (length {length}): wrong at {_indices(hit, length)}")
    if poisoned := np.count_nonzero(np.isnan(actual[bad])):
        causes = "never written, since outputs are poisoned with NaN; computed from poison; or from an overflow or 0/0"
        lines.append(f"{poisoned} are NaN: {causes}")
    return summary, "\n".join(lines)


def _indices(hit: Array, length: int) -> str:
    if hit.size == length:
        return "every index"
    runs = np.split(hit, np.flatnonzero(np.diff(hit) > 1) + 1)
    text = ", ".join(str(run[0]) if run.size == 1 else f"{run[0]}-{run[-1]}" for run in runs[:_MOST_RUNS])
    return text + (f" and {len(runs) - _MOST_RUNS} more stretches, up to {hit[-1]}" if len(runs) > _MOST_RUNS else "")
