"""One array of a case, between two guard bands."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from warpwatch.suite.formats import Array, Format
from warpwatch.worker.device import Device
from warpwatch.worker.protocol import CaseError

# NaN in every float type that NumPy has, so that whatever is computed from it shows.
NAN_POISON = 0xFF
# A small finite number in each, for what NaN hides: an atomic add outside the buffer, or -1 as the right integer.
FINITE_POISON = 0x3C


class Layout(NamedTuple):
    shape: tuple[int, ...]
    format: Format
    offset: int = 0  # elements past an aligned address
    strides: tuple[int, ...] | None = None  # in elements; None for a packed array

    @property
    def span(self) -> int:
        """How many elements the array lies across."""
        if self.strides is None:
            return int(np.prod(self.shape, dtype=np.int64))
        return 1 + sum(abs(stride) * (length - 1) for stride, length in zip(self.strides, self.shape, strict=True))

    def view(self, raw: Any) -> Any:
        """The array in these bytes, which are NumPy's or CuPy's."""
        elements = raw.view(self.format.storage)
        if self.strides is None:
            return elements.reshape(self.shape)
        strides = [abs(stride) * elements.itemsize for stride in self.strides]
        restride = as_strided if isinstance(raw, np.ndarray) else sys.modules["cupy"].lib.stride_tricks.as_strided
        backwards = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in self.strides)
        return restride(elements, self.shape, tuple(strides))[backwards]


class Buffer:
    def __init__(self, name: str, device: Device, layout: Layout, guard: int, content: Array | None) -> None:
        self.name, self.layout = name, layout
        self.shape, self.format = layout.shape, layout.format
        self.content = content  # in the storage type; None for what the kernel must write
        self._device = device
        itemsize = self.format.storage.itemsize
        self._start = guard + layout.offset * itemsize
        self._end = self._start + layout.span * itemsize
        self._whole = device.allocate(max(1, self._end + guard))
        self.bytes = self._whole[self._start : self._end]
        self.array = layout.view(self.bytes)
        self._poison = NAN_POISON
        self._initial: Any = None

    def place(self) -> str:
        """Where it and its guard bands lie in this process, whether it starts as poison, and its name."""
        first = self._whole.ctypes.data
        edges = (first, first + self._start, first + self._end, first + self._whole.size)
        return " ".join([*map(str, edges), str(int(self.content is None)), "_".join(self.name.split()) or "_"])

    def is_like(self, other: "Buffer") -> bool:
        contents = [None if one.content is None else one.content.tobytes() for one in (self, other)]
        return (self.layout, type(self._device), contents[0]) == (other.layout, type(other._device), contents[1])

    def poison(self, byte: int) -> None:
        """Fills the guard bands, and the buffer too unless it has content."""
        self._poison = byte
        if self.content is None:
            self._whole.fill(byte)
        else:
            self._whole[: self._start].fill(byte)
            self._whole[self._end :].fill(byte)

    def write(self, values: Array | None = None) -> None:
        """Uploads these values, or by default its content."""
        if (values := self.content if values is None else values) is not None:
            self._device.upload(self.bytes, self._image(values))

    def keep_initial(self) -> None:
        """Keeps a copy on the device, from which `reset` works without the host."""
        self._initial = self.bytes.copy()

    def reset(self) -> None:
        if self._initial is not None:
            self.bytes[...] = self._initial

    def read(self) -> Array:
        array: Array = self.layout.view(self._device.download(self.bytes))
        return array

    def read_start(self, size: int) -> Array:
        return self._device.download(self.bytes[:size])

    def is_written(self) -> bool:
        """Whether an output holds anything but the poison or the values that it starts with."""
        before = self._poison if self.content is None else self._image(self.content)
        return bool((self._device.download(self.bytes) != before).any())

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
        now, before = self._device.download(self.bytes), self._image(self.content)
        if not np.array_equal(now, before):
            bits = f"u{self.format.storage.itemsize}"
            changed = np.argwhere(self.layout.view(now).view(bits) != self.content.view(bits))
            where = f"first at [{', '.join(map(str, changed[0]))}]" if len(changed) else "between the view's elements"
            advice = "If it works in place, declare that array as Output(..., initial=values)."
            raise CaseError("wrong", f"the kernel changed its input {self.name}, {where}", advice)

    def _image(self, values: Array) -> Array:
        """The bytes that hold these values. What lies between the elements of a view is poison."""
        if self.layout.strides is None:
            return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        image = np.full(self._end - self._start, NAN_POISON, np.uint8)
        self.layout.view(image)[...] = values
        return image
