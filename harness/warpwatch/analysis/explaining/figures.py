"""The figures that show each cause to a reader."""

import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

from warpwatch.analysis.explaining.facts import Counter, Evidence
from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.explaining.opcodes import Kind
from warpwatch.analysis.explaining.units import SECTOR
from warpwatch.analysis.explaining.work import Work
from warpwatch.records import Cause

_CLEAR_CHANGE = 1.1


class _Figure(NamedTuple):
    name: str  # reads well after its value
    of: Callable[[Work, Hardware], float | None]
    unit: str = ""
    # Whether its first value tells of more time than its second.
    is_slower: Callable[[float, float], bool] = operator.gt


def _fewer(figure: _Figure) -> _Figure:
    return figure._replace(is_slower=operator.lt)


def _either_way(figure: _Figure) -> _Figure:
    return figure._replace(is_slower=operator.ne)


def _count(name: str, counter: Counter, unit: str = "", times: float = 1) -> _Figure:
    return _Figure(name, lambda work, _: work.counts[counter] * times if counter in work.counts else None, unit)


def _per(name: str, part: Counter, whole: Counter, times: float = 1) -> _Figure:
    def of(work: Work, _: Hardware) -> float | None:
        is_known = part in work.counts and work.counts.get(whole)
        return round(times * work.counts[part] / work.counts[whole], 1) if is_known else None

    return _Figure(name, of)


def _in_code(name: str, kind: Kind) -> _Figure:
    return _Figure(f"{name} in the code", lambda work, _: work.code[kind] if work.code else None)


def _resource(name: str, resource: str, unit: str = "") -> _Figure:
    return _Figure(name, lambda work, _: work.most(resource), unit)


_INSTRUCTIONS = _count("instructions run", "instructions")
_L2 = _count("through the L2 cache", "l2_bytes", "bytes")
_DRAM = _count("through device memory", "dram_bytes", "bytes")
_REGISTERS = _resource("registers", "registers")
_LAUNCHES = _Figure("launches", lambda work, _: work.launches or None)
_THREADS = _either_way(_Figure("threads", lambda work, _: work.threads or None))
_WARPS = _Figure("warps a multiprocessor", lambda work, gpu: (n := work.resident_warps(gpu)) and round(n, 1))
_FIGURES: dict[Cause, list[_Figure]] = {
    "coalescing": [
        _per("sectors a global request", "global_sectors", "global_requests"),
        _per("sectors a global store", "store_sectors", "store_requests"),
        _count("sectors more than the requests need", "excess_sectors"),
        _per("lines a global request", "global_lines", "global_requests"),
        _L2,
        _DRAM,
    ],
    "bank-conflicts": [
        _per("wavefronts a shared load", "shared_load_wavefronts", "shared_loads"),
        _per("wavefronts a shared access", "shared_wavefronts", "shared_requests"),
        _count("bank conflicts", "bank_conflicts"),
    ],
    "traffic": [
        _DRAM,
        _L2,
        _count("of global loads and stores", "global_sectors", "bytes", SECTOR),
        _count("shared accesses", "shared_requests"),
        _LAUNCHES,
    ],
    "atomics": [
        _count("global atomic requests", "atomic_requests"),
        _count("shared atomics", "shared_atomics"),
        _count("atomics at the busiest line", "contended_atomics"),
        _count("atomic sectors", "atomic_sectors"),
        _count("sectors of swaps", "swap_sectors"),
        _in_code("atomics", "atomic"),
    ],
    "local-memory": [
        _count("of local loads and stores", "local_sectors", "bytes", SECTOR),
        _resource("of local memory a thread", "scratch", "bytes"),
        _in_code("local accesses", "local"),
        _count("accesses to arrays that are indexed at run time", "indexed_accesses"),
        _either_way(_REGISTERS),
    ],
    "occupancy": [
        _fewer(_WARPS),
        _resource("of shared memory a block", "shared_memory", "bytes"),
        _REGISTERS,
        _THREADS,
        _fewer(_Figure("threads a block", lambda work, _: work.threads_of_a_block)),
    ],
    "latency": [
        _per("cycles of waiting for memory a request", "memory_cycles", "global_requests"),
        _per("cycles an instruction", "warp_cycles", "instructions"),
        # A thread with fewer loads in its code, or with fewer registers to hold them, has fewer in flight.
        _fewer(_in_code("loads", "load")),
        _count("global requests", "global_requests"),
        _THREADS,
        _fewer(_REGISTERS),
    ],
    "barriers": [
        _count("barriers passed", "barriers"),
        _per("cycles in 100 spent at barriers", "barrier_cycles", "warp_cycles", 100),
        _in_code("barriers", "barrier"),
    ],
    "divergence": [
        _fewer(_per("active lanes an instruction", "lane_instructions", "instructions")),
        _count("reads of different constants", "constant_addresses"),
        _INSTRUCTIONS,
    ],
    "instructions": [
        _INSTRUCTIONS,
        _count("special-function instructions", "special_instructions"),
        _count("shuffles", "shuffles"),
    ],
    "fp64": [_count("double-precision instructions", "fp64_instructions"), _in_code("doubles", "fp64")],
}


def evidence_for(cause: Cause, base: Work, head: Work, hardware: Hardware, ratio: float) -> Iterator[Evidence]:
    """Those of the cause's figures that are known on both sides, and that moved as the time did."""
    for figure in _FIGURES[cause]:
        old, new = figure.of(base, hardware), figure.of(head, hardware)
        if old is None or new is None or max(old, new) <= _CLEAR_CHANGE * min(old, new):
            continue
        if figure.is_slower(new, old) if ratio > 1 else figure.is_slower(old, new):
            yield Evidence(figure.name, old, new, figure.unit)
