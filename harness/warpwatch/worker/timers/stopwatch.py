"""Times several sides on the same buffers, in random order, so that whatever drifts hits them alike."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from warpwatch.worker.protocol import Samples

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
    # A rival that synchronises is charged only for the time that the GPU is busy, where the timer can tell.
    forgive_host_delays = False

    def __init__(self, sides: Sequence[Side], operands: Operands) -> None:
        self._sides = sides
        self._operands = operands
        self._launches = 0

    @abstractmethod
    def _time(self, order: Sequence[Side]) -> list[float]:
        """Seconds for each launch."""

    def _clock_mhz(self) -> float | None:
        return None

    def sample(self, rounds: int) -> Samples:
        if not self._launches:
            slowest = max(self._time(self._sides))
            self._launches = max(1, min(_MOST_LAUNCHES, int(_ROUND_SECONDS / max(slowest, 1e-9))))
            self._round()  # warms up
        measured = [self._round() for _ in range(rounds)]
        values = [[one_round[side] for one_round in measured] for side in range(len(self._sides))]
        return Samples(values=values, timer=self.timer, note=self.note, clock_mhz=self._clock_mhz())

    def launch_as_timed(self, side: int) -> None:
        self._time([self._sides[side]] * 2)

    def _round(self) -> list[list[float]]:
        count = len(self._sides)
        order = [side for _ in range(self._launches) for side in random.SystemRandom().sample(range(count), count)]
        times: list[list[float]] = [[] for _ in range(count)]
        for side, seconds in zip(order, self._time([self._sides[side] for side in order]), strict=True):
            times[side].append(seconds)
        return times
