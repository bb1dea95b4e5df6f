"""The source lines of a kernel's instructions. They stay out of its C++, so moving a line compiles nothing."""

import posixpath
import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from warpwatch.emulator.ptx.syntax import Module, Place

_CCCL = re.compile(r"/(cub|thrust|cccl|cooperative_groups|cuda/(std|__\w+))/")
_CUB = re.compile(r"/(cub|thrust)/")
_TOOLKIT = re.compile(r"/(targets/[^/]+|cuda(-[\d.]+)?|cu\d+|nvidia/\w+|usr)/include/")


class Sites:
    def __init__(self) -> None:
        self.lines: list[str] = []  # as device/modules.cpp reads them

    def add(self, place: Place | None, module: Module, flags: Sequence[str], lacking: str) -> str:
        """A site is named by the innermost line that the user wrote."""
        frames = []
        while place:
            if place.line and place.file in module.files:
                frames.append((_plain(module.files[place.file]), place.line))
            place = place.caller
        inner = list(takewhile(lambda frame: _TOOLKIT.search(frame[0]) or _CCCL.search(frame[0]), frames))
        file, line = (*frames[len(inner) :], *inner, ("", 0))[0]
        is_in_library = any(_CCCL.search(path) for path, _ in inner)
        if {"strong", "writes"} <= set(flags) and any(_CUB.search(path) for path, _ in inner):
            flags = [*flags, "releases"]  # its scans hand a tile on with no fence, once they have read it
        self.lines.append(f"site {int(is_in_library)} {line} {file}\t{lacking}")
        return "|".join([str(len(self.lines) - 1), *flags])


@cache
def _plain(path: str) -> str:
    return re.sub(r"[\t\n\r\0]", " ", posixpath.normpath(path))
