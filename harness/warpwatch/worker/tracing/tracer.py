"""Traces a launch until its pools have filled."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from warpwatch.metrics import LEAKED_MEMORY
from warpwatch.worker.protocol import Trace
from warpwatch.worker.timers.stopwatch import Operands, Side

# A pool that still grows after this many launches is a leak.
MOST_LAUNCHES = 24


class Tracer(ABC):
    def trace(self, side: Side, operands: Operands) -> Trace:
        """Traces a side that has been launched before."""

        def release_cycles() -> None:
            operands.release()
            gc.collect()

        release = operands.release
        leaking = []
        for _ in range(MOST_LAUNCHES):
            operands.reset(side)
            trace = self.observe(side, release)
            if not trace.costs.get(LEAKED_MEMORY.name):
                return trace
            leaking.append(trace)
            release = release_cycles  # too slow for every case
            gc.collect()
        return min(leaking, key=lambda trace: trace.costs[LEAKED_MEMORY.name])

    def noting_kernels(self) -> AbstractContextManager[set[str] | None]:
        """Gives the names of all the kernels that start meanwhile, or None if it cannot see them."""
        return nullcontext()

    @abstractmethod
    def observe(self, launch: Side, release: Callable[[], None]) -> Trace:
        """Launches once. What `release` then lets go of is what the launch returned, and no leak."""
