"""Hashes an AMD kernel's machine code, so that the hash stays the same when only its neighbours change.

A kernel reaches functions and globals by their distance: s_getpc_b64, then s_add_u32 with a literal. The distance
moves with every other kernel in the file, so it is replaced by what it points at, and callees count as the kernel's.
"""

import re
from bisect import bisect_right

from warpwatch.binaries import elf
from warpwatch.binaries.elf import Elf, Symbol
from warpwatch.binaries.fingerprint import digest
from warpwatch.binaries.names import without_file_ids

_DISTANCE = re.compile(
    rb"\x00[\x1c\x1f\x47][\x80-\xff]\xbe"  # s_getpc_b64 on GCN and CDNA, RDNA 1 and 2, RDNA 3 and 4
    rb"(?:...[\xbe\xbf]){0,2}"  # RDNA 4 extends the sign first
    rb".\xff[\x00-\x7f]\x80(....)"  # s_add_u32 and its literal
    rb"(?:...\xbf)?"
    rb"(?:.\xff[\x00-\x7f]\x82(....))?",  # s_addc_u32 and the upper half
    re.DOTALL,
)


class CodeHashes:
    def __init__(self, file: Elf) -> None:
        self._file = file
        placed = (s for s in file.symbols() if s.type in (elf.STT_FUNC, elf.STT_OBJECT) and s.section and s.size)
        self._symbols = sorted(placed, key=lambda symbol: symbol.value)
        self._read: dict[Symbol, tuple[str, list[Symbol]]] = {}

    def of(self, kernel: Symbol) -> str:
        reached = [kernel]
        for function in reached:
            if function not in self._read:
                self._read[function] = self._own(function)
            reached += [callee for callee in self._read[function][1] if callee not in reached]
        return digest(self._read[function][0] for function in reached)

    def _own(self, function: Symbol) -> tuple[str, list[Symbol]]:
        code = self._file.bytes_of(function)
        placeless, targets = bytearray(code), []
        callees: dict[Symbol, None] = {}
        for match in _DISTANCE.finditer(code):
            if match.start() % 4:
                continue
            address = function.value + match.start() + 4 + int.from_bytes(match[1], "little", signed=True)
            target = self._symbol_at(address)
            targets.append((without_file_ids(target.name), address - target.value) if target else None)
            if target and target.type == elf.STT_FUNC:
                callees[target] = None
            for start, end in (match.span(group) for group in (1, 2) if match[group]):
                placeless[start:end] = bytes(4)
        return digest([bytes(placeless), targets]), list(callees)

    def _symbol_at(self, address: int) -> Symbol | None:
        before = bisect_right(self._symbols, address, key=lambda symbol: symbol.value)
        symbol = self._symbols[before - 1] if before else None
        return symbol if symbol and address < symbol.value + symbol.size else None
