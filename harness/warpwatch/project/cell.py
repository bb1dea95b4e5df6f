"""A cell of the matrix: a toolchain and an architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from warpwatch.runtime.image import Image

Backend = Literal["cuda", "rocm", "emulator", "host"]


@dataclass(frozen=True)
class Cell:
    toolchain: str
    backend: Backend
    arch: str = ""
    image: Image | None = None
    compiler: str = ""  # default: nvcc, hipcc or c++ on the PATH
    flags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    require: Literal["nothing", "build", "device"] = "nothing"

    @property
    def name(self) -> str:
        return f"{self.toolchain}/{self.arch}" if self.arch else self.toolchain


HOST = Cell("host", "host")
