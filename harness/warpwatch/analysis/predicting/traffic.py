"""What gets past the first cache, and past the L2. A block's own reuse was counted; that between blocks is inferred."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.explaining.units import LINE, SECTOR
from warpwatch.analysis.predicting.accesses import GlobalAccess, Verb
from warpwatch.analysis.predicting.occupancy import Residence
from warpwatch.analysis.predicting.record import Launch

# The L2 has two halves, and each keeps a copy of what its multiprocessors read from the other.
_USEFUL_L2 = 0.6
_USEFUL_FIRST_CACHE = 0.9
_UNWRITTEN_L2 = 0.35


@dataclass(frozen=True)
class Missed:
    """Of one access's sectors."""

    access: GlobalAccess
    l2: float
    dram: float


class L2Contents:
    """What the earlier launches of a call have left in the L2."""

    def __init__(self, hardware: Hardware) -> None:
        self.room = _USEFUL_L2 * hardware.l2_bytes
        self._latest: list[
            tuple[range, float]
        ] = []  # each array with the bytes of it that were touched, the last first

    def share_held(self, array: range) -> float:
        since = 0.0
        for known, size in self._latest:
            since += size
            if overlap := len(_common(known, array)):
                return overlap / len(array) * max(0.0, min(1.0, 2 - since / self.room))
        return 0.0

    def add(self, arrays: Sequence[tuple[range, float]]) -> None:
        """A launch goes through its arrays side by side, so each is as old as all of them together."""
        new = [(array, sum(size for _, size in arrays) * (not index)) for index, (array, _) in enumerate(arrays)]
        self._latest = new + [old for old in self._latest if not any(_common(old[0], array) for array, _ in arrays)]


def missed_sectors(
    accesses: Sequence[GlobalAccess], residence: Residence, hardware: Hardware, contents: L2Contents, *, has_ends: bool
) -> list[Missed]:
    arrays = list(_arrays(accesses))
    sizes = [
        min(len(array) if has_ends else float("inf"), SECTOR * (1 + sum(map(_first, some)))) for array, some in arrays
    ]
    first_cache = _USEFUL_FIRST_CACHE * residence.first_cache
    missed = []
    for (array, some), size in zip(arrays, sizes, strict=True):
        held, evicted = contents.share_held(array), max(0.0, 1 - contents.room / sum(sizes))
        for writes in (False, True):
            group = [access for access in some if (access.verb != "load") == writes]
            first = sum(map(_first, group)) or 1.0
            once, on_each = (min(1.0, copies * size / SECTOR / first) for copies in (1, residence.multiprocessors))
            for access in group:
                near = _evicted(access, first_cache / residence.blocks)
                far = _evicted(access, contents.room / residence.blocks / residence.multiprocessors)
                # Blocks that share an array also find in the first cache what their neighbours have brought there.
                lost = max(0.0, 1 - first_cache / size)
                l2 = _first(access) * (on_each + (1 - on_each) * lost) + near * (lost if once < 1 else 1)
                # Blocks that run side by side read the same at about the same time, unless their data says where.
                again = (1 - once) * max(0.0, 1 - contents.room / size) * access.ptx.is_indirect
                dram = _first(access) * (once * (1 - held) + again) + far * evicted * (size > contents.room / 2)
                l2 = _sectors(access) if access.passes_first_cache else l2
                missed.append(Missed(access, l2, min(l2, dram)))
    contents.add([(array, size) for (array, _), size in zip(arrays, sizes, strict=True)])
    return missed


def written_later(missed: Sequence[Missed], hardware: Hardware) -> float:
    """The bytes that are still in the L2 when the launch ends."""
    return min(SECTOR * sum(one.dram for one in missed if one.access.verb != "load"), _UNWRITTEN_L2 * hardware.l2_bytes)


def local_traffic(
    sectors: Mapping[Verb, float], of_a_block: float, launch: Launch, residence: Residence, contents: L2Contents
) -> tuple[float, float]:
    """The bytes through the L2 and through device memory. Every store goes on to the L2, as a global one does."""
    in_use = max(1.0, of_a_block * residence.blocks)
    in_all, stored = in_use * residence.multiprocessors, SECTOR * sectors["store"]
    loaded = SECTOR * sectors["load"] * max(0.0, 1 - residence.first_cache / in_use)
    evicted = min(stored, of_a_block * math.prod(launch.grid)) * min(1.0, in_all / contents.room)
    return stored + loaded, evicted + loaded * max(0.0, 1 - contents.room / in_all)


def overlaps(one: range, other: range) -> bool:
    return bool(_common(one, other))


def _common(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _arrays(accesses: Sequence[GlobalAccess]) -> Iterator[tuple[range, list[GlobalAccess]]]:
    """Accesses whose addresses overlap are taken to be of one array."""
    array = range(0)
    some: list[GlobalAccess] = []
    for access in sorted(accesses, key=lambda access: access.site.reach.start):
        if some and access.site.reach.start >= array.stop:
            yield array, some
            some = []
        array = range(array.start, max(array.stop, access.site.reach.stop)) if some else access.site.reach
        some.append(access)
    if some:
        yield array, some


def _first(access: GlobalAccess) -> float:
    return access.share * access.site.first_sectors


def _sectors(access: GlobalAccess) -> float:
    site = access.site
    return access.share * (site.bytes / SECTOR if access.is_bulk else site.sectors)


def _evicted(access: GlobalAccess, room: float) -> float:
    """The sectors that a block comes back to only after it has touched more than these bytes."""
    shares = (max(0.0, min(1.0, 2 - room / LINE / 2 ** (bits - 1))) for bits in range(len(access.site.reused)))
    return access.share * sum(count * share for count, share in zip(access.site.reused, shares, strict=True))
