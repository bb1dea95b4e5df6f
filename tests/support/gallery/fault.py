"""One planted fault: a small edit to the kernel library, and where it must be caught."""

from dataclasses import dataclass

WAVE64 = frozenset({"emu/gfx90a"})
WAVE32 = frozenset({"emu/gfx1100", "emu/sm_80"})
EVERYWHERE = WAVE64 | WAVE32


@dataclass(frozen=True)
class Fault:
    name: str
    path: str  # under kernels/
    old: str  # occurs once in that file
    new: str
    bench: str  # a regular expression for --bench
    cells: frozenset[str] | set[str]  # the emulated cells that must catch it; no other may
