"""The GPU that a cell stands for, as far as Triton and PyTorch ask about it."""

from dataclasses import dataclass

from warpwatch.emulator.architectures import ARCHITECTURES
from warpwatch.selection import plain_arch

MOST_THREADS = 1024
REGISTERS = 65536
# Nominal. Kernels size their grids by it, and with few processors each program of a small case still has to loop.
PROCESSORS = 4
_UNLIMITED = 2**31 - 1


@dataclass(frozen=True)
class Target:
    arch: str

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @property
    def name(self) -> str:
        return plain_arch(self.arch)

    @property
    def capability(self) -> tuple[int, int]:
        if self.is_amd:
            return int(self.name[3:-2]), int(self.name[-2], 16)
        return divmod(int(self.name.removeprefix("sm_")), 10)

    @property
    def warp_size(self) -> int:
        return 64 if self.is_amd and self.capability[0] < 10 else 32

    @property
    def shared_bytes(self) -> int:
        """The most that a kernel can have. An architecture that is not known here refuses no kernel for it."""
        return ARCHITECTURES[self.name].shared_bytes_opt_in if self.name in ARCHITECTURES else _UNLIMITED
