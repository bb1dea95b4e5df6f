"""Reads bytes with every size and offset checked, since those come from a file that may be damaged."""

import struct
import zlib
from typing import Any, Literal

from warpwatch.binaries.model import UnreadableError

_LARGEST_IMAGE = 4 << 30


def cut(data: bytes, offset: int, size: int) -> bytes:
    if size < 0 or offset + size > len(data):
        raise UnreadableError("it is cut short or damaged")
    return data[offset : offset + size]


def unpack(layout: str, data: bytes, offset: int = 0) -> tuple[Any, ...]:
    return struct.unpack(layout, cut(data, offset, struct.calcsize(layout)))


def table(layout: str, data: bytes) -> list[tuple[Any, ...]]:
    if len(data) % struct.calcsize(layout):
        raise UnreadableError("one of its tables is cut short")
    return list(struct.iter_unpack(layout, data))


def text_at(strings: bytes, offset: int) -> bytes:
    return cut(strings, offset, strings.find(b"\0", offset) - offset)


def expand(data: bytes, codec: Literal["zlib", "zstd", "lz4_raw"], size: int) -> bytes:
    if not 0 < size <= _LARGEST_IMAGE:
        raise UnreadableError(f"its compressed device code claims a size of {size} bytes")
    import pyarrow  # slow to import, and most builds are not compressed

    try:
        if codec == "zlib":
            return cut(zlib.decompressobj().decompress(data, size), 0, size)
        return bytes(pyarrow.Codec(codec).decompress(data, decompressed_size=size))
    except (OSError, zlib.error, pyarrow.ArrowException) as error:
        raise UnreadableError(f"its compressed device code is damaged ({error})") from error
