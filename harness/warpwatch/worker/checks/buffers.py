"""All the buffers of a case."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from warpwatch.suite.accuracy.formula import Stored
from warpwatch.suite.arrays import Input, Output, Workspace
from warpwatch.suite.formats import Array, Format, number_format
from warpwatch.suite.library import Library
from warpwatch.worker.checks.buffer import NAN_POISON, Buffer, Layout
from warpwatch.worker.device import Device, HostDevice
from warpwatch.worker.protocol import CaseError
from warpwatch.worker.timers.stopwatch import Operands, Side

GUARD_BYTES = 1 << 14
_GLIMPSE_BYTES = 1 << 16


class Buffers(Operands):
    """All that `Kernel.arrays` described."""

    def __init__(self, described: Mapping[str, Any], device: Device, guard: int = GUARD_BYTES) -> None:
        self._device = device
        self._guard = guard
        self.inputs: dict[str, Buffer] = {}
        self.outputs: dict[str, Buffer] = {}
        self._workspaces: dict[str, Buffer] = {}
        self._sizes = {name: value.size for name, value in described.items() if isinstance(value, Workspace)}
        self.others: dict[str, Any] = {}
        self.constant: set[str] = set()
        self._host_outputs = {name for name, value in described.items() if isinstance(value, Output) and value.host}
        for name, value in described.items():
            if isinstance(value, Output):
                self.outputs[name] = self._output(name, value)
            elif isinstance(value, Input | np.ndarray):
                self.inputs[name] = self._input(name, value if isinstance(value, Input) else Input(value))
            elif not isinstance(value, Workspace):
                self.others[name] = value
        if not self.outputs:
            raise CaseError("crashed", "`arrays` describes no Output, so nothing can be checked: add one")
        # A launch must wait for the GPU to fill a host output. How long that holds the host is `host_time`.
        self.counts_busy_time = bool(self._host_outputs)
        self.reset_may_wait = any(self.outputs[name].content is not None for name in self._host_outputs)

    def adopt(self, other: "Buffers") -> None:
        """Takes the other's buffers where they are the same as its own, since an address can bias a time."""
        for mine, theirs in ((self.inputs, other.inputs), (self.outputs, other.outputs)):
            mine.update({n: theirs[n] for n, buffer in mine.items() if n in theirs and buffer.is_like(theirs[n])})
        self._workspaces = {name: buffer for name, buffer in other._workspaces.items() if name in self._sizes}

    def fit_workspaces(self, library: Library, *, poisoned: bool = True) -> None:
        """Builds share each workspace, at the larger of their sizes."""
        for name, size in self._sizes.items():
            needed = int(size(library) if callable(size) else size)
            if name not in self._workspaces or self._workspaces[name].shape[0] < needed:
                layout = Layout((needed,), number_format("uint8"))
                self._workspaces[name] = Buffer(name, self._device, layout, self._guard, None)
                if poisoned:
                    self._workspaces[name].poison(NAN_POISON)

    def for_launch(self, convert: Callable[[Any, Format], Any] = lambda array, _: array) -> dict[str, Any]:
        return self.others | {buffer.name: convert(buffer.array, buffer.format) for buffer in self._all()}

    @property
    def filled(self) -> dict[str, Buffer]:
        """The inputs, and the outputs that start with values."""
        return {buffer.name: buffer for buffer in self._all() if buffer.content is not None}

    def stored(self) -> dict[str, Stored]:
        return {name: Stored(np.asarray(buffer.content), buffer.format) for name, buffer in self.filled.items()}

    def for_reference(self) -> dict[str, Any]:
        return self.others | {name: given.format.decode(np.array(given.array)) for name, given in self.stored().items()}

    def restore_inputs(self) -> None:
        for buffer in self.inputs.values():
            buffer.write()

    def poison(self, byte: int = NAN_POISON) -> None:
        if self._host_outputs:
            self._device.synchronize()
        for buffer in self._all():
            buffer.poison(byte)
        self.reset()

    def reset(self, side: Side | None = None) -> None:
        if self.reset_may_wait:
            self._device.synchronize()  # the host's writes do not queue behind the last launch, as the GPU's do
        for buffer in self.outputs.values():
            buffer.reset()

    def glimpses(self) -> list[Any]:
        """The first bytes of each output on the device: enough to tell whether a kernel has run.

        The launch itself may write to a host output at once, which says nothing about its stream.
        """
        on_device = (buffer for name, buffer in self.outputs.items() if name not in self._host_outputs)
        return [buffer.bytes[:_GLIMPSE_BYTES] for buffer in on_device if buffer.bytes.size]

    def starts(self) -> list[Array]:
        """A copy of the first bytes of each output."""
        return [buffer.read_start(_GLIMPSE_BYTES) for buffer in self.outputs.values() if buffer.bytes.size]

    def places(self) -> Iterator[str]:
        return (buffer.place() for buffer in self._all())

    def check_untouched(self) -> None:
        for buffer in self._all():
            buffer.check_guards()
        for buffer in self.inputs.values():
            buffer.check_unchanged()

    def _all(self) -> list[Buffer]:
        return [*self.inputs.values(), *self.outputs.values(), *self._workspaces.values()]

    def _memory_of(self, given: Input | Output) -> Device:
        return HostDevice() if given.host else self._device

    def _input(self, name: str, given: Input) -> Buffer:
        number = number_format(np.asarray(given.values).dtype if given.dtype is None else given.dtype)
        content = number.encode(given.values)
        layout = Layout(content.shape, number, given.offset, _strides(given.values))
        buffer = Buffer(name, self._memory_of(given), layout, self._guard, content)
        buffer.write()
        if given.constant:
            self.constant.add(name)
        return buffer

    def _output(self, name: str, given: Output) -> Buffer:
        number = number_format(given.dtype)
        shape = tuple(map(int, np.atleast_1d(given.shape)))
        content = None if given.initial is None else number.encode(np.broadcast_to(given.initial, shape))
        buffer = Buffer(name, self._memory_of(given), Layout(shape, number, given.offset), self._guard, content)
        if content is not None:
            buffer.write()
            buffer.keep_initial()
        return buffer


def _strides(values: Any) -> tuple[int, ...] | None:
    """In elements, so that they hold in the type that the values are rounded to."""
    if not isinstance(values, np.ndarray) or values.flags.c_contiguous:
        return None
    if any(stride % values.itemsize for stride in values.strides):
        return None  # a field of a record, which no array of the plain type can lie like
    return tuple(stride // values.itemsize for stride in values.strides)
