"""A case's buffers, each between two guard bands."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from warpwatch.suite.arrays import Input, Output, Workspace
from warpwatch.suite.formats import Array, Format, number_format
from warpwatch.suite.library import Library
from warpwatch.worker.device import Device, HostDevice
from warpwatch.worker.protocol import CaseError
from warpwatch.worker.timers.stopwatch import Operands

GUARD_BYTES = 1 << 14
# NaN in every float type that NumPy has, so that whatever is computed from it shows.
NAN_POISON = 0xFF
# A small finite number in each, for what NaN hides: an atomic add outside the buffer, or -1 as the right integer.
FINITE_POISON = 0x3C
_GLIMPSE_BYTES = 1 << 16


class Buffer:
    def __init__(
        self, name: str, device: Device, layout: tuple[tuple[int, ...], Format, int], guard: int, content: Array | None
    ) -> None:
        self.name = name
        self.shape, self.format, offset = layout
        self.content = content  # in the storage type; None for what the kernel must write
        self._device = device
        itemsize = self.format.storage.itemsize
        self._start = guard + offset * itemsize
        self._end = self._start + int(np.prod(self.shape, dtype=np.int64)) * itemsize
        self._whole = device.allocate(max(1, self._end + guard))
        self.bytes = self._whole[self._start : self._end]
        self.array = self.bytes.view(self.format.storage).reshape(self.shape)
        self._poison = NAN_POISON
        self._initial: Any = None

    def poison(self, byte: int) -> None:
        """Fills the guard bands, and the buffer too unless it has content."""
        self._poison = byte
        if self.content is None:
            self._whole.fill(byte)
        else:
            self._whole[: self._start].fill(byte)
            self._whole[self._end :].fill(byte)

    def write_content(self) -> None:
        if self.content is not None:
            self._device.upload(self.bytes, _as_bytes(self.content))

    def keep_initial(self) -> None:
        """Keeps a copy on the device, from which `reset` works without the host."""
        self._initial = self.bytes.copy()

    def reset(self) -> None:
        if self._initial is not None:
            self.bytes[...] = self._initial

    def read(self) -> Array:
        return self._device.download(self.bytes).view(self.format.storage).reshape(self.shape)

    def check_guards(self) -> None:
        size = self.format.storage.itemsize
        after = np.flatnonzero(self._device.download(self._whole[self._end :]) != self._poison)
        before = np.flatnonzero(self._device.download(self._whole[: self._start])[::-1] != self._poison)
        for hits, where in ((after, "past the end"), (before, "before the start")):
            if hits.size:
                reach = f"{hits[0] // size + 1} to {hits[-1] // size + 1} elements {where}"
                raise CaseError("wrong", f"the kernel wrote outside {self.name}, {reach}")

    def check_unchanged(self) -> None:
        assert self.content is not None
        now, before = self._device.download(self.bytes), _as_bytes(self.content)
        if not np.array_equal(now, before):
            element = int(np.argmax(now != before)) // self.format.storage.itemsize
            index = ", ".join(map(str, np.unravel_index(element, self.shape)))
            advice = "If it works in place, declare that array as Output(..., initial=values)."
            raise CaseError("wrong", f"the kernel changed its input {self.name}, first at [{index}]", advice)


class Buffers(Operands):
    """All that `Kernel.arrays` described."""

    def __init__(self, described: Mapping[str, Any], device: Device, guard: int = GUARD_BYTES) -> None:
        self._device = device
        self._guard = guard
        self.inputs: dict[str, Buffer] = {}
        self.outputs: dict[str, Buffer] = {}
        self._workspaces: dict[str, Buffer] = {}
        self._sizes = {name: value.size for name, value in described.items() if isinstance(value, Workspace)}
        self._others: dict[str, Any] = {}
        for name, value in described.items():
            if isinstance(value, Output):
                self.outputs[name] = self._output(name, value)
            elif isinstance(value, Input | np.ndarray):
                self.inputs[name] = self._input(name, value if isinstance(value, Input) else Input(value))
            elif not isinstance(value, Workspace):
                self._others[name] = value
        if not self.outputs:
            raise CaseError("crashed", "`arrays` describes no Output, so nothing can be checked: add one")

    def fit_workspaces(self, library: Library) -> None:
        """Builds share each workspace, at the larger of their sizes."""
        for name, size in self._sizes.items():
            needed = int(size(library) if callable(size) else size)
            if name not in self._workspaces or self._workspaces[name].shape[0] < needed:
                layout = ((needed,), number_format("uint8"), 0)
                self._workspaces[name] = Buffer(name, self._device, layout, self._guard, None)
                self._workspaces[name].poison(NAN_POISON)

    def for_launch(self, convert: Callable[[Any, Format], Any] = lambda array, _: array) -> dict[str, Any]:
        return self._others | {buffer.name: convert(buffer.array, buffer.format) for buffer in self._all()}

    def for_reference(self) -> dict[str, Any]:
        filled = (buffer for buffer in self._all() if buffer.content is not None)
        return self._others | {buffer.name: buffer.format.decode(np.array(buffer.content)) for buffer in filled}

    def restore_inputs(self) -> None:
        for buffer in self.inputs.values():
            buffer.write_content()

    def poison(self, byte: int = NAN_POISON) -> None:
        for buffer in self._all():
            buffer.poison(byte)
        self.reset()

    def reset(self) -> None:
        for buffer in self.outputs.values():
            buffer.reset()

    def glimpses(self) -> list[Any]:
        """The first bytes of each output: enough to tell whether a launch has run."""
        return [buffer.bytes[:_GLIMPSE_BYTES] for buffer in self.outputs.values() if buffer.bytes.size]

    def check_untouched(self) -> None:
        for buffer in self._all():
            buffer.check_guards()
        for buffer in self.inputs.values():
            buffer.check_unchanged()

    def _all(self) -> list[Buffer]:
        return [*self.inputs.values(), *self.outputs.values(), *self._workspaces.values()]

    def _input(self, name: str, given: Input) -> Buffer:
        number = number_format(np.asarray(given.values).dtype if given.dtype is None else given.dtype)
        content = number.encode(given.values)
        device = HostDevice() if given.host else self._device
        buffer = Buffer(name, device, (content.shape, number, given.offset), self._guard, content)
        buffer.write_content()
        return buffer

    def _output(self, name: str, given: Output) -> Buffer:
        number = number_format(given.dtype)
        shape = tuple(map(int, np.atleast_1d(given.shape)))
        content = None if given.initial is None else number.encode(np.broadcast_to(given.initial, shape))
        buffer = Buffer(name, self._device, (shape, number, given.offset), self._guard, content)
        if content is not None:
            buffer.write_content()
            buffer.keep_initial()
        return buffer


def _as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
