"""Times launches on a GPU: each after a cache flush, and a whole batch of them behind the gate."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import cupy
import numpy as np

from warpwatch.worker.protocol import HOST_CLOCK, CaseError
from warpwatch.worker.timers.gate import Gate
from warpwatch.worker.timers.kernels import launch_single
from warpwatch.worker.timers.recorder import Recorder
from warpwatch.worker.timers.stopwatch import Operands, Side, Stopwatch
from warpwatch.worker.timers.streams import leaves_stream, synchronises

_LARGEST_BATCH = 32
_CLOCK_CYCLES = 200_000


class GpuStopwatch(Stopwatch):
    def __init__(
        self,
        sides: Sequence[Side],
        operands: Operands,
        recorder: Recorder,
        gate: Gate,
        flush: Callable[[], None] | None,
    ) -> None:
        super().__init__(sides, operands)
        self._recorder, self._gate, self._flush = recorder, gate, flush
        self._batch = _LARGEST_BATCH
        self._gated = True
        self._by_host_clock = False
        # Compiling and loading code waits for the device, so it must be over before the first gate.
        for side in sides:
            self._prepare()
            side()
        cupy.cuda.runtime.deviceSynchronize()
        name = recorder.name
        waits = [synchronises(side, gate) for side in sides]
        if any(leaves_stream(side, gate, operands) for side, wait in zip(sides, waits, strict=True) if not wait):
            self._gated, self._by_host_clock = False, not recorder.sees_all_streams
            name = HOST_CLOCK if self._by_host_clock else f"{name}-ungated"
            self.note = "a launch uses a stream of its own, so the host's delays are timed too: use lib.stream"
        elif any(waits):
            self._gated, name = False, f"{name}-ungated"
            self.note = "a launch waits for the GPU, so the host's delays are timed too: do not synchronise in it"
        self.timer = f"{name}-{'cold' if flush else 'warm'}"

    def _time(self, order: Sequence[Side]) -> list[float]:
        times: list[float] = []
        misses = 0
        while len(times) < len(order):
            batch = order[len(times) : len(times) + self._batch]
            measured = self._time_batch(batch)
            if self._gated and self._gate.gave_up:
                # The stream's queue filled up behind the gate, or the host stalled.
                self._batch, misses = max(1, self._batch // 2), misses + 1
                if misses > _LARGEST_BATCH.bit_length() + 2:
                    raise CaseError("crashed", "the launch waits for the GPU only at times, so it cannot be timed")
            elif len(measured) != len(batch):
                raise CaseError("crashed", f"the {self._recorder.name} timer lost records: try --timer events")
            else:
                times += measured
        return times

    def _time_batch(self, batch: Sequence[Side]) -> list[float]:
        synchronize = cupy.cuda.runtime.deviceSynchronize
        host_times = []
        try:
            with self._gate.closed() if self._gated else nullcontext():
                for side in batch:
                    self._prepare()
                    self._recorder.start()
                    if self._gated:
                        side()
                        self._recorder.stop()
                        continue
                    if self._by_host_clock or self._recorder.sees_all_streams:
                        synchronize()  # another stream must not overtake the flush
                    start = time.perf_counter()
                    side()
                    self._recorder.stop()
                    synchronize()
                    host_times.append(time.perf_counter() - start)
        finally:
            synchronize()
            recorded = self._recorder.collect(busy_only=self.forgive_host_delays and not self._gated)
        return host_times if self._by_host_clock else recorded

    def _prepare(self) -> None:
        # The reset comes first, or it would warm the cache again.
        self._operands.reset()
        if self._flush:
            self._flush()

    def _clock_mhz(self) -> float | None:
        """Straight after the samples, while a power limit still holds it down."""
        if cupy.cuda.runtime.is_hip:
            return None  # on some AMD GPUs clock64 ticks at a fixed rate
        with self._gate.closed():
            self._recorder.start()
            launch_single("spin", np.int64(_CLOCK_CYCLES))
            self._recorder.stop()
        cupy.cuda.runtime.deviceSynchronize()
        return float(round(_CLOCK_CYCLES / self._recorder.collect()[0] / 1e6))
