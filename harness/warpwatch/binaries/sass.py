"""Reads enough of NVIDIA's machine code, from Turing on, to say what each instruction keeps busy and what it waits for.

The encoding is not documented, so the tests hold this reader to nvdisasm.
"""

import io
from bisect import bisect
from dataclasses import dataclass
from typing import NamedTuple

from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs

from warpwatch.binaries import elf
from warpwatch.binaries.elf import Elf
from warpwatch.binaries.model import UnreadableError

_BYTES = 16
_NO_SCOREBOARD = _ALWAYS = 7
_IF_DIVERGED = 2
_FIRST_WITH_SPLIT_OFFSETS = 90
# By the low nine bits. The three above them say whether an operand is a register, a constant or a number.
_NAMES = {
    0x002: "MOV",
    0x003: "P2R",
    0x006: "VOTE",
    0x007: "SEL",
    0x008: "FSEL",
    0x009: "FMNMX",
    0x00B: "FSETP",
    0x00C: "ISETP",
    0x010: "IADD3",
    0x011: "LEA",
    0x012: "LOP3",
    0x013: "IABS",
    0x016: "PRMT",
    0x017: "IMNMX",
    0x019: "SHF",
    0x01C: "PLOP3",
    0x020: "FMUL",
    0x021: "FADD",
    0x023: "FFMA",
    0x024: "IMAD",
    0x025: "IMAD",
    0x027: "IMAD",
    0x028: "DMUL",
    0x029: "DADD",
    0x02A: "DSETP",
    0x02B: "DFMA",
    0x031: "HFMA2",
    0x036: "VIADD",
    0x037: "IMMA",
    0x03B: "LDSM",
    0x03C: "HMMA",
    0x03E: "F2FP",
    0x03F: "DMMA",
    0x045: "I2FP",
    0x046: "VIADDMNMX",
    0x048: "VIMNMX",
    0x086: "VOTEU",
    0x100: "FLO",
    0x101: "BREV",
    0x102: "FCHK",
    0x104: "F2F",
    0x105: "F2I",
    0x106: "I2F",
    0x107: "FRND",
    0x108: "MUFU",
    0x109: "POPC",
    0x110: "F2F",
    0x111: "F2I",
    0x112: "I2F",
    0x113: "FRND",
    0x118: "NOP",
    0x11A: "DEPBAR",
    0x11D: "BAR",
    0x143: "CALL",
    0x144: "CALL",
    0x147: "BRA",
    0x149: "BRX",
    0x14D: "EXIT",
    0x150: "RET",
    0x160: "TEX",
    0x166: "TLD",
    0x180: "LD",
    0x181: "LDG",
    0x182: "LDC",
    0x183: "LDL",
    0x184: "LDS",
    0x185: "ST",
    0x186: "STG",
    0x187: "STL",
    0x188: "STS",
    0x189: "SHFL",
    0x18A: "ATOM",
    0x18B: "ATOM",
    0x18C: "ATOMS",
    0x18D: "ATOMS.CAS",
    0x18E: "RED",
    0x192: "MEMBAR",
    0x1A1: "MATCH",
    0x1A2: "ATOM",
    0x1A3: "ATOMG",
    0x1A6: "RED",
    0x1A8: "ATOMG",
    0x1A9: "ATOMG",
    0x1AE: "LDGSTS",
    0x1AF: "LDGDEPBAR",
    0x1C4: "REDUX",
}
_RELATIVE_CALL, _SHARED_COUNT = 0x144, 0xF8C
_WIDTHS = (1, 1, 2, 2, 4, 8, 16, 16)


class MachineInstruction(NamedTuple):
    name: str  # empty for one that the table lacks
    line: int  # of the PTX that it was made from
    is_guarded: bool
    width: int  # of a load or a store, in bytes
    target: int | None  # the index of the instruction that a branch or a call goes to
    only_if_diverged: bool  # a branch to the code that serves a warp whose lanes have come apart
    stall: int  # the cycles before the warp's next instruction may start
    sets: int | None  # the scoreboard that it holds until its result is there
    waits_for: tuple[int, ...]
    leaves: int  # how many of a scoreboard's groups of copies a wait leaves running


@dataclass(frozen=True)
class MachineCode:
    instructions: list[MachineInstruction]
    routines: dict[str, range]  # the functions that the kernel's section holds after its own code


def read_machine_code(cubin: Elf, kernel: str, capability: int) -> MachineCode:
    """The cubin must have this kernel alone, and line information."""
    text, lines = cubin.named(b".text." + kernel.encode()), cubin.named(b".nv_debug_line_sass")
    if not text or not lines:
        raise UnreadableError("ptxas gave no machine code with lines for it")
    if sum(section.name.startswith(b".text.") for section in cubin.sections) > 1:
        raise UnreadableError("it calls a function that is compiled apart, as with -rdc or -G")
    starts, numbers = _lines(lines.data)
    instructions = [
        _decoded(text.data[at : at + _BYTES], at // _BYTES, numbers[max(bisect(starts, at) - 1, 0)], capability)
        for at in range(0, len(text.data), _BYTES)
    ]
    routines = {
        symbol.name.decode(errors="replace"): range(symbol.value // _BYTES, (symbol.value + symbol.size) // _BYTES)
        for symbol in cubin.symbols()
        if symbol.type == elf.STT_FUNC and symbol.value
    }
    return MachineCode(instructions, routines)


def _lines(section: bytes) -> tuple[list[int], list[int]]:
    structs, stream = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8), io.BytesIO(section)
    header = structs.Dwarf_lineprog_header.parse_stream(stream)
    entries = LineProgram(header, stream, structs, stream.tell(), header["unit_length"] + 4).get_entries()
    rows = sorted((entry.state.address, entry.state.line) for entry in entries if entry.state) or [(0, 0)]
    return [address for address, _ in rows], [line for _, line in rows]


def _decoded(encoded: bytes, index: int, line: int, capability: int) -> MachineInstruction:
    word = int.from_bytes(encoded, "little")

    def bits(first: int, count: int) -> int:
        return word >> first & (1 << count) - 1

    name, target = "ATOMS.POPC" if bits(0, 12) == _SHARED_COUNT else _NAMES.get(bits(0, 9), ""), None
    if name == "BRA" or bits(0, 9) == _RELATIVE_CALL:
        words = bits(34, 48) - (bits(81, 1) << 48)
        target = index + 1 + (words << 8 | bits(16, 8) if capability >= _FIRST_WITH_SPLIT_OFFSETS else words) // 4
    has_condition = name in ("BRA", "EXIT") and (bits(87, 4) != _ALWAYS or bits(32, 2) != 0)
    return MachineInstruction(
        name=name,
        line=line,
        is_guarded=bits(12, 4) != _ALWAYS or has_condition,
        width=_WIDTHS[bits(73, 3)],
        target=target,
        only_if_diverged=name == "BRA" and bits(32, 2) == _IF_DIVERGED,
        stall=bits(105, 4),
        sets=None if bits(110, 3) == _NO_SCOREBOARD else bits(110, 3),
        waits_for=(bits(44, 3),) if name == "DEPBAR" else tuple(n for n in range(6) if bits(116 + n, 1)),
        leaves=bits(38, 6) if name == "DEPBAR" else 0,
    )
