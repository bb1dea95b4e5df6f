"""Predicts one launch: from the emulator's counts and ptxas's code to the counts of a GPU, and from those to a time."""

import math
from collections import Counter as Tally
from dataclasses import dataclass, replace

from warpwatch.analysis.explaining.facts import Counter
from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.explaining.units import least_seconds, overlapped
from warpwatch.analysis.predicting.accesses import Accesses
from warpwatch.analysis.predicting.counts import global_counts, instruction_counts, shared_counts
from warpwatch.analysis.predicting.frequencies import parts_of
from warpwatch.analysis.predicting.occupancy import Residence, residence_of
from warpwatch.analysis.predicting.record import Code, Launch, UncountedError
from warpwatch.analysis.predicting.traffic import L2Contents, local_traffic, missed_sectors, written_later
from warpwatch.analysis.predicting.waiting import Path, latencies_of, path_through
from warpwatch.binaries.disassembly import KernelImage
from warpwatch.binaries.elf import Elf
from warpwatch.binaries.model import UnreadableError
from warpwatch.binaries.names import demangle
from warpwatch.binaries.nvidia import read_cubin
from warpwatch.binaries.sass import MachineCode, read_machine_code
from warpwatch.records import KernelRun

# In cycles: the least between two blocks' starts on a multiprocessor, and from one's end to its successor's start.
_BETWEEN_STARTS = 163
_TO_REPLACE, _TO_REPLACE_A_WARP = 790, 12
# Warps that meet at barriers all want the same unit at once, so this share of their block's work hides no waiting.
_IN_STEP = 0.3


@dataclass(frozen=True)
class Assembled:
    image: KernelImage
    code: MachineCode

    @property
    def opcodes(self) -> dict[str, int]:
        return dict(Tally(one.name or "other" for one in self.code.instructions))


def assembled(code: Code) -> Assembled:
    name = demangle([code.symbol])[code.symbol]
    try:
        if not code.cubin:
            raise UnreadableError(f"ptxas cannot assemble it by itself: {code.problem}")
        cubin = Elf(code.cubin)
        kernel = next(kernel for kernel in read_cubin(cubin, ()).kernels if kernel.name == code.symbol)
        machine_code = read_machine_code(cubin, code.symbol, int(kernel.arch.removeprefix("sm_")))
    except UnreadableError as error:
        raise UncountedError(f"the machine code of {name} cannot be followed, since {error}") from None
    return Assembled(KernelImage(replace(kernel, name=name), code.symbol, code.cubin), machine_code)


class PredictedLaunch:
    """What does not depend on the launches before it is worked out once."""

    def __init__(self, launch: Launch, made: Assembled, hardware: Hardware) -> None:
        self._launch, self._hardware, self._kernel = launch, hardware, made.image.code
        self.name = self._kernel.name
        self._parts = parts_of(made.code, launch)
        accesses = Accesses(launch, self._parts)
        self._local = accesses.local_sectors()
        self.in_global, self._in_shared = list(accesses.in_global()), list(accesses.in_shared())
        # A cubin's figure has the bytes that the driver keeps in it only from Hopper on, and only beside others.
        self._shared = int(self._kernel.metrics["shared_memory"])
        has_reserved = self._shared and int(self._kernel.arch.removeprefix("sm_")) >= 90
        self._shared += launch.dynamic_shared - hardware.reserved_shared_bytes * bool(has_reserved)
        registers = int(self._kernel.metrics["registers"])
        self._residence = residence_of(launch, registers, self._shared + hardware.reserved_shared_bytes, hardware)
        self._counts = instruction_counts(launch, self._parts) | shared_counts(self._in_shared)
        self._counts["constant_addresses"] = sum(site.addresses for site in accesses.in_constant())

    def after(self, contents: L2Contents) -> tuple[KernelRun, dict[Counter, float]]:
        launch, residence, hardware, metrics = self._launch, self._residence, self._hardware, self._kernel.metrics
        missed = missed_sectors(self.in_global, residence, hardware, contents, has_ends=launch.has_ends)
        local = self._local
        counts = self._counts | global_counts(launch, missed, local, residence.blocks * residence.multiprocessors)
        to_l2, to_dram = local_traffic(local, metrics["scratch"] * math.prod(launch.block), launch, residence, contents)
        counts["l2_bytes"] += to_l2
        counts["dram_bytes"] += to_dram - written_later(missed, hardware)
        path = path_through(self._parts, latencies_of(missed, self._in_shared))
        counts["seconds"] = _seconds(launch, counts, path, residence, hardware)
        warps = counts["warps"] / math.prod(launch.grid)
        counts["warp_cycles"] = warps * path.cycles
        counts["memory_cycles"], counts["barrier_cycles"] = warps * path.memory, warps * path.barriers
        run = KernelRun(
            commit="",
            cell="",
            benchmark="",
            kernel=self.name,
            seconds=counts["seconds"],
            grid=launch.grid,
            block=launch.block,
            occupancy=residence.occupancy,
            shared_memory=self._shared,
            code_hash=self._kernel.code_hash,
            registers=metrics["registers"],
            scratch=metrics["scratch"],
            spills=metrics.get("spills"),
            code_size=metrics["code_size"],
        )
        return run, counts


def _seconds(
    launch: Launch, counts: dict[Counter, float], path: Path, residence: Residence, hardware: Hardware
) -> float:
    """It is limited by the busiest unit, or else by the waiting of each block, times the waves in which they run."""
    blocks = math.prod(launch.grid)
    warps = counts["warps"] / blocks
    busy = least_seconds(counts, hardware, residence.turns * hardware.multiprocessors / blocks)
    waves = math.ceil(residence.turns / residence.blocks)
    of_a_block = (path.cycles / blocks + _TO_REPLACE + _TO_REPLACE_A_WARP * warps) / hardware.hertz
    in_step = _IN_STEP * min(1.0, counts["barriers"] / counts["warps"] / 2) * busy / residence.blocks
    running = overlapped(busy, of_a_block * max(waves, launch.slowest) + in_step)
    return max(running, residence.turns * _BETWEEN_STARTS / hardware.hertz)
