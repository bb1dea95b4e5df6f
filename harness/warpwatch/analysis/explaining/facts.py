"""What the model of causes is told of each side, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from warpwatch.records import Cause, KernelRun

# Totals over one launch of a kernel, in no vendor's words. An instruction or a request is one warp's, a sector is
# 32 bytes, and a wavefront is one cycle of a multiprocessor's shared memory.
Counter = Literal[
    "seconds",
    "warps",
    "instructions",
    "lane_instructions",  # each instruction times the lanes that take part in it
    "fp64_instructions",
    "special_instructions",  # transcendental functions, and conversions
    "global_requests",  # loads and stores
    "global_sectors",
    "store_requests",  # the stores among those
    "store_sectors",
    "local_sectors",
    "l2_bytes",  # between the multiprocessors and the L2
    "dram_bytes",
    "shared_requests",  # loads, stores and atomics
    "shared_wavefronts",
    "shared_loads",  # the loads among those
    "shared_load_wavefronts",
    "bank_conflicts",  # the wavefronts that a better layout would save
    "atomic_requests",  # in global memory
    "atomic_sectors",
    "shared_atomics",
    "warp_cycles",  # the cycles for which each warp was resident
    "barrier_cycles",  # of those, the ones that it spent at a barrier
    "memory_cycles",  # and those in which it waited for global memory
    # Only the emulator counts the rest.
    "logic_instructions",  # integer sums, shifts, comparisons and moves, which start at half the rate
    "tensor_products",  # multiplications of 16-bit numbers, or their like in other types
    "shuffles",
    "barriers",
    "constant_addresses",  # the different ones of each request
    "global_wavefronts",
    "global_lines",  # of 128 bytes, in each request
    "l2_requests",  # those lines that go on to the L2
    "excess_sectors",  # beyond the fewest that would hold the bytes that each request wants
    "store_lines",
    "stored_bytes",
    "local_store_sectors",
    "indexed_accesses",  # to a thread's arrays in the PTX, which ptxas may yet keep in registers, at a price
    "repeated_atomics",  # atomic sectors beyond the first, for lanes of one request that want the same address
    "swap_sectors",  # the atomic sectors of compare-and-swap
    "contended_atomics",  # those at the line that gets most
]
# In a prediction these come from the model, and are not counted.
MODELLED: tuple[Counter, ...] = ("seconds", "warp_cycles", "barrier_cycles", "memory_cycles")


@dataclass(frozen=True, kw_only=True)
class CountedLaunch:
    """One launch of one kernel. A counter that its source cannot give is left out."""

    kernel: str  # demangled, as in a KernelRun
    counts: Mapping[Counter, float]


@dataclass(frozen=True, kw_only=True)
class Side:
    """One build's facts about one case. Any of them may be missing."""

    arch: str = ""  # the cell's, which says what an instruction or a byte costs
    seconds: float | None = None  # of the whole case
    kernels: Sequence[KernelRun] = ()
    counted: Sequence[CountedLaunch] = ()
    opcodes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # how often each is in a kernel's code
    costs: Mapping[str, float] = field(default_factory=dict)  # host_time and the other costs of a launch, by metric


@dataclass(frozen=True)
class Evidence:
    name: str
    base: float | None
    head: float | None
    unit: str = ""


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause | None  # None where nothing changed
    kernel: str = ""  # empty if no one kernel is to blame
    clause: str = ""  # such as "32 wavefronts a shared load, from 1"
    evidence: Sequence[Evidence] = ()  # the weightiest first
