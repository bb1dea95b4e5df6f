"""Traces a launch on a GPU without CUPTI, from the pools, the device's free memory and the gate."""

from collections.abc import Callable

import cupy

from warpwatch.metrics import GPU_MEMORY, LEAKED_MEMORY, SYNCS
from warpwatch.worker.protocol import Trace
from warpwatch.worker.timers.gate import Gate
from warpwatch.worker.timers.stopwatch import Operands, Side
from warpwatch.worker.timers.streams import synchronises
from warpwatch.worker.tracing.pools import watching_pools
from warpwatch.worker.tracing.stream_pool import StreamPoolUse
from warpwatch.worker.tracing.tracer import MOST_LAUNCHES, Tracer

_METHOD = "runtime"
# The driver hands out memory in blocks, so a small leak shows in the free memory only after several launches.
_WINDOW = 8
_MISSING = "without CUPTI there is no list of kernels and no `launches`, and `syncs` says only whether a launch waits"
_MAY_FREE = "; one that does has no `gpu_memory`, since memory that it frees cannot be seen"


class RuntimeTracer(Tracer):
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def trace(self, side: Side, operands: Operands) -> Trace:
        costs = dict(super().trace(side, operands).costs)
        # A pool that leaks takes more of the device too, which must not count twice.
        outside = 0 if costs[LEAKED_MEMORY.name] else _leak_outside_the_pools(side, operands)
        costs = {name: value + outside for name, value in costs.items()}
        waits = synchronises(side, self._gate, operands)
        operands.release()
        # hipFree waits. So a launch that does not wait has freed nothing, and all its other memory shows as a leak.
        if waits:
            del costs[GPU_MEMORY.name]
        note = _MISSING + _MAY_FREE * waits
        return Trace(method=_METHOD, costs={**costs, SYNCS.name: int(waits)}, note=note)

    def observe(self, launch: Side, release: Callable[[], None]) -> Trace:
        cupy.cuda.runtime.deviceSynchronize()
        ordered = StreamPoolUse()
        with watching_pools() as pools:
            launch()
            release()
            cupy.cuda.runtime.deviceSynchronize()
        peak, held = pools.peak + ordered.peak, max(0, pools.held + ordered.held)
        return Trace(costs={GPU_MEMORY.name: peak, LEAKED_MEMORY.name: held})


def _leak_outside_the_pools(side: Side, operands: Operands) -> int:
    """Other programs move the free memory too, and so does a pool that fills. Only a leak lowers it every time."""
    losses = []
    for _ in range(MOST_LAUNCHES // _WINDOW + 1):
        before = _free_memory(operands)
        for _ in range(_WINDOW):
            operands.reset(side)
            side()
        losses.append(before - _free_memory(operands))
        if losses[-1] <= 0:
            return 0
    return min(losses) // _WINDOW


def _free_memory(operands: Operands) -> int:
    operands.release()
    cupy.cuda.runtime.deviceSynchronize()
    return int(cupy.cuda.runtime.memGetInfo()[0])
