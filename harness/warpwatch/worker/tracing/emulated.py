"""Traces an emulated cell's launches. They are slow, so it watches those that the check makes anyway."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from warpwatch.metrics import GPU_MEMORY, LAUNCHES, LEAKED_MEMORY, SYNCS
from warpwatch.worker.protocol import Trace
from warpwatch.worker.timers.stopwatch import Operands, Side
from warpwatch.worker.tracing.events import Events
from warpwatch.worker.tracing.tracer import Tracer
from warpwatch.worker.triton_kernels import any_size

_METHOD = "emulator"


class EmulatedTracer(Tracer):
    def __init__(self) -> None:
        self._last = Events()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._last = Events()
        with self._last.listening():
            yield

    def trace(self, side: Side, operands: Operands) -> Trace:
        """The launch that was watched last must be that side's, and not its first."""
        trace = self._of_last(operands.release)
        return super().trace(side, operands) if trace.costs[LEAKED_MEMORY.name] else trace

    def observe(self, launch: Side, release: Callable[[], None]) -> Trace:
        with any_size(True), self.watching():  # the check has found it small enough
            launch()
        return self._of_last(release)

    def _of_last(self, release: Callable[[], None]) -> Trace:
        events = self._last
        with events.listening():
            release()
        costs = {
            GPU_MEMORY: events.peak,
            LEAKED_MEMORY: events.held,
            SYNCS: events.waits,
            LAUNCHES: len(events.kernels),
        }
        named = {metric.name: float(value) for metric, value in costs.items()}
        return Trace(method=_METHOD, costs=named, kernels=events.kernels, note=events.note)
