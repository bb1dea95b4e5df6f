"""Keeps a program's output within a size limit, and finds the line in it that explains a failure."""

import re

from warpwatch.runtime.secrets import redact

_ERROR_LINE = re.compile(r"\berror\b( #?[\w-]+)?\s*:|\bfatal\s*:|undefined reference|CMake Error|^\w+Error\b", re.I)
_ANSI_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_LONGEST_LINE = 400


class BoundedLog:
    """Keeps only the start and the end of a stream, however long it is."""

    def __init__(self, half: int = 1 << 17) -> None:
        self._half = half
        self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._half :]

    def text(self) -> str:
        return redact(self.unredacted())

    def unredacted(self) -> str:
        cut = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{cut} bytes cut]\n".encode() if cut else b""
        return _ANSI_COLOUR.sub("", (self._head + gap + self._tail).decode(errors="replace"))


def first_error(log: str) -> str:
    """Returns the log's first error line, or its last line if none looks like an error."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    said = [line for line in lines if not re.match(r"\$ |g?make(\[\d+\])?: (Leaving|Entering|\*\*\* \[)", line)]
    errors = (line for line in said if _ERROR_LINE.search(line[:_LONGEST_LINE]))
    return next(errors, said[-1] if said else "")[:_LONGEST_LINE]
