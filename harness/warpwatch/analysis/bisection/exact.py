"""Bisection of a metric with no noise: a wrong result, a failed build, a count of registers, an error at one seed."""

from itertools import pairwise

import numpy as np

from warpwatch.analysis.bisection.observations import Jump, Observations, Survey, log_ratio

MOST_STEPS = 3  # that are followed to their commits
_ONE_STEP = 0.9  # of the whole change, the least that one commit holds if there is no other step


def known_values(observed: Observations) -> dict[int, float]:
    """The first reading of each commit. Identical builds share theirs."""
    values: dict[int, float] = {}
    for low, high, old, new in observed.readings:
        values.setdefault(low, old)
        values.setdefault(high, new)
    for low, high in observed.identical:
        if low in values:
            values.setdefault(high, values[low])
    return values


def survey_exact(observed: Observations, threshold: float) -> Survey:
    """Halves whichever stretch holds the largest move in the direction of the whole change."""
    last = len(observed.commits) - 1
    while not any(reading[:2] == (0, last) for reading in observed.readings):
        if (0, last) in observed.identical or 0 in observed.unusable or last in observed.unusable:
            return Survey((), 0.0)
        observed.announce(0, np.arange(last + 1).clip(max=1).astype(np.float64))
        if not observed.ask(0, last):
            return Survey((Jump(0, last, 0.0, 0.0, settled=False),), 0.0)
    values = known_values(observed)
    whole = values[last] - values[0]
    if not whole or abs(log_ratio(values[0], values[last])) < threshold:
        return Survey((), 0.0)

    while True:
        values = known_values(observed)
        stretches = [Jump(a, b, values[b] - values[a], 1.0) for a, b in pairwise(sorted(values))]
        moves = sorted((move for move in stretches if move.size / whole > 0), key=lambda move: -abs(move.size))
        moves = [moves[0], *(move for move in moves[1:MOST_STEPS] if move.size / whole >= 0.1)]
        # A step that is larger than the whole was undone later, and the commits that did so may hide the real one.
        undoing = [min(stretches, key=lambda move: move.size / whole)] if _ONE_STEP * moves[0].size / whole > 1 else []
        wide = next((move for move in (*moves, *undoing) if observed.usable(move.low, move.high)[1:-1].any()), None)
        if wide is None:
            return _confirm(observed, moves, whole)
        offsets = np.linspace(0, 1, wide.high - wide.low + 1)
        observed.announce(wide.low, (offsets > 0).astype(np.float64))
        worth = offsets * (1 - offsets) * observed.chance_to_build(wide.low, wide.high)
        if not observed.ask(wide.low, wide.low + int(worth.argmax())):
            done = moves[: [*moves, *undoing].index(wide)]
            return Survey((*done, Jump(wide.low, wide.high, wide.size, 1.0, settled=False)), whole, len(moves) > 1)
        if wide.low in observed.unusable:
            return Survey((wide,), whole, erratic=True)


def _confirm(observed: Observations, moves: list[Jump], whole: float) -> Survey:
    """Measures the culprit and its parent once more: a race makes a result wrong only some of the time."""
    main = moves[0]

    def readings_of(number: int) -> list[float]:
        return [reading[2 + side] for reading in observed.readings for side in (0, 1) if reading[side] == number]

    if len(readings_of(main.high)) < 2 or all(reading[:2] != (main.low, main.high) for reading in observed.readings):
        observed.ask(main.low, main.high)
    values = known_values(observed)
    erratic = (main.low, main.high) in observed.identical or any(
        number in observed.unusable
        or any(abs(again - values[number]) > abs(main.size) / 2 for again in readings_of(number))
        for number in (main.low, main.high)
    )
    return Survey(tuple(moves), whole, len(moves) > 1 or main.size / whole < _ONE_STEP, erratic)
