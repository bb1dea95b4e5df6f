"""Traces a launch on an NVIDIA GPU, by CUPTI's activity records and the driver's calls."""

import hashlib
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cupy
from cupti import cupti

from warpwatch.metrics import GPU_MEMORY, LAUNCHES, LEAKED_MEMORY, SYNCS
from warpwatch.worker.protocol import Trace, TracedKernel
from warpwatch.worker.timers.activity import ActivityRecorder
from warpwatch.worker.timers.stopwatch import Operands, Side
from warpwatch.worker.tracing.driver_calls import Call, driver_calls
from warpwatch.worker.tracing.pools import watching_pools
from warpwatch.worker.tracing.tracer import Tracer

_KINDS = ("CONCURRENT_KERNEL", "MEMCPY", "MEMSET", "MEMORY2")
_SYNCHRONISES = ("cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize")
# The device may still be using what these free.
_WAITS = (*_SYNCHRONISES, "cuMemFree", "cuMemFreeHost", "cuArrayDestroy")
_LAUNCHES_FOR_TIMES = 3


@dataclass(frozen=True)
class _Started:
    correlation_id: int
    kernel: TracedKernel
    settings: tuple[int, ...] = ()
    involves_host: bool = False
    ends_in_pageable: bool = False


class ActivityTracer(Tracer):
    def __init__(self, recorder: ActivityRecorder, flush: Side | None) -> None:
        self._recorder, self._flush = recorder, flush
        self._started: list[_Started] = []
        self._allocated: list[tuple[int, int]] = []

    def trace(self, side: Side, operands: Operands) -> Trace:
        """A kernel's time is the median of a few launches, which must all ask the same of the GPU."""
        first = super().trace(side, operands)
        alike = [first]
        for _ in range(_LAUNCHES_FOR_TIMES - 1):
            operands.reset(side)
            again = self.observe(side, operands.release)
            first = first if again.requests == first.requests else replace(first, requests="")
            alike += [again] if [k.name for k in again.kernels] == [k.name for k in first.kernels] else []
        columns = zip(*(trace.kernels for trace in alike), strict=True)
        kernels = [replace(each[0], seconds=statistics.median(k.seconds for k in each)) for each in columns]
        return replace(first, kernels=kernels)

    @contextmanager
    def noting_kernels(self) -> Iterator[set[str]]:
        names: set[str] = set()
        with self._recorder.diverted(["CONCURRENT_KERNEL"], lambda record: names.add(record.name)):
            yield names

    def observe(self, launch: Side, release: Callable[[], None]) -> Trace:
        self._started, self._allocated = [], []
        if self._flush:
            self._flush()
        cupy.cuda.runtime.deviceSynchronize()
        with watching_pools() as pools, self._recorder.diverted(_KINDS, self._receive):
            with driver_calls() as calls:
                launch()
            release()
            cupy.cuda.runtime.deviceSynchronize()
        held = peak = 0
        for _, change in sorted(self._allocated):
            held += change
            peak = max(peak, held)
        started = sorted(self._started, key=lambda each: each.correlation_id)
        costs = {
            # What a pool takes from the driver counts once, as it is handed out.
            GPU_MEMORY.name: max(0, peak - max(0, pools.reserved)) + pools.peak,
            LEAKED_MEMORY.name: max(0, held - pools.reserved + pools.held),
            SYNCS.name: _waits(calls, started),
            LAUNCHES.name: len(started),
        }
        return Trace(
            method="cupti", costs=costs, kernels=_with_occupancy(started, calls), requests=_digest(calls, started)
        )

    def _receive(self, record: Any) -> None:
        kinds, memories = cupti.ActivityKind, cupti.ActivityMemoryKind
        if record.kind == kinds.MEMORY2:
            if record.memory_kind in (memories.DEVICE, memories.MANAGED, memories.ARRAY):
                is_freed = record.memory_operation_type == cupti.ActivityMemoryOperationType.RELEASE
                self._allocated.append((record.correlation_id, -record.bytes if is_freed else record.bytes))
            return
        seconds = (record.end - record.start) / 1e9
        if record.kind == kinds.MEMSET:
            self._started.append(_Started(record.correlation_id, TracedKernel(name="fill", seconds=seconds)))
        elif record.kind == kinds.MEMCPY:
            involves_host = bool({record.src_kind, record.dst_kind} & {memories.PAGEABLE, memories.PINNED})
            copy = TracedKernel(name="copy", seconds=seconds)
            self._started.append(
                _Started(record.correlation_id, copy, (), involves_host, record.dst_kind == memories.PAGEABLE)
            )
        else:
            kernel = TracedKernel(
                name=record.name,
                grid=(record.grid_x, record.grid_y, record.grid_z),
                block=(record.block_x, record.block_y, record.block_z),
                seconds=seconds,
                registers=record.registers_per_thread,
                shared_memory=record.static_shared_memory + record.dynamic_shared_memory,
            )
            self._started.append(_Started(record.correlation_id, kernel, (record.shared_memory_executed,)))


def _waits(calls: Sequence[Call], started: Sequence[_Started]) -> int:
    """Counts the synchronisations, and the calls that NVIDIA documents as waiting."""
    copies = {each.correlation_id: each for each in started if each.involves_host}
    waits, has_just_waited = 0, False
    for call in calls:
        copy, is_async = copies.get(call.correlation_id), "Async" in call.name
        if copy and (copy.ends_in_pageable or not is_async):
            waits += 1
        elif call.name in _WAITS:
            # A copy that is written as asynchronous has a synchronisation after it, and the two wait once.
            waits += not (has_just_waited and call.name in _SYNCHRONISES)
        has_just_waited = bool(copy and copy.ends_in_pageable and is_async)
    return waits


def _with_occupancy(started: Sequence[_Started], calls: Sequence[Call]) -> list[TracedKernel]:
    most = _threads_a_multiprocessor()
    shares = {call.correlation_id: call.resident_threads / most for call in calls if call.resident_threads}
    return [replace(each.kernel, occupancy=shares.get(each.correlation_id)) for each in started]


@cache
def _threads_a_multiprocessor() -> int:
    return int(cupy.cuda.runtime.getDeviceProperties(0)["maxThreadsPerMultiProcessor"])


def _digest(calls: Sequence[Call], started: Sequence[_Started]) -> str:
    is_whole = [call.correlation_id for call in calls] == [each.correlation_id for each in started]
    if not is_whole or any(call.request is None for call in calls):
        return ""
    shapes = [(each.kernel.grid, each.kernel.block, each.kernel.shared_memory, each.settings) for each in started]
    return hashlib.sha256(repr(([call.request for call in calls], shapes)).encode()).hexdigest()
