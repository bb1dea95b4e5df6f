"""How many of a launch's blocks a multiprocessor holds, by the rules of the toolkit's cuda_occupancy.h."""

import math
from dataclasses import dataclass

from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.predicting.record import Launch

_PARTS, _REGISTERS_OF_A_PART, _REGISTER_UNIT, _SHARED_UNIT = 4, 16384, 256, 128
_LEAST_CARVED = 8 << 10


@dataclass(frozen=True)
class Residence:
    occupancy: float  # the share of a multiprocessor's warps that the resources allow
    blocks: int  # on the fullest multiprocessor at one time
    turns: int  # the blocks that it runs in all
    multiprocessors: int  # that get any
    first_cache: int  # the bytes that shared memory leaves of it


def residence_of(launch: Launch, registers: int, shared: int, hardware: Hardware) -> Residence:
    """`shared` is a block's, with what the driver keeps for itself."""
    warps, blocks = math.ceil(math.prod(launch.block) / hardware.lanes), math.prod(launch.grid)
    by_registers = _REGISTERS_OF_A_PART // _rounded_up(registers * hardware.lanes, _REGISTER_UNIT) * _PARTS
    by_shared = hardware.shared_bytes // _rounded_up(shared, _SHARED_UNIT)
    most = max(1, min(hardware.most_blocks, by_shared, min(hardware.most_warps, by_registers) // warps))
    turns = math.ceil(blocks / hardware.multiprocessors)
    carved = min(hardware.shared_bytes, _rounded_up(most * shared, _LEAST_CARVED))
    return Residence(
        occupancy=most * warps / hardware.most_warps,
        blocks=min(most, turns),
        turns=turns,
        multiprocessors=min(blocks, hardware.multiprocessors),
        first_cache=hardware.first_cache_bytes - carved,
    )


def _rounded_up(count: int, unit: int) -> int:
    return max(1, math.ceil(count / unit)) * unit
