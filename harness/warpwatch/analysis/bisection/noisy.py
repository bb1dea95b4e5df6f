"""Bisection of a noisy metric: measure the pair that tells most, until one commit holds nearly all the belief."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from warpwatch.analysis.bisection.belief import Belief, Pairs, StepModel
from warpwatch.analysis.bisection.observations import EXPLAINED, Jump, Observations, Survey, log_ratio
from warpwatch.analysis.noise import Floats, median

CERTAINTY = 0.998  # to name a commit
NO_CHANGE = 0.004  # the probability left for a step that matters, to say that there is none
ENDS_DIFFER = 0.9  # to look between the ends; every later reading goes on testing it
LEAST_END_PAIRS = 3
LEAST_CONFIRMATIONS = 2  # of the culprit against its parent
SECOND_STEP = 10.0  # log likelihood ratio to believe in one; more than an outlier can supply
HINT_OF_SECOND_STEP = 2.5  # to measure the ends and the culprit a few more times
MOST_CONFIRMATIONS = 12
SIDE_PAIRS = 6  # of each side of a nominee that explains too little
CREEP = 5.0  # log likelihood ratio, and only after
CREEP_PAIRS = 40  # so many pairs, since a few large steps look like a slope at first
STALLED_PAIRS = 50
MOST_DIVISIONS = 5  # of a range that holds more than one step
BUILD_COST = 0.04  # of a question's worth, given up to reuse a build


@dataclass(frozen=True)
class _Division:
    """A range holds more than one step. Its parts, as (size, low, high), are none if it creeps."""

    parts: tuple[tuple[float, int, int], ...] = ()


def survey_noisy(observed: Observations, threshold: float) -> Survey:
    """Follows the largest part of the change first. `threshold` is a log ratio."""
    model, last = StepModel(threshold), len(observed.commits) - 1
    pending, jumps, divisions = [(0.0, 0, last)], [], 0
    while pending:
        _, low, high = pending.pop()
        found = _locate(observed, model, low, high)
        if isinstance(found, Jump):
            jumps.append(found)
            if not found.settled:
                break
        elif found:
            divisions += 1
            everything = _pairs(observed, 0, last)
            if len(everything.sizes) >= CREEP_PAIRS and not jumps and model.doubts(everything, last + 1).creep >= CREEP:
                break
            if divisions <= MOST_DIVISIONS:
                pending = sorted([*pending, *found.parts])
    ends = [log_ratio(old, new) for low, high, old, new in observed.readings if (low, high) == (0, last)]
    return Survey(tuple(jumps), median(np.array(ends or [0.0])), divisions > 0)


def _locate(observed: Observations, model: StepModel, low: int, high: int) -> Jump | _Division | None:
    count = high - low + 1
    while True:
        possible = ~observed.cleared[low : high + 1]
        possible[0] = False
        if not possible.any() or low in observed.unusable or high in observed.unusable:
            return None
        pairs = _pairs(observed, low, high)
        if len(_between(pairs, 0, count - 1)) < LEAST_END_PAIRS:
            observed.announce(low, possible.astype(np.float64))
            if not observed.ask(low, high):
                return Jump(low, high, 0.0, 0.0, settled=False)
            continue
        belief = model.belief(pairs, possible)
        doubts = model.doubts(pairs, count)
        if doubts.creep >= CREEP and len(pairs.sizes) >= CREEP_PAIRS and belief.changed >= ENDS_DIFFER:
            return _Division()
        if doubts.two_steps >= SECOND_STEP and (middle := low + doubts.between) not in observed.unusable:
            return _Division(((abs(doubts.early), low, middle), (abs(doubts.late), middle, high)))
        if belief.matters < NO_CHANGE:
            return None

        # Commits that cannot be measured are one suspect together with the next that can.
        usable = observed.usable(low, high).nonzero()[0]
        shares = np.diff(belief.culprit.cumsum()[usable])
        best = int(shares.argmax())
        parent, suspect = int(usable[best]), int(usable[best + 1])
        probability = min(float(shares[best]) * belief.changed, 1.0)
        direct = _between(pairs, parent, suspect)
        if probability >= CERTAINTY and len(direct) >= LEAST_CONFIRMATIONS and median(direct) / belief.size > 0.5:
            side = _neglected_side(pairs, possible, parent, suspect) if observed.nominated[low + suspect] else None
            if side and observed.ask(low + side[0], low + side[1]):
                continue
            if doubts.two_steps >= HINT_OF_SECOND_STEP and len(direct) < MOST_CONFIRMATIONS:
                more_of_ends = len(_between(pairs, 0, count - 1)) < len(direct)
                if observed.ask(*((low, high) if more_of_ends else (low + parent, low + suspect))):
                    continue
            size = belief.size if abs(median(direct) / belief.size - 1) > 0.1 else median(direct)
            return Jump(low + parent, low + suspect, size, probability)

        if belief.changed < ENDS_DIFFER:
            question = (0, count - 1)
        elif len(pairs.sizes) > STALLED_PAIRS and len(pairs.sizes) % 2:
            # One step may be the wrong idea. Each quarter of the range shows a quarter of a creep.
            marks = np.unique(usable[np.linspace(0, len(usable) - 1, 5).astype(np.intp)]).tolist()
            quarters = [(start, end) for start, end in pairwise(marks) if possible[start + 1 : end + 1].any()]
            question = quarters[len(pairs.sizes) // 2 % len(quarters)]
        else:
            hunch = observed.hunch(low, belief.culprit, belief.size)
            observed.announce(low, hunch)
            question = _likeliest_pair(usable, hunch) or _most_telling(observed, low, hunch)
        if not observed.ask(low + question[0], low + question[1]):
            return _best_guess(belief, low, high)


def _pairs(observed: Observations, low: int, high: int) -> Pairs:
    inside = [reading for reading in observed.readings if low <= reading[0] and reading[1] <= high]
    return Pairs(
        np.array([reading[0] - low for reading in inside], dtype=np.intp),
        np.array([reading[1] - low for reading in inside], dtype=np.intp),
        np.array([log_ratio(*reading[2:]) for reading in inside]),
    )


def _between(pairs: Pairs, low: int, high: int) -> Floats:
    sizes: Floats = pairs.sizes[(pairs.lows == low) & (pairs.highs == high)]
    return sizes


def _neglected_side(pairs: Pairs, possible: NDArray[np.bool_], parent: int, suspect: int) -> tuple[int, int] | None:
    """The commits on each side of a nominee were passed over. If it explains too little, they may hold a step."""
    last = len(possible) - 1
    if median(_between(pairs, parent, suspect)) / (median(_between(pairs, 0, last)) or np.inf) >= EXPLAINED:
        return None
    sides = [(start, end) for start, end in ((0, parent), (suspect, last)) if possible[start + 1 : end + 1].any()]
    side = min(sides, key=lambda side: len(_between(pairs, *side)), default=None)
    return side if side and len(_between(pairs, *side)) < SIDE_PAIRS else None


def _likeliest_pair(usable: NDArray[np.intp], culprit: Floats) -> tuple[int, int] | None:
    """A commit and its parent, if that one suspect holds about half of the belief or more."""
    shares = np.diff(culprit.cumsum()[usable])
    best = int(shares.argmax())
    return (int(usable[best]), int(usable[best + 1])) if shares[best] > 0.4 else None


def _most_telling(observed: Observations, low: int, culprit: Floats) -> tuple[int, int]:
    """The pair, one of them built already, that is nearest to having half the belief between its commits."""
    high = low + len(culprit) - 1
    built, chance = observed.built[low : high + 1], observed.chance_to_build(low, high)
    anchors = (built & (chance > 0)).nonzero()[0]
    total = culprit.cumsum()
    inside = np.abs(total - total[anchors, None])
    worth = 4 * inside * (1 - inside) * chance * np.where(built, 1, 1 - BUILD_COST)
    anchor, other = divmod(int(worth.argmax()), len(culprit))
    first, second = sorted((int(anchors[anchor]), other))
    return first, second


def _best_guess(belief: Belief, low: int, high: int) -> Jump:
    if belief.changed < ENDS_DIFFER:
        return Jump(low, high, 0.0, 0.0, settled=False)
    total = belief.culprit.cumsum()
    first, last = total.searchsorted(total[-1] * np.array([0.01, 0.99])).tolist()
    probability = float(total[last] - total[first - 1]) * belief.changed
    return Jump(low + first - 1, low + last, belief.size, min(probability, 1.0), settled=False)
