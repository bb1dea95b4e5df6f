"""Times several sides on the same buffers, in random order, so that whatever drifts hits them alike."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from warpwatch.worker.protocol import Rounds, Samples

Side = Callable[[], Any]

_MOST_LAUNCHES = 8  # of each side in a round
_ROUND_SECONDS = 2e-3


class Operands(Protocol):
    def reset(self) -> None:
        """Restore the outputs that a launch accumulates into."""

    def poison(self) -> None: ...

    def glimpses(self) -> list[Any]: ...


class Stopwatch(ABC):
    timer = ""
    note = ""
    by_host_clock = False
    # A rival that synchronises is charged only for the time that the GPU is busy, where the timer can tell.
    forgive_host_delays = False

    def __init__(self, sides: Sequence[Side], operands: Operands) -> None:
        self._sides = sides
        self._operands = operands
        self._launches = 0

    @abstractmethod
    def _time(self, order: Sequence[Side]) -> list[float]:
        """Seconds for each launch."""

    def _described(self, values: Rounds) -> Samples:
        return Samples(values=values, timer=self.timer, by_host_clock=self.by_host_clock, note=self.note)

    def sample(self, rounds: int) -> Samples:
        if not self._launches:
            slowest = max(self._time(self._sides))
            self._launches = max(1, min(_MOST_LAUNCHES, int(_ROUND_SECONDS / max(slowest, 1e-9))))
            self._rounds(1)  # warms up
        return self._described(self._rounds(rounds))

    def launch_as_timed(self, side: int) -> None:
        self._time([self._sides[side]] * 2)

    def _rounds(self, rounds: int) -> Rounds:
        count, launches = len(self._sides), self._launches
        shuffler = random.Random()  # a benchmark may have seeded the module's own
        order = [side for _ in range(rounds * launches) for side in shuffler.sample(range(count), count)]
        times: list[list[float]] = [[] for _ in range(count)]
        for side, seconds in zip(order, self._time([self._sides[side] for side in order]), strict=True):
            times[side].append(seconds)
        return [[own[start : start + launches] for start in range(0, len(own), launches)] for own in times]
