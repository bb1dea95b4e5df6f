"""The shape of a convolution, and its float64 sums. Images are NHWC, and weights [filter, y, x, channel]."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpwatch import Case

Array = NDArray[Any]


@dataclass(frozen=True)
class ConvShape:
    """The fields of kernels_conv_shape, in its order."""

    batch: int
    height: int
    width: int
    channels: int
    filters: int
    filter_height: int
    filter_width: int
    stride_height: int
    stride_width: int
    dilation_height: int
    dilation_width: int
    pad_top: int
    pad_bottom: int
    pad_left: int
    pad_right: int

    @classmethod
    def of(cls, case: Case) -> "ConvShape":
        """One number stands for both axes, or all four pads; several are written as "3x2"."""

        def sizes(name: str, count: int, default: int) -> list[int]:
            given = [int(part) for part in str(case.get(name, default)).split("x")]
            return given * count if len(given) == 1 else given

        window = (*sizes("filter", 2, 1), *sizes("stride", 2, 1), *sizes("dilation", 2, 1), *sizes("pad", 4, 0))
        return cls(*[case.n, *sizes("image", 2, 1), case.c, case.k, *window])

    @property
    def input(self) -> tuple[int, int, int, int]:
        return self.batch, self.height, self.width, self.channels

    @property
    def weights(self) -> tuple[int, int, int, int]:
        return self.filters, self.filter_height, self.filter_width, self.channels

    @property
    def output(self) -> tuple[int, int, int, int]:
        down = self.height + self.pad_top + self.pad_bottom - self.dilation_height * (self.filter_height - 1) - 1
        across = self.width + self.pad_left + self.pad_right - self.dilation_width * (self.filter_width - 1) - 1
        return self.batch, down // self.stride_height + 1, across // self.stride_width + 1, self.filters

    @property
    def terms(self) -> int:
        return self.filter_height * self.filter_width * self.channels

    def as_struct(self) -> Array:
        return np.array(astuple(self), np.int32)


_PATCH_ELEMENTS = 1 << 23  # gathered at a time, to bound the memory


def convolve(shape: ConvShape, images: Array, weights: Array) -> tuple[Array, Array]:
    """The sums, and the sums of their terms' sizes."""
    _, height, width, _ = shape.output
    matrix = weights.reshape(shape.filters, shape.terms).T
    sizes = np.abs(matrix, dtype=np.float32)
    value, magnitude = np.empty(shape.output), np.empty(shape.output, np.float32)
    step = max(1, _PATCH_ELEMENTS // max(1, height * width * shape.terms))
    for start in range(0, shape.batch, step):
        part = slice(start, start + step)
        patches = _patches(shape, images[part])
        value[part] = (patches @ matrix).reshape(value[part].shape)
        magnitude[part] = (np.abs(patches, dtype=np.float32) @ sizes).reshape(value[part].shape)
    return value, magnitude


def _patches(shape: ConvShape, images: Array) -> Array:
    _, height, width, _ = shape.output
    padded = np.pad(images, [(0, 0), (shape.pad_top, shape.pad_bottom), (shape.pad_left, shape.pad_right), (0, 0)])
    ys = np.add.outer(np.arange(height) * shape.stride_height, np.arange(shape.filter_height) * shape.dilation_height)
    xs = np.add.outer(np.arange(width) * shape.stride_width, np.arange(shape.filter_width) * shape.dilation_width)
    pixels = ys[:, None, :, None] * padded.shape[2] + xs[None, :, None, :]
    flat = padded.reshape(len(images), padded.shape[1] * padded.shape[2], shape.channels)
    gathered: Array = np.take(flat, pixels, axis=1)
    return gathered.reshape(len(images) * height * width, shape.terms)
