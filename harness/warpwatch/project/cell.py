"""A cell of the matrix: a toolchain and an architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Backend = Literal["cuda", "rocm", "emulator", "host"]


@dataclass(frozen=True)
class Image:
    """Where a toolchain's containers come from, and what they may use."""

    name: str = ""  # pulled when missing; empty when `dockerfile` is given
    dockerfile: Path | None = None
    context: Path | None = None  # default: the Dockerfile's folder
    args: Mapping[str, str] = field(default_factory=dict)
    build_network: str = "default"  # while the image is built
    network: bool = False  # for builds and workers
    memory: int = 8 << 30  # bytes
    python: str = "python3"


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
