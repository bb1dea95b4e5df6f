"""The series of one machine side by side: what its benchmarks did together at each place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from warpwatch.analysis.noise import Floats, Numbers, median

LEAST_OTHERS = 3  # benchmarks beside a series' own, whose median says how a run went
LEAST_TOGETHER = 6  # benchmarks; one commit easily slows every one of fewer
TOGETHER_SHARE = 0.8  # of the benchmarks
TOGETHER_SCORE = 3.0  # standard errors in the typical benchmark; more benchmarks add little, as they share noise
SIDE = 20  # points on each side of a place that tell how far a series moved there
SPIKE_WIDTHS = 3.0  # a point counts as no further from its level than this
_BLOCK = 100_000  # points that are sorted at once, which bounds the memory


@dataclass(frozen=True)
class Member:
    """One series, in logarithms. `residuals` are what its own levels leave over, and `jitter` is their noise."""

    benchmark: int
    places: Numbers
    logs: Floats
    residuals: Floats
    jitter: float


@dataclass(frozen=True)
class JointStep:
    """A step that so many of a machine's benchmarks took at one place. `size` is their median, as a logarithm."""

    place: int
    moved: int
    benchmarks: int
    size: float


class Panel:
    """Each benchmark has one voice at a place, the median of its cases, since one edit moves all of a kernel's."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._members = members
        lengths = [len(member.places) for member in members]
        self._starts = np.cumsum([0, *lengths])
        places = np.concatenate([member.places for member in members])
        benchmarks = [member.benchmark for member in members]
        self._voice_of: Numbers | None = None
        if len(set(benchmarks)) < len(members):
            count = max(benchmarks) + 1
            self._voice_of, voices = pd.factorize(places * count + np.repeat(benchmarks, lengths))
            places = voices // count
        residuals = self._voices(member.residuals / member.jitter for member in members)
        self._places, self._order = places, places.argsort(kind="stable")
        cuts = np.unique(places.searchsorted(places[self._order[::_BLOCK]], sorter=self._order))
        for block in np.split(self._order, cuts[1:]):
            rows = block[np.lexsort((residuals[block], places[block]))]
            residuals[rows] = _medians_of_others(places[rows], residuals[rows])
        self._others = residuals if self._voice_of is None else residuals[self._voice_of]
        self._joint: dict[int, JointStep | None] = {}

    def others(self, index: int) -> Floats:
        """How far the other benchmarks were from their own levels, in noise widths, at each point of this member."""
        return self._others[self._starts[index] : self._starts[index + 1]]

    def joint_step(self, place: int) -> JointStep | None:
        if place not in self._joint:
            self._joint[place] = self._weigh(place)
        return self._joint[place]

    def _voices(self, columns: Iterable[Floats]) -> Floats:
        points = np.empty(self._starts[-1])
        for start, column in zip(self._starts, columns, strict=False):
            points[start : start + len(column)] = column
        return points if self._voice_of is None else np.array(pd.Series(points).groupby(self._voice_of).median())

    @cached_property
    def _moves(self) -> tuple[Floats, Floats]:
        sizes, scores = zip(*map(_moves, self._members), strict=True)
        return self._voices(sizes), self._voices(scores)

    def _weigh(self, place: int) -> JointStep | None:
        there = self._order[slice(*self._places.searchsorted([place, place + 1], sorter=self._order))]
        sizes, scores = (column[there][np.isfinite(column[there])] for column in self._moves)
        if len(sizes) < LEAST_TOGETHER or not (size := median(sizes)):
            return None
        moved = int(np.count_nonzero(sizes / size > 1 / 3))
        convincing = moved >= TOGETHER_SHARE * len(sizes) and abs(median(scores)) >= TOGETHER_SCORE
        return JointStep(place, moved, len(sizes), size) if convincing else None


def _moves(member: Member) -> tuple[Floats, Floats]:
    """The mean from each point on less the mean before it, and the same in standard errors. The first has neither."""
    limit = SPIKE_WIDTHS * member.jitter
    sums = np.cumsum(np.append(0, member.logs - member.residuals + member.residuals.clip(-limit, limit)))
    at = np.arange(1, len(member.logs))
    before, after = np.minimum(at, SIDE), np.minimum(len(member.logs) - at, SIDE)
    sizes = (sums[at + after] - sums[at]) / after - (sums[at] - sums[at - before]) / before
    return np.append(np.nan, sizes), np.append(np.nan, sizes / (member.jitter * np.sqrt(1 / before + 1 / after)))


def _medians_of_others(places: Numbers, values: Floats) -> Floats:
    """For each value, the median of the others at its place; 0 where they are few. Both come sorted, places first."""
    starts = np.flatnonzero(np.append(True, places[1:] != places[:-1]))
    counts = np.diff(starts, append=len(places))
    medians = np.zeros_like(values)
    for middle in ((counts - 2) // 2, (counts - 1) // 2):
        index = np.repeat(starts + middle, counts)
        index += index >= np.arange(len(values))
        medians += values.take(index, mode="clip")
    medians[np.repeat(counts <= LEAST_OTHERS, counts)] = 0
    return medians / 2
