"""How long a kernel's counts keep each unit of the GPU busy, and so the least time that it can take."""

import math
from collections import defaultdict

from warpwatch.analysis.explaining.facts import Counter
from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.explaining.work import Counts

SECTOR = 32
# A multiprocessor's first cache serves a line of four sectors in a cycle, but scattered sectors one at a time.
_SECTORS_A_CYCLE = 4
_L2_BYTES_A_CYCLE = 24  # for each multiprocessor
_ATOMIC_CYCLES = 4  # of a sector, if no other warp wants it


def busy_seconds(counts: Counts, hardware: Hardware) -> list[float]:
    count: Counts = defaultdict(float, counts)
    cached = (count["global_sectors"] + count["local_sectors"]) / _SECTORS_A_CYCLE
    cycles = [
        count["instructions"] / hardware.issue_rate,
        count["fp64_instructions"] / hardware.fp64_rate,
        count["special_instructions"] / hardware.special_rate,
        cached + max(count["shared_wavefronts"], count["shared_requests"] + count["bank_conflicts"]),
        count["l2_bytes"] / _L2_BYTES_A_CYCLE,
        count["atomic_sectors"] * _ATOMIC_CYCLES,
    ]
    return [*(each / hardware.cycles_a_second for each in cycles), count["dram_bytes"] / hardware.dram_bandwidth]


def least_seconds(counts: Counts, hardware: Hardware) -> float:
    """The units work side by side, so the busiest counts most. They never overlap fully, so the others count too."""
    return math.hypot(*busy_seconds(counts, hardware))


def plus(counts: Counts, added: Counts) -> dict[Counter, float]:
    return {counter: counts.get(counter, 0.0) + added.get(counter, 0.0) for counter in {*counts, *added}}
