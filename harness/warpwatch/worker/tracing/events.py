"""What a launch in an emulated cell asks of the device that is not there, added up."""

import os
import re
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from warpwatch.worker.protocol import TracedKernel

COPY, FILL = "copy", "fill"
_VARIABLE = "WARPWATCH_EMULATOR_TRACE"  # emulator/runtime/trace.cpp reads it
# The mangled type of the lambda that holds a kernel's body, by GCC or Clang.
_BODY_TYPE = re.compile(r"Z(.+)E(?:UlvE\d*_|\d+\$_\d+)")


class Events:
    """Those of one launch. The emulator's runtimes write theirs to a file, and Python code adds its own."""

    current: "Events | None" = None

    def __init__(self) -> None:
        self.kernels: list[TracedKernel] = []
        self.waits = self.peak = 0
        self.uses_torch = self.has_uncounted_kernels = False
        self._own: dict[Hashable, int] = {}  # what this launch has allocated and not freed
        self._held = 0
        self._has_ended = False
        self._file: int | None = None
        self._offset = 0

    @property
    def held(self) -> int:
        """Bytes above what was held before the launch."""
        return max(self._held, 0)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """The first time is the launch. After it, only the freeing of what it allocated counts."""
        with tempfile.TemporaryFile() as file:
            Events.current, self._file, self._offset = self, file.fileno(), 0
            os.environ[_VARIABLE] = f"{os.getpid()}:{self._file}"
            try:
                yield
            finally:
                os.environ.pop(_VARIABLE, None)
                self._catch_up()
                Events.current, self._file, self._has_ended = None, None, True

    def memory(self, block: Hashable, change: int) -> None:
        self._catch_up()
        self._memory(block, change)

    def launch(self, kernel: TracedKernel) -> None:
        self._catch_up()
        self._launch(kernel)

    def wait(self) -> None:
        self.waits += not self._has_ended

    def _memory(self, block: Hashable, change: int) -> None:
        is_own = self._own.pop(block, None) is not None
        if self._has_ended and not is_own:
            return
        if change > 0:
            self._own[block] = change
        self._held += change
        self.peak = max(self.peak, self._held)

    def _launch(self, kernel: TracedKernel) -> None:
        if not self._has_ended:
            self.kernels.append(kernel)

    def _catch_up(self) -> None:
        """Reads what the runtimes have written, so that all events keep their order."""
        if self._file is None:
            return
        written = os.pread(self._file, os.fstat(self._file).st_size - self._offset, self._offset)
        lines = written[: written.rfind(b"\n") + 1]
        self._offset += len(lines)
        for line in lines.decode(errors="replace").splitlines():
            match line.split(" ", 8):
                case ["memory", address, change]:
                    self._memory(address, int(change))
                case ["kernel", *numbers, name]:
                    *shape, shared = map(int, numbers)
                    name = f"_Z{body[1]}" if (body := _BODY_TYPE.fullmatch(name)) else name
                    self._launch(TracedKernel(name=name, grid=shape[:3], block=shape[3:], shared_memory=shared))
                case ["wait"]:
                    self.wait()
                case ["copy" | "fill" as name]:
                    self._launch(TracedKernel(name=name))
