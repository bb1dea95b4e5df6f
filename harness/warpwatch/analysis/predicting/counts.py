"""Adds up one launch's counts, under the names that a profiler's counters get."""

import math
import re
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Mapping, Sequence

from warpwatch.analysis.explaining.facts import Counter
from warpwatch.analysis.explaining.units import LINE, SECTOR
from warpwatch.analysis.predicting.accesses import GlobalAccess, SharedAccess, Verb
from warpwatch.analysis.predicting.frequencies import Part
from warpwatch.analysis.predicting.record import Launch
from warpwatch.analysis.predicting.traffic import Missed

_PIPES: dict[Counter, str] = {
    "fp64_instructions": "DADD DMUL DFMA DSETP",
    "special_instructions": "MUFU F2F F2I I2F FRND POPC FLO BREV FCHK",
    "logic_instructions": "IADD3 LOP3 SHF LEA ISETP FSETP SEL FSEL FMNMX IMNMX VIMNMX VIADDMNMX PRMT IABS PLOP3 P2R "
    "MOV I2FP F2FP",
    "shuffles": "SHFL",
    "barriers": "BAR",
}
_PRODUCT = re.compile(r"(w?mma|wgmma)\.(?!load|store).*?\bm(\d+)n(\d+)k(\d+)")
# How many products of 16 bits take as long as one of this type.
_COST_OF_A_PRODUCT = {"f64": 16, "tf32": 2, "s8": 0.5, "u8": 0.5, "e4m3": 0.5, "e5m2": 0.5}
_WARPS_OF_A_GROUP = 4
_FEWEST_LINES_IN_USE = 2
_OF_GLOBAL_MEMORY: tuple[Counter, ...] = (
    *("global_requests", "global_sectors", "excess_sectors", "global_wavefronts", "global_lines"),
    *("store_requests", "store_sectors", "store_lines", "stored_bytes", "l2_requests", "l2_bytes", "dram_bytes"),
    *("atomic_requests", "atomic_sectors", "repeated_atomics", "swap_sectors"),
)
_LOCAL = ("ld.local", "st.local")


def instruction_counts(launch: Launch, parts: Sequence[Part]) -> dict[Counter, float]:
    lanes_of_line = {one.line: launch.stretches[one.stretch].lanes for one in launch.code.instructions}
    by_name: defaultdict[str, float] = defaultdict(float)
    lanes = 0.0
    for part in parts:
        for name, count in Tally(one.name for one in part.instructions).items():
            by_name[name] += count * part.warps
        each = part.warps * part.lanes
        lanes += sum(
            min(each, lanes_of_line.get(one.line, each)) if one.is_guarded else each for one in part.instructions
        )
    return {
        "warps": math.prod(launch.grid) * math.ceil(math.prod(launch.block) / 32),
        "instructions": sum(by_name.values()),
        "lane_instructions": lanes,
        **{pipe: sum(by_name[name] for name in names.split()) for pipe, names in _PIPES.items()},
        "indexed_accesses": sum(
            launch.stretches[one.stretch].warps for one in launch.code.instructions if one.opcode.startswith(_LOCAL)
        ),
        "tensor_products": sum(
            _products(one.opcode) * launch.stretches[one.stretch].warps for one in launch.code.instructions
        ),
    }


def shared_counts(accesses: Sequence[SharedAccess]) -> dict[Counter, float]:
    loads = [access for access in accesses if access.verb == "load"]
    return {
        "shared_requests": sum(access.requests for access in accesses),
        "shared_wavefronts": sum(access.wavefronts for access in accesses),
        "shared_loads": sum(access.requests for access in loads),
        "shared_load_wavefronts": sum(access.wavefronts for access in loads),
        "bank_conflicts": sum(access.conflicts for access in accesses),
        "shared_atomics": sum(access.requests for access in accesses if access.verb == "atomic"),
    }


def global_counts(
    launch: Launch, missed: Sequence[Missed], local: Mapping[Verb, float], at_once: int
) -> dict[Counter, float]:
    """`at_once` is the number of blocks that the GPU holds."""
    counts: dict[Counter, float] = dict.fromkeys(_OF_GLOBAL_MEMORY, 0.0)
    turns = 0.0
    for one in missed:
        access, site, share = one.access, one.access.site, one.access.share
        if access.verb == "atomic":
            # Each turn of the lanes that want one address goes to the L2 by itself.
            sectors = site.sectors if access.is_combined else site.turns
            turns += site.turns
            counts["atomic_requests"] += share * site.requests
            counts["atomic_sectors"] += share * sectors
            counts["repeated_atomics"] += share * (sectors - site.sectors)
            counts["swap_sectors"] += share * site.sectors * (".cas" in access.ptx.opcode)
        elif access.is_bulk:
            counts["stored_bytes"] += site.bytes * (access.verb == "store")
        else:
            counts["global_requests"] += share * site.requests
            counts["global_sectors"] += share * site.sectors
            counts["store_requests"] += share * site.requests * (access.verb == "store")
            counts["store_sectors"] += share * site.sectors * (access.verb == "store")
            wanted = site.addresses * site.bytes / site.lanes
            counts["excess_sectors"] += share * (site.sectors - max(site.requests, wanted / SECTOR))
            counts["stored_bytes"] += share * wanted * (access.verb == "store")
            counts["store_lines"] += share * site.lines * (access.verb == "store")
        if not access.is_bulk:
            counts["global_wavefronts"] += share * site.cycles
            counts["global_lines"] += share * site.lines
            counts["l2_requests"] += one.l2 * site.lines / site.sectors
        counts["l2_bytes"] += SECTOR * one.l2
        counts["dram_bytes"] += SECTOR * one.dram
    most = max([launch.most_turns, *(_turns_at_a_line(launch, one.access, at_once) for one in missed)])
    counts["contended_atomics"] = most * counts["atomic_sectors"] / turns if turns else 0.0
    counts["local_sectors"] = sum(local.values())
    counts["local_store_sectors"] = local["store"]
    return counts


def _turns_at_a_line(launch: Launch, access: GlobalAccess, at_once: int) -> float:
    """Neighbouring blocks may want one line, which a sample that is spread evenly does not show."""
    if access.verb != "atomic" or access.ptx.is_indirect or not launch.has_ends:
        return 0.0
    lines, blocks = math.ceil(len(access.site.reach) / LINE), math.prod(launch.grid)
    # Blocks with a result each move on through the lines together, and queue for few at a time.
    if launch.grid[0] == blocks >= access.site.first_sectors:
        return access.site.turns / max(_FEWEST_LINES_IN_USE, lines * min(1.0, at_once / blocks))
    return access.site.turns / lines


def _products(opcode: str) -> float:
    """The multiplications of 16-bit numbers that one warp's instruction stands for."""
    if not (shape := _PRODUCT.match(opcode)):
        return 0.0
    cost = next((_COST_OF_A_PRODUCT[word] for word in opcode.split(".") if word in _COST_OF_A_PRODUCT), 1)
    return cost * math.prod(map(int, shape.groups()[1:])) / (_WARPS_OF_A_GROUP if shape[1] == "wgmma" else 1)
