"""How many of a kernel's waves a SIMD of an AMD GPU has room for, by the limits that LLVM's AMDGPU back end applies."""

import math
import re
from dataclasses import dataclass

from warpwatch.binaries.bounds import unpack
from warpwatch.selection import plain_arch

_KIB = 1024
_WAVE = 64  # lanes; waves of 32 get twice the registers, in blocks that are twice as large
_BARRIERS_A_CU = 16
# GCN and CDNA hand out a SIMD's scalar registers in blocks, and each wave has one more for the trap handler.
_SCALAR_BLOCKS, _SCALAR_BLOCK = 50, 16
# Where a descriptor has COMPUTE_PGM_RSRC1. Its first six bits count vector registers, and the next four scalar ones.
_RESOURCES_AT = 48
_PAIRS_OF_CUS = 1 << 29


@dataclass(frozen=True)
class _Chip:
    most_waves: int  # on a SIMD
    registers: int  # of a SIMD, for each lane of a wave of 64
    block: int  # registers are handed out in multiples of this
    described_block: int = 4  # and a descriptor counts them in these
    lds: int = 64 * _KIB  # of a CU
    lds_block: int = 512
    is_rdna: bool = False  # a CU has two SIMDs, not four, and a workgroup may spread over two CUs


_CHIPS = {
    "gfx90[0-9c]": _Chip(10, 256, 4),
    "gfx90a|gfx94[012]": _Chip(8, 512, 8, described_block=8),
    "gfx950": _Chip(8, 512, 8, described_block=8, lds=160 * _KIB, lds_block=1280),
    "gfx101[0-3]": _Chip(20, 512, 4, is_rdna=True),
    "gfx103[0-6]|gfx110[23]|gfx115[023]": _Chip(16, 512, 8, is_rdna=True),
    "gfx110[01]|gfx1151|gfx120[01]": _Chip(16, 768, 12, is_rdna=True),
}


def waves_a_simd(arch: str, descriptor: bytes, *, lds: int, threads: int, lanes: int) -> int | None:
    """For workgroups of `threads` threads and `lds` bytes. None for a chip that is not known here.

    The registers are the descriptor's, since a compiler that is told to limit the waves reserves spare ones.
    """
    chip = next((chip for names, chip in _CHIPS.items() if re.fullmatch(names, plain_arch(arch))), None)
    if chip is None or lanes not in (_WAVE, _WAVE // 2) or threads < 1:
        return None
    (resources,) = unpack("<I", descriptor, _RESOURCES_AT)
    scale = _WAVE // lanes
    registers = ((resources & 0x3F) + 1) * chip.described_block * scale
    limits = [chip.most_waves, chip.registers // chip.block // _blocks(registers, chip.block * scale)]
    if not chip.is_rdna:
        scalars = ((resources >> 6 & 0xF) + 1) * 8
        limits.append(_SCALAR_BLOCKS // (_blocks(scalars, _SCALAR_BLOCK) + 1))

    cus = 2 if chip.is_rdna and resources & _PAIRS_OF_CUS else 1
    simds, waves = cus * (2 if chip.is_rdna else 4), _blocks(threads, lanes)
    workgroups = min(chip.most_waves * simds // waves, cus * chip.lds // chip.lds_block // _blocks(lds, chip.lds_block))
    if waves > 1:  # a single wave needs no barrier
        workgroups = min(workgroups, cus * _BARRIERS_A_CU)
    return min(*limits, math.ceil(workgroups * waves / simds))


def _blocks(amount: int, block: int) -> int:
    return max(1, math.ceil(amount / block))
