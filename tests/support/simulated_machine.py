"""A noisy machine and a history for the bisection search, with no waiting."""

import numpy as np

from warpwatch.analysis.bisection.nomination import nominate
from warpwatch.analysis.bisection.observations import Identical, Reading, Unusable


def stepped(count, *steps):
    """The true value at each commit, for steps given as (commit, ratio)."""
    levels = np.ones(count)
    for commit, ratio in steps:
        levels[commit:] *= ratio
    return levels


class SimulatedMachine:
    """`builds` gives each commit's build an identity; `slow_share` of the measurements take 1.5 times as long."""

    def __init__(self, levels, *, seed=0, noise=0.0, wander=0.0, slow_share=0.0, broken=(), builds=None):
        self.commits = [f"c{number}" for number in range(len(levels))]
        self.asked, self.told = [], []
        self._levels, self._noise, self._wander, self._slow_share = levels, noise, wander, slow_share
        self._broken, self._builds = {f"c{number}" for number in broken}, builds
        self._rng = np.random.default_rng(seed)
        self._speed = 0.0

    def time(self, commit):
        self._speed += self._rng.normal(0, self._wander)
        slow = 1.5 if self._rng.random() < self._slow_share else 1
        return float(self._levels[int(commit[1:])] * np.exp(self._speed + self._rng.normal(0, self._noise)) * slow)

    def __call__(self, base, head):
        self.asked.append((base, head))
        if broken := [commit for commit in (base, head) if commit in self._broken]:
            self.told.append(Unusable(broken[0]))
        elif self._builds is not None and self._builds[int(base[1:])] == self._builds[int(head[1:])]:
            self.told.append(Identical(base, head))
        else:
            self.told.append(Reading(base, head, self.time(base), self.time(head)))
        return self.told[-1]


class SimulatedModel:
    """Nominates by these predicted times. The `stored` commits are known already, and the `broken` have none."""

    def __init__(self, levels, *, stored=(), broken=(), most_counts=np.inf):
        self._times = {f"c{n}": None if n in broken else float(level) for n, level in enumerate(levels)}
        self._known = {f"c{n}": self._times[f"c{n}"] for n in stored}
        self._most_counts = most_counts
        self.counted = []

    def __call__(self, size):
        return nominate(list(self._times), size, dict(self._known), self._count)

    def _count(self, commit):
        if len(self.counted) >= self._most_counts:
            return None
        self.counted.append(commit)
        self._known[commit] = self._times[commit]
        return dict(self._known)
