"""Records what CUPTI delivers to the timer, for tests/worker/test_cupti_timer.py to replay. Needs an NVIDIA GPU.

    python bench/record_cupti.py [FILE]

Beside each launch goes a reference that owes nothing to CUPTI: a kernel's own readings of %globaltimer, or a pair
of events round a copy. The timer's readings are printed but not saved, so that no test can rest on them.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cupy
import numpy as np
from cupti import cupti

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cupti_recording import RECORDING, SEEDED_RANDOM, Flush, Launch, Record, Scenario, save
from warpwatch.worker.protocol import CaseError
from warpwatch.worker.timers import activity as timer
from warpwatch.worker.timers import stopwatch
from warpwatch.worker.timers.activity import ActivityRecorder
from warpwatch.worker.timers.flush import cache_flush
from warpwatch.worker.timers.gate import Gate
from warpwatch.worker.timers.gpu import GpuStopwatch
from warpwatch.worker.timers.stopwatch import Operands

_SPIN = r"""
extern "C" __global__ void spin(unsigned long long* log, int slot, unsigned long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
    log[2 * slot] = start;
    log[2 * slot + 1] = now;
}
"""
# With two marks each, their records overflow the timer's buffer of 1 MiB.
_MANY_LAUNCHES = 1700
_COPY_BYTES = 256 << 20

# Once the device is idle, a part tells when it started and ended.
Part = Callable[[], tuple[int, int]]
Operation = Callable[[], list[Part]]


class Tap:
    """Stands between CUPTI and the timer, and keeps a copy of what passes."""

    def __init__(self) -> None:
        self._buffers: list[list[Record]] = []
        self._flushes: list[Flush] = []
        self._register, timer.receive_records = timer.receive_records, self._register_tapped
        self._flush, cupti.activity_flush_all = cupti.activity_flush_all, self._flush_tapped

    def take(self) -> list[Flush]:
        flushes, self._flushes = self._flushes, []
        return flushes

    def _register_tapped(self, library: object, receive: Callable) -> None:
        def copy_and_receive(activities: list) -> None:
            self._buffers.append([_record(activity) for activity in activities])
            receive(activities)

        self._register(library, copy_and_receive)

    def _flush_tapped(self, flag: int) -> None:
        early = len(self._buffers)
        self._flush(flag)
        buffers, self._buffers = self._buffers, []
        self._flushes.append(Flush(buffers[:early], buffers[early:]))


def _record(activity) -> Record:
    kind, name = cupti.ActivityKind(activity.kind).name, getattr(activity, "name", None)
    return Record(kind, name, activity.stream_id, activity.correlation_id, activity.start, activity.end)


class Work:
    """The operations that are timed. Each returns its parts."""

    def __init__(self, stream) -> None:
        self._stream, self._second_stream = stream, cupy.cuda.Stream(non_blocking=True)
        self._kernel = cupy.RawKernel(_SPIN, "spin")
        self._log, self._used = cupy.zeros((4 * _MANY_LAUNCHES, 2), np.uint64), 0
        self._source, self._target = (cupy.zeros(_COPY_BYTES, np.uint8) for _ in range(2))
        self._thread = ThreadPoolExecutor(1, initializer=cupy.cuda.runtime.setDevice, initargs=(0,))

    def spin(self, *microseconds: int, stream=None) -> list[Part]:
        parts = []
        with stream or self._stream:
            for length in microseconds:
                self._kernel((1,), (1,), (self._log, np.int32(self._used), np.uint64(1000 * length)))
                parts.append(lambda slot=self._used: tuple(map(int, self._log[slot].get())))
                self._used += 1
        return parts

    def on_second_stream(self) -> list[Part]:
        return self.spin(200, stream=self._second_stream)

    def on_both_streams(self) -> list[Part]:
        return self.on_second_stream() + self.spin(100)

    def from_second_thread(self) -> list[Part]:
        return self._thread.submit(self.spin, 6).result()

    def synchronising(self) -> list[Part]:
        first = self.spin(20)
        self._stream.synchronize()
        time.sleep(100e-6)
        return first + self.spin(10)

    def memcpy(self) -> list[Part]:
        return self._between_events(self._target.data.copy_from_device_async, self._source.data)

    def memset(self) -> list[Part]:
        return self._between_events(self._target.data.memset_async, 1)

    def _between_events(self, call: Callable, argument) -> list[Part]:
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        call(argument, _COPY_BYTES, self._stream)
        end.record()
        return [lambda: (0, round(1e6 * cupy.cuda.get_elapsed_time(start, end)))]


class Recording:
    def __init__(self) -> None:
        self._tap, self._gate, self._flush = Tap(), Gate(), cache_flush()
        self._recorder = ActivityRecorder(self._gate)
        self._calls: list[tuple[int, list[Part]]] = []
        self.scenarios = {"start-up": Scenario(self._tap.take(), [])}

    def sample(self, name: str, *operations: Operation, cold: bool = True, forgive: bool = False) -> None:
        """One round through the stopwatch, as a benchmark is timed."""
        sides = [partial(self._call, side, operation) for side, operation in enumerate(operations)]
        watch = GpuStopwatch(sides, Operands(), self._recorder, self._gate, self._flush if cold else None)
        watch.forgive_host_delays = forgive
        readings = []
        with suppress(CaseError):  # A refusal is recorded too, and the table shows it.
            readings = [rounds[0] for rounds in watch.sample(1).values]
        self._keep(name, watch.timer, readings)

    def many(self, name: str, *operations: Operation) -> None:
        """Many launches with only the marks between them, and one collection at the end."""
        self._recorder.listen(True)
        for number in range(_MANY_LAUNCHES):
            side = number % len(operations)
            self._recorder.start()
            self._call(side, operations[side])
            self._recorder.stop()
        cupy.cuda.runtime.deviceSynchronize()
        time.sleep(0.5)  # CUPTI's own thread gets the time to deliver the full buffer.
        seconds = self._recorder.collect()
        self._keep(name, self._recorder.name, [seconds[side :: len(operations)] for side in range(len(operations))])

    def _call(self, side: int, operation: Operation) -> None:
        self._calls.append((side, operation()))

    def _keep(self, name: str, timer: str, readings: list[list[float]]) -> None:
        launches = [Launch(side, _from_first_start([part() for part in parts])) for side, parts in self._calls]
        self.scenarios[name], self._calls = Scenario(self._tap.take(), launches), []
        self._recorder.collect()  # Reading the references made records, which belong to no scenario.
        self._tap.take()
        if not readings:
            print(f"{name:28}{timer:20}   refused")
        for side, seconds in enumerate(readings):
            spans = [max(end for _, end in launch.parts) for launch in launches if launch.side == side]
            read, reference = statistics.median(seconds) * 1e6, statistics.median(spans[-len(seconds) :]) / 1e3
            print(f"{name:28}{timer:20}{read:10.2f}{reference:18.2f}", flush=True)


def _from_first_start(parts: list[tuple[int, int]]) -> list[tuple[int, int]]:
    first = min((start for start, _ in parts), default=0)
    return [(start - first, end - first) for start, end in parts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=RECORDING)
    path = parser.parse_args().file
    machine = {
        "device": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "cuda": str(cupy.cuda.runtime.driverGetVersion()),
        "cupti-python": version("cupti-python"),
        "cupy": cupy.__version__,
    }
    stopwatch.random = SEEDED_RANDOM
    with cupy.cuda.Stream() as stream:
        work, recording = Work(stream), Recording()
        print(f"{'median µs':48}{'timer':>10}{'reference span':>18}")
        recording.sample("spin", partial(work.spin, 6))
        recording.sample("warm spin", partial(work.spin, 6), cold=False)
        recording.sample("two sides", partial(work.spin, 6), partial(work.spin, 20))
        recording.sample("several kernels", partial(work.spin, 6, 20, 10, 6, 6, 6))
        recording.sample("memcpy and memset", work.memcpy, work.memset)
        recording.sample("second thread", work.from_second_thread)
        recording.sample("second stream", work.on_second_stream)
        recording.sample("both streams, forgiven", work.on_both_streams, forgive=True)
        recording.sample("synchronises", work.synchronising)
        recording.sample("synchronises, forgiven", work.synchronising, forgive=True)
        recording.sample("nothing", work.spin)
        recording.many("many launches", *(partial(work.spin, length) for length in (2, 5, 8)))
    save(path, machine, recording.scenarios)


if __name__ == "__main__":
    main()
