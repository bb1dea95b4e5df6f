"""The clock that an NVIDIA GPU really ran at. A power limit lowers it only during the work, so it is read then."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
import numpy as np

# Each multiprocessor counts its own cycles, so one block goes to each, and only that on the first one reads.
_SOURCE = r"""
extern "C" __global__ void warpwatch_stamp(unsigned long long* state, int is_end) {
    unsigned multiprocessor;
    unsigned long long nanoseconds;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    unsigned long long cycles = clock64();
    if (multiprocessor != 0) return;
    if (is_end && state[1] != 0) {
        state[2] += cycles - state[0];
        state[3] += nanoseconds - state[1];
    }
    state[0] = cycles;
    state[1] = is_end ? 0 : nanoseconds;
}
"""


@cache
def _stamp() -> Any:
    return cupy.RawKernel(_SOURCE, "warpwatch_stamp")


class ClockMeter:
    """Measures the clock rate. It reads nothing on ROCm, as some AMD GPUs count cycles at a fixed rate."""

    def __init__(self) -> None:
        self._blocks = int(cupy.cuda.runtime.getDeviceProperties(0)["multiProcessorCount"])
        self._state = cupy.zeros(4, np.uint64)
        self._launch(is_end=True)  # loading the kernel waits for the device, which must not happen behind a gate

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._launch(is_end=False)
        yield
        self._launch(is_end=True)

    def take_mhz(self) -> float | None:
        """Returns the mean clock over what was counted since the last call."""
        _, _, cycles, nanoseconds = map(int, self._state.get())
        self._state.fill(0)
        return float(round(1e3 * cycles / nanoseconds)) if nanoseconds else None

    def _launch(self, *, is_end: bool) -> None:
        if not cupy.cuda.runtime.is_hip:
            _stamp()((self._blocks,), (1,), (self._state, np.int32(is_end)))
