"""The host's clock, for launches that end before they return."""

import time
from collections.abc import Sequence

from warpwatch.worker.protocol import HOST_CLOCK
from warpwatch.worker.timers.stopwatch import Side, Stopwatch


class HostStopwatch(Stopwatch):
    timer = HOST_CLOCK
    by_host_clock = True

    def _time(self, order: Sequence[Side]) -> list[float]:
        times = []
        for side in order:
            self._operands.reset()
            start = time.perf_counter()
            side()
            times.append(time.perf_counter() - start)
        return times
