"""Joins what the emulator counted at each load and store of the PTX with what ptxas made of it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from warpwatch.analysis.predicting.frequencies import Part
from warpwatch.analysis.predicting.record import Launch, PtxInstruction, Site
from warpwatch.binaries.sass import MachineInstruction

Verb = Literal["load", "store", "atomic"]
_GLOBAL = frozenset({"LDG", "STG", "LD", "ST", "ATOM", "ATOMG", "RED", "LDGSTS", "TEX", "TLD"})
_SHARED = frozenset({"LDS", "STS", "LD", "ST", "ATOM"})
_OF_MANY_INSTRUCTIONS = ("wmma.", "ldmatrix.", "stmatrix.", "cp.", "tex", "tld4", "su")
# Frequencies are estimates, so an access that seems to run this nearly as often as its PTX is taken to do so.
_AS_OFTEN = 0.3


@dataclass(frozen=True)
class GlobalAccess:
    ptx: PtxInstruction
    site: Site
    share: float  # of the site's requests, the part that ptxas has kept
    is_combined: bool  # ptxas has one lane do this atomic for its warp

    @property
    def verb(self) -> Verb:
        opcode = self.ptx.opcode
        if not opcode.startswith("cp."):
            return _verb(opcode)
        if opcode.find(".shared") < opcode.find(".global"):  # a copy names its destination first
            return "load"
        return "atomic" if "reduce" in opcode else "store"

    @property
    def is_bulk(self) -> bool:
        """The copy engine does it, with no requests of a warp."""
        return ".bulk" in self.ptx.opcode

    @property
    def passes_first_cache(self) -> bool:
        words = {"cg", "cv", "volatile", "relaxed", "acquire", "bulk", "L1::no_allocate"}
        return self.verb != "load" or not words.isdisjoint(self.ptx.opcode.split("."))


@dataclass(frozen=True)
class SharedAccess:
    line: int
    verb: Verb
    requests: float
    wavefronts: float
    conflicts: float


class Accesses:
    def __init__(self, launch: Launch, parts: Sequence[Part]) -> None:
        self._made: defaultdict[int, list[tuple[MachineInstruction, Part]]] = defaultdict(list)
        for part in parts:
            for one in part.instructions:
                self._made[one.line].append((one, part))
        self._sites = {one.line: (one, launch.sites[one.site]) for one in launch.code.instructions if one.site >= 0}

    def in_global(self) -> Iterator[GlobalAccess]:
        for line, (ptx, site) in self._sites.items():
            if site.requests and ".const" not in ptx.opcode and site.reach:
                share = sum(part.warps for one, part in self._made[line] if one.name in _GLOBAL) / site.requests
                is_combined = any(one.name in ("VOTE", "VOTEU") for one, _ in self._made[line])
                is_whole = share > _AS_OFTEN or ptx.opcode.startswith(_OF_MANY_INSTRUCTIONS)
                if is_whole or share:
                    yield GlobalAccess(ptx, site, 1.0 if is_whole else share, is_combined)

    def in_shared(self) -> Iterator[SharedAccess]:
        """ptxas joins neighbouring accesses into a wide one, and gives that the line of one of them."""
        for line, (ptx, site) in self._sites.items():
            if not site.shared_requests:
                continue
            verb = "store" if ptx.opcode.startswith("cp.async.c") else _verb(ptx.opcode)
            if ptx.opcode.startswith(_OF_MANY_INSTRUCTIONS):
                if ".bulk" not in ptx.opcode:
                    yield SharedAccess(
                        line, verb, site.shared_requests, *map(site.as_written, (site.wavefronts, site.conflicts))
                    )
            elif verb == "atomic":
                yield self._shared_atomic(line, site)
            else:
                made = [(one, part) for one, part in self._made[line] if one.name in _SHARED]
                total = max(sum(part.warps for _, part in made), site.shared_requests)
                for one, part in made:
                    share = part.warps / total
                    width = next(w for w, count in site.wavefronts.items() if count and w >= min(one.width, 16))
                    counts = site.shared_requests, site.wavefronts[width], site.conflicts[width]
                    yield SharedAccess(line, verb, *(share * count for count in counts))

    def local_sectors(self) -> dict[Verb, float]:
        """Spills are in the machine code alone, and every lane has them at the same place."""
        sectors: dict[Verb, float] = {"load": 0.0, "store": 0.0}
        for line, made in self._made.items():
            site = self._sites[line][1] if line in self._sites else None
            is_counted = site is not None and site.requests and not site.reach
            for one, part in ((one, part) for one, part in made if one.name in ("LDL", "STL")):
                each = site.sectors / site.requests if site and is_counted else math.ceil(part.lanes / 8)
                warps = min(part.warps, site.requests) if site and is_counted else part.warps
                sectors["load" if one.name == "LDL" else "store"] += warps * each * max(1, one.width / 4)
        return sectors

    def in_constant(self) -> list[Site]:
        return [site for ptx, site in self._sites.values() if ".const" in ptx.opcode]

    def _shared_atomic(self, line: int, site: Site) -> SharedAccess:
        names = {one.name for one, _ in self._made[line]}
        wavefronts, conflicts = map(site.as_written, (site.wavefronts, site.conflicts))
        if "ATOMS.CAS" in names:  # each try reads and then swaps, with fewer lanes than the one before
            return SharedAccess(line, "atomic", 2 * site.tries, 3 * site.tries + 2 * conflicts, 2 * conflicts)
        # A count by one, and a sum that ptxas has done within the warp, need no turns.
        is_combined = not names.isdisjoint({"VOTE", "VOTEU", "ATOMS.POPC"})
        turns = 0 if is_combined else site.shared_turns - site.shared_requests
        return SharedAccess(line, "atomic", site.shared_requests, wavefronts + turns, conflicts)


def _verb(opcode: str) -> Verb:
    if opcode.startswith(("atom.", "red.")):
        return "atomic"
    return "store" if opcode.startswith(("st", "wmma.store", "sust")) else "load"
