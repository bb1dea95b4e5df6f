"""A kernel that holds the stream while the host queues work, so that no launch latency is timed.

A launch that synchronises would wait behind it for ever, so the gate gives up after a while and says so.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import cupy
import numpy as np

from warpwatch.worker.timers.kernels import launch_single

_POLLS = 200_000
_MAPPED = 0x2
# Without it, an AMD GPU may cache the flag and never see the host's write.
_HIP_COHERENT = 0x40000000


class Gate:
    def __init__(self) -> None:
        runtime = cupy.cuda.runtime
        self._address = runtime.hostAlloc(8, _MAPPED | (_HIP_COHERENT if runtime.is_hip else 0))
        self._flags = (ctypes.c_uint32 * 2).from_address(self._address)
        self._flags[0] = self._flags[1] = self._ticket = 0

    @contextmanager
    def closed(self) -> Iterator[None]:
        self._ticket += 1
        launch_single("gate", np.uint64(self._address), np.uint32(self._ticket), np.uint32(_POLLS))
        try:
            yield
        finally:
            self._flags[0] = self._ticket

    @property
    def gave_up(self) -> bool:
        """Whether the last gate opened by itself. Ask after synchronising."""
        return bool(self._flags[1] == self._ticket)
