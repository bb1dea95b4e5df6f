"""What the model of causes is told of each side, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from warpwatch.records import Cause, KernelRun

# Totals over one launch of a kernel, in no vendor's words. An instruction or a request is one warp's, a sector is
# 32 bytes, and a wavefront is one cycle of a multiprocessor's shared memory.
Counter = Literal[
    "seconds", "instructions", "lane_instructions", "fp64_instructions", "special_instructions", "barriers",
    "load_requests", "load_sectors", "store_requests", "store_sectors", "local_sectors", "l2_bytes", "dram_bytes",
    "shared_requests", "shared_wavefronts", "bank_conflicts", "atomic_requests", "atomic_sectors", "shared_atomics",
]  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class CountedLaunch:
    """One launch of one kernel. A counter that its source cannot give is left out."""

    kernel: str  # demangled, as in a KernelRun
    counts: Mapping[Counter, float]


@dataclass(frozen=True, kw_only=True)
class Side:
    """One build's facts about one case. Any of them may be missing."""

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
