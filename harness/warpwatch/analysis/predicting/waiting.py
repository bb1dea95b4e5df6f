"""How long a block would take with a multiprocessor to itself: the stalls and waits in its machine code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from warpwatch.analysis.predicting.accesses import SharedAccess
from warpwatch.analysis.predicting.frequencies import Part
from warpwatch.analysis.predicting.traffic import Missed
from warpwatch.binaries.sass import MachineInstruction

# In cycles, of the instructions whose time varies and so is on a scoreboard.
_LATENCIES = {"LDS": 26, "LDSM": 30, "SHFL": 25, "ATOMS": 40, "ATOMS.CAS": 50, "LDL": 34, "LDC": 30, "REDUX": 30}
_OTHER_LATENCY = 20
# What each level adds to a global load, while the other multiprocessors load too.
_FIRST_CACHE, _L2, _DEVICE_MEMORY = 30, 330, 440
_FROM_MEMORY = frozenset({"LDG", "LD", "ATOM", "ATOMG", "LDGSTS", "TEX", "TLD"})
_BARRIER, _FENCE, _TAKEN_BRANCH = 30, 500, 8


@dataclass(frozen=True)
class Path:
    """The cycles of the warps that their blocks wait for, over the whole launch."""

    running: float
    memory: float
    barriers: float

    @property
    def cycles(self) -> float:
        return self.running + self.memory + self.barriers


class _Pending(NamedTuple):
    ready: float
    times: float  # how often it is started
    is_memory: bool


def latencies_of(missed: Sequence[Missed], shared: Sequence[SharedAccess]) -> dict[int, float]:
    """By the line of the PTX. A request is as late as its latest sector, so a line's worth of misses makes it miss."""
    latencies = {one.line: 2 * (one.wavefronts / one.requests - 1) for one in shared if one.requests}
    for one in missed:
        site = one.access.site
        enough = one.access.share * min(4 * site.requests, site.sectors)
        misses = _L2 * min(1.0, one.l2 / enough) + _DEVICE_MEMORY * min(1.0, one.dram / enough)
        latencies[one.access.ptx.line] = _FIRST_CACHE + site.cycles / site.requests + misses
    return latencies


def path_through(parts: Sequence[Part], latencies: Mapping[int, float]) -> Path:
    walk, index, repeated = _Walk(latencies), 0, set()
    places, costs = {part: index for index, part in enumerate(parts)}, {}
    while index < len(parts):
        part = parts[index]
        costs[part] = walk.through(part)
        index += 1
        # A loop is walked twice, since a turn may wait for what the one before it started.
        first = places.get(part.following[-1], index) if part.following else index
        if first < index and part not in repeated:
            repeated.add(part)
            index = first
    return Path(*(sum(cost[kind] for cost in costs.values()) for kind in range(3)))


class _Walk:
    def __init__(self, latencies: Mapping[int, float]) -> None:
        self._latencies = latencies
        self._now = self._copy = 0.0
        self._pending: dict[int, _Pending] = {}

    def through(self, part: Part) -> tuple[float, float, float]:
        times, running, memory, barriers = part.warps * part.slowest, 0.0, 0.0, 0.0
        for one in part.instructions:
            for pending in sorted((self._pending.pop(n) for n in one.waits_for if n in self._pending), reverse=True):
                delay = max(0.0, pending.ready - self._now) / (1 + one.leaves)
                self._now += delay
                memory += delay * min(times, pending.times) * pending.is_memory
                running += delay * min(times, pending.times) * (not pending.is_memory)
            self._start(one, times)
            stall = one.stall + _TAKEN_BRANCH * (one.name in ("BRA", "CALL", "RET"))
            self._now += stall
            running += stall * times
            barriers += times * {"BAR": _BARRIER, "MEMBAR": _FENCE}.get(one.name, 0)
        return running, memory, barriers

    def _start(self, one: MachineInstruction, times: float) -> None:
        is_access = one.name in _FROM_MEMORY or one.name in _LATENCIES
        latency = _LATENCIES.get(one.name, _OTHER_LATENCY) + self._latencies.get(one.line, 0.0) * is_access
        if one.name == "LDGSTS":
            self._copy = latency
        if one.sets is not None:
            is_group = one.name == "LDGDEPBAR"
            new = _Pending(
                self._now + (self._copy if is_group else latency), times, is_group or one.name in _FROM_MEMORY
            )
            self._pending[one.sets] = max(new, self._pending.get(one.sets, new))
