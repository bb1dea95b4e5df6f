"""A cell of the matrix: a toolchain and an architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from warpwatch.records import Mode
from warpwatch.runtime.gpus import Gpu
from warpwatch.runtime.image import Image

Backend = Literal["cuda", "rocm", "emulator", "ptx", "host"]
Requirement = Literal["nothing", "build", "device"]
VENDORS = {"cuda": "nvidia", "rocm": "amd"}  # by the backends that need a GPU
EMULATORS = ("emulator", "ptx")


@dataclass(frozen=True)
class Cell:
    toolchain: str
    backend: Backend
    arch: str = ""
    image: Image | None = None
    compiler: str = ""  # default: nvcc, hipcc or c++ on the PATH
    flags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    require: Requirement = "nothing"

    @property
    def name(self) -> str:
        return f"{self.toolchain}/{self.arch}" if self.arch else self.toolchain

    def runs_on(self, gpu: Gpu) -> bool:
        return self.backend in VENDORS and gpu.runs(self.arch)

    def mode(self, *, has_gpu: bool) -> Mode:
        if self.backend in VENDORS:
            return "device" if has_gpu else "compiled"
        return "emulated" if self.backend in EMULATORS else "host"


HOST = Cell("host", "host")
