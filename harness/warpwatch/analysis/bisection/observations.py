"""What a search may ask, what it is told, and what it has learnt so far."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warpwatch.analysis.noise import Floats

EXPLAINED = 0.75  # of a change, what the commits that are blamed for it must account for
LOOK_AHEAD = (1 / 2, 1 / 4, 3 / 4, 3 / 8, 5 / 8, 1 / 8, 7 / 8)  # quantiles of the belief, likeliest wanted first


@dataclass(frozen=True)
class Reading:
    """Two commits measured side by side."""

    base: str
    head: str
    base_value: float
    head_value: float


@dataclass(frozen=True)
class Unusable:
    """A commit that cannot be measured: it does not build, or the case fails there."""

    commit: str
    reason: str = "does not build"


@dataclass(frozen=True)
class Identical:
    """Two commits whose builds hold the same code."""

    base: str
    head: str


Observation = Reading | Unusable | Identical
Measure = Callable[[str, str], Observation]
# Told the log ratio by which the ends differ, it gives the commits that something other than a timing suspects.
Nominate = Callable[[float], Collection[str]]


@dataclass(frozen=True)
class Jump:
    """A change after commit `low`, up to and including commit `high`. `size` is a log ratio in a noisy search."""

    low: int
    high: int
    size: float
    probability: float
    settled: bool = True  # false when the budget ended first


@dataclass(frozen=True)
class Survey:
    """All that a search found."""

    jumps: tuple[Jump, ...]
    size: float  # between the ends
    divided: bool = False  # whether the change is more than one step
    erratic: bool = False  # whether a metric that should be exact read differently a second time


def log_ratio(base: float, head: float) -> float:
    """Returns the logarithm of head over base, or if there is none a bounded value that agrees on small changes."""
    if base > 0 and head > 0:
        return math.log(head) - math.log(base)
    return 2 * (head - base) / (abs(head) + abs(base)) if head != base else 0.0


class Observations:
    """The observations of one search, by commit number. Those of other commits are ignored."""

    def __init__(
        self,
        commits: Sequence[str],
        measure: Measure,
        observations: Iterable[Observation],
        spent: Callable[["Observations"], bool],
        prepare: Callable[[Sequence[str]], object] | None,
        nominate: Nominate | None = None,
    ) -> None:
        self.commits = commits
        self.readings: list[tuple[int, int, float, float]] = []
        self.identical: list[tuple[int, int]] = []
        self.unusable: dict[int, str] = {}
        self.built = np.zeros(len(commits), dtype=bool)
        self.cleared = np.zeros(len(commits), dtype=bool)  # lies between identical builds, so it is not the culprit
        self._numbers = {commit: number for number, commit in enumerate(commits)}
        self._measure, self._spent, self._prepare = measure, spent, prepare
        self._nominate, self.nominated = nominate, np.zeros(len(commits), dtype=bool)
        for observation in observations:
            self._record(observation)

    def ask(self, low: int, high: int) -> bool:
        """Measures a pair, unless the budget has ended or it is known to tell nothing."""
        if self._spent(self) or (low, high) in self.identical:
            return False
        observation = self._measure(self.commits[low], self.commits[high])
        named = [observation.commit] if isinstance(observation, Unusable) else [observation.base, observation.head]
        if not set(named) <= {self.commits[low], self.commits[high]}:
            raise ValueError(f"asked about {self.commits[low]} and {self.commits[high]}, but told {observation}")
        self._record(observation)
        return True

    def announce(self, low: int, belief: Floats) -> None:
        """Offers the commits that the next few questions will probably need. `belief` starts at commit `low`."""
        if self._prepare and belief.any():
            total = belief.cumsum()
            places = (low + total.searchsorted(total[-1] * np.array(LOOK_AHEAD))).tolist()
            parent = [places[0] - 1] if belief.max() > total[-1] / 8 else []
            wanted = [n for n in dict.fromkeys(places + parent) if not self.built[n] and n not in self.unusable]
            if wanted:
                self._prepare([self.commits[number] for number in wanted])

    def hunch(self, low: int, belief: Floats, size: float) -> Floats:
        """The belief as it would be if the nominees had started with half of it. It may only choose questions."""
        if self._nominate and not self._spent(self):
            nominees, self._nominate = self._nominate(size), None
            self.nominated[[self._numbers[commit] for commit in nominees]] = True
        named = self.nominated[low + 1 : low + len(belief)]
        if not named.any() or not belief.any():
            return belief
        weights = np.where(named, max(1.0, (~named).sum() / named.sum()), 1.0)
        favoured: Floats = belief * np.concatenate(([0.0], weights))
        favoured /= favoured.sum()
        return favoured

    def usable(self, low: int, high: int) -> NDArray[np.bool_]:
        mask = np.ones(high - low + 1, dtype=bool)
        mask[[number - low for number in self.unusable if low <= number <= high]] = False
        return mask

    def chance_to_build(self, low: int, high: int) -> Floats:
        """Broken commits come in runs, so the neighbours of one are a poor bet."""
        numbers = np.arange(low, high + 1)
        if not self.unusable:
            return np.ones(len(numbers))
        distance = np.abs(numbers[:, None] - np.array(list(self.unusable))).min(axis=1)
        chance = 1 - 0.8 * np.exp(-distance / (1 + len(self.unusable)))
        return np.where(distance == 0, 0.0, np.where(self.built[low : high + 1], 1.0, chance))

    def _record(self, observation: Observation) -> None:
        if isinstance(observation, Unusable):
            if observation.commit in self._numbers:
                self.unusable[self._numbers[observation.commit]] = observation.reason
            return
        if observation.base not in self._numbers or observation.head not in self._numbers:
            return
        base, head = self._numbers[observation.base], self._numbers[observation.head]
        low, high = sorted((base, head))
        self.built[[low, high]] = True
        if isinstance(observation, Identical):
            self.identical.append((low, high))
            self.cleared[low + 1 : high + 1] = True
            return
        values = (observation.base_value, observation.head_value)[:: 1 if base < head else -1]
        for number, value in zip((low, high), values, strict=True):
            if not math.isfinite(value):
                self.unusable[number] = f"gives {value}"
        if all(map(math.isfinite, values)):
            self.readings.append((low, high, values[0], values[1]))
