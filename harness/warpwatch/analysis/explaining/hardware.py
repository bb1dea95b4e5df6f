"""What a typical GPU of each architecture can do, by its vendor's figures. Bandwidths are what a copy reaches."""

from dataclasses import dataclass, replace
from typing import Any

from warpwatch.selection import plain_arch

_KIB, _MIB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Hardware:
    multiprocessors: int
    hertz: float
    dram_bandwidth: float  # bytes a second
    # The warps' instructions that a multiprocessor starts in a cycle: of double precision, of any kind, and special.
    fp64_rate: float
    issue_rate: float = 4
    special_rate: float = 1 / 2
    lanes: int = 32
    most_warps: int = 64  # on a multiprocessor
    # The rest is for predictions, which only NVIDIA's architectures have.
    most_blocks: int = 32
    shared_bytes: int = 228 * _KIB
    reserved_shared_bytes: int = _KIB  # of each block's, by the driver
    first_cache_bytes: int = 256 * _KIB  # with shared memory
    l2_bytes: int = 50 * _MIB
    tensor_rate: float = 2048  # a multiprocessor's multiplications of 16-bit numbers in a cycle

    @property
    def cycles_a_second(self) -> float:
        return self.multiprocessors * self.hertz


_H100 = Hardware(132, 1.98e9, 3.0e12, fp64_rate=2)
_B200 = Hardware(148, 1.9e9, 7.0e12, fp64_rate=2, l2_bytes=126 * _MIB, tensor_rate=4096)
_MI300X = Hardware(304, 2.1e9, 4.5e12, fp64_rate=1, issue_rate=1, special_rate=1 / 4, lanes=64, most_warps=32)
_MI355X = Hardware(256, 2.4e9, 7.0e12, fp64_rate=1, issue_rate=1, special_rate=1 / 4, lanes=64, most_warps=32)
_MI210 = Hardware(104, 1.7e9, 1.4e12, fp64_rate=1, issue_rate=1, special_rate=1 / 4, lanes=64, most_warps=32)
_SMALL: dict[str, Any] = {
    "most_warps": 48,
    "shared_bytes": 100 * _KIB,
    "first_cache_bytes": 128 * _KIB,
    "tensor_rate": 512,
}
_RTX_3090 = Hardware(82, 1.7e9, 0.84e12, fp64_rate=1 / 16, most_blocks=16, l2_bytes=6 * _MIB, **_SMALL)
_RTX_4090 = Hardware(128, 2.52e9, 0.92e12, fp64_rate=1 / 16, most_blocks=24, l2_bytes=72 * _MIB, **_SMALL)
_RTX_5090 = Hardware(170, 2.4e9, 1.6e12, fp64_rate=1 / 16, most_blocks=24, l2_bytes=96 * _MIB, **_SMALL)
_T4 = replace(
    Hardware(40, 1.59e9, 0.26e12, fp64_rate=1 / 16, most_warps=32, most_blocks=16, l2_bytes=4 * _MIB, tensor_rate=512),
    shared_bytes=64 * _KIB,
    reserved_shared_bytes=0,
    first_cache_bytes=96 * _KIB,
)
_V100 = Hardware(80, 1.53e9, 0.85e12, fp64_rate=1, reserved_shared_bytes=0, l2_bytes=6 * _MIB, tensor_rate=512)
_A100 = Hardware(108, 1.41e9, 1.7e12, fp64_rate=1, l2_bytes=40 * _MIB, tensor_rate=1024)
# The first prefix that fits holds.
_BY_PREFIX = {
    "sm_70": replace(_V100, shared_bytes=96 * _KIB, first_cache_bytes=128 * _KIB),
    "sm_75": _T4,
    "sm_80": replace(_A100, shared_bytes=164 * _KIB, first_cache_bytes=192 * _KIB),
    "sm_89": _RTX_4090,
    "sm_90": _H100,
    "sm_100": _B200,
    "sm_103": replace(_B200, fp64_rate=1 / 16),
    "sm_12": _RTX_5090,
    "sm_": _RTX_3090,
    "gfx94": _MI300X,
    "gfx95": _MI355X,
    "gfx9": _MI210,
    "gfx": Hardware(96, 2.3e9, 0.9e12, fp64_rate=1 / 16, issue_rate=2, most_warps=32),
}


def hardware_of(arch: str) -> Hardware:
    return next((known for prefix, known in _BY_PREFIX.items() if plain_arch(arch).startswith(prefix)), _H100)
