"""Traces an emulated cell's launches. They are slow, so it watches those that the check makes anyway."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from warpwatch.metrics import GPU_MEMORY, LAUNCHES, LEAKED_MEMORY, SYNCS
from warpwatch.worker.protocol import Trace
from warpwatch.worker.timers.stopwatch import Operands, Side
from warpwatch.worker.tracing.events import Events
from warpwatch.worker.tracing.tracer import Tracer

_METHOD = "emulator"
_UNCOUNTED = "PyTorch's operators run on the CPU here, so their kernels and their own workspaces are not counted"


class EmulatedTracer(Tracer):
    def __init__(self) -> None:
        self._last = Events()

    @property
    def launches(self) -> int:
        """How many kernels, copies and fills the call that was watched last has started."""
        return len(self._last.kernels)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._last = Events()
        with self._last.listening():
            yield

    def trace(self, side: Side, operands: Operands) -> Trace:
        """The launch that was watched last must be that side's, and not its first."""
        if self._last.uses_torch:
            try:
                return super().trace(side, operands)
            except Exception:
                return Trace()  # some operators refuse to be watched, which is why no check's launch is
        trace = self._of_last(operands.release)
        return super().trace(side, operands) if trace.costs[LEAKED_MEMORY.name] else trace

    def observe(self, launch: Side, release: Callable[[], None]) -> Trace:
        uses_torch = self._last.uses_torch
        with self.watching(), ExitStack() as stack:
            if uses_torch:
                from warpwatch.worker.tracing.tensors import counting_tensors

                stack.enter_context(counting_tensors(self._last))
            if gc.isenabled():
                gc.disable()  # the peak must not depend on when a collection comes
                stack.callback(gc.enable)
            launch()
        self._last.uses_torch = uses_torch
        return self._of_last(release)

    def _of_last(self, release: Callable[[], None]) -> Trace:
        events = self._last
        with events.listening():
            release()
        costs = {GPU_MEMORY: events.peak, LEAKED_MEMORY: events.held, SYNCS: events.waits}
        if not events.has_uncounted_kernels:
            costs[LAUNCHES] = len(events.kernels)
        named = {metric.name: float(value) for metric, value in costs.items()}
        note = _UNCOUNTED if events.has_uncounted_kernels else ""
        return Trace(method=_METHOD, costs=named, kernels=events.kernels, note=note)
