"""Reads what the emulated device has counted. emulator/ptx/device/counting.h says what each count is."""

import base64
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class UncountedError(Exception):
    """Why a case has no prediction."""


class PtxInstruction(NamedTuple):
    line: int
    stretch: int
    opcode: str
    site: int  # -1 if it touches no memory
    is_indirect: bool  # its address comes from the contents of global memory
    steers: bool  # an address or a branch depends on what it loads


class Stretch(NamedTuple):
    warps: int
    lanes: int
    repeats: int
    slowest: int


class Site(NamedTuple):
    requests: int
    lanes: int
    bytes: int
    sectors: int
    lines: int
    turns: int
    addresses: int
    first_sectors: int
    cycles: int
    shared_requests: int
    shared_turns: int
    wavefronts: Mapping[int, int]  # by the width that ptxas may give it
    conflicts: Mapping[int, int]
    reused: Sequence[int]
    reach: range  # of its addresses

    def as_written(self, counts: Mapping[int, int]) -> int:
        """Its wavefronts or its conflicts, at the width that it has in the PTX."""
        return next((counts[width] for width, count in self.wavefronts.items() if count), 0)

    @property
    def tries(self) -> int:
        """Of a loop round a swap in shared memory, in which one lane for each bank succeeds at a time."""
        return self.shared_turns + self.as_written(self.conflicts)


@dataclass(frozen=True, eq=False)
class Code:
    symbol: str
    cubin: bytes
    problem: str  # why there is no cubin
    loops: Sequence[int]  # for each stretch, the one that starts the innermost loop round it, or -1
    instructions: Sequence[PtxInstruction]


@dataclass(frozen=True, eq=False)
class Launch:
    code: Code
    grid: tuple[int, ...]
    block: tuple[int, ...]
    dynamic_shared: int
    blocks_run: int
    has_ends: bool  # the first and the last block ran, so the sites' reach is about the whole launch's
    error: float  # the standard error of the estimate of its work, as a share of that
    slowest: float  # the most work of a block, over the usual
    most_turns: int  # of atomics at one line
    stretches: Sequence[Stretch]
    sites: Sequence[Site]


@dataclass(frozen=True)
class Transfer:
    written: range
    read: range  # empty for a fill
    crosses_bus: bool


def read_record(record: str) -> Iterator[Launch | Transfer]:
    """A launch that was repeated is the same object each time."""
    codes: dict[int, Code] = {}
    launches: dict[str, Launch] = {}
    for line in record.splitlines():
        if line in launches:
            yield launches[line]
        elif "kernel" in (said := json.loads(line)):
            cubin, listed = zlib.decompress(base64.b64decode(said["cubin"])), said["instructions"]
            codes[said["kernel"]] = Code(
                said["code"], cubin, said["problem"], said["loops"], [*map(PtxInstruction._make, listed)]
            )
        elif "launch" in said:
            yield launches.setdefault(line, _launch(codes[said["launch"]], said))
        else:
            to, source, size = said["to"], said["source"], said["transfer"]
            yield Transfer(range(to, to + size), range(source, source + size * bool(source)), bool(said["crosses_bus"]))


def _launch(code: Code, said: Mapping[str, Any]) -> Launch:
    return Launch(
        code=code,
        grid=tuple(said["grid"]),
        block=tuple(said["block"]),
        dynamic_shared=said["dynamic_shared"],
        blocks_run=said["blocks_run"],
        has_ends=bool(said["has_ends"]),
        error=said["error_in_1000"] / 1000,
        slowest=said["slowest_in_1000"] / 1000,
        most_turns=said["most_turns"],
        stretches=list(map(Stretch._make, said["stretches"])),
        sites=[_site(row, reach) for row, reach in zip(said["sites"], said["ranges"], strict=True)],
    )


def _site(row: Sequence[int], reach: Sequence[int]) -> Site:
    wavefronts, conflicts = (dict(zip((4, 8, 16), row[at : at + 3], strict=True)) for at in (11, 14))
    return Site._make([*row[:11], wavefronts, conflicts, row[17:], range(*reach)])
