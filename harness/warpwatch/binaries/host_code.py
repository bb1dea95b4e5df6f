"""Tells whether two libraries have the same host code. Device code of another size moves the sections after it."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from warpwatch.binaries import elf, nvidia
from warpwatch.binaries.bounds import table
from warpwatch.binaries.elf import Elf, Section
from warpwatch.binaries.fingerprint import steady

_WITHOUT_EFFECT = (b".note.gnu.build-id", b".eh_frame", b".sframe")
_TABLES_OF_ADDRESSES = (elf.SHT_RELA, elf.SHT_DYNSYM, elf.SHT_DYNAMIC)
_WORD = 4


def has_same_host_code(base: Elf, head: Elf, folders: Sequence[bytes]) -> bool:
    """Every byte that differs must be part of an address that leads to the same place. In doubt, they differ."""
    old, new = ([section for section in file.sections if section.flags & elf.SHF_ALLOC] for file in (base, head))
    if [section.name for section in old] != [section.name for section in new]:
        return False
    places = [_Places(sections) for sections in (old, new)]
    pointers = {row[0] for section in old if section.type == elf.SHT_RELA for row in table("<QQq", section.data)}
    for before, after in zip(old, new, strict=True):
        if before.name in nvidia.SECTIONS or before.name.startswith(_WITHOUT_EFFECT):
            continue
        if before.size != after.size:
            return False
        is_same = before.data == after.data or steady(before.data, folders) == steady(after.data, folders)
        if not is_same and not _has_only_moved((before, after), places, pointers):
            return False
    return True


class _Places:
    def __init__(self, sections: Sequence[Section]) -> None:
        self._sections = sorted(sections, key=lambda section: section.address)
        self._starts = [section.address for section in self._sections]

    def of(self, address: int) -> tuple[bytes, int] | None:
        """The section and the offset in it. All places in the device code are one."""
        # An instruction counts from its own end, which may be a word past its address field.
        section = self._sections[bisect_right(self._starts, address + _WORD) - 1]
        if not -_WORD <= (offset := address - section.address) <= section.size:
            return None
        return section.name, 0 if section.name in nvidia.SECTIONS else offset


def _has_only_moved(sections: Sequence[Section], places: Sequence[_Places], pointers: set[int]) -> bool:
    first = sections[0]
    is_code = bool(first.flags & elf.SHF_EXECINSTR)
    is_table = first.type in _TABLES_OF_ADDRESSES or first.name.startswith(b".got")

    def is_an_address(start: int) -> bool:
        if not (is_code or is_table or first.address + start in pointers):
            return False
        old, new = (
            place.of(
                int.from_bytes(section.data[start : start + _WORD], "little", signed=True)
                + (section.address + start + _WORD) * is_code
            )
            for section, place in zip(sections, places, strict=True)
        )
        return old is not None and old == new

    explained = 0
    for at in np.flatnonzero(np.not_equal(*(np.frombuffer(each.data, np.uint8) for each in sections))).tolist():
        if at >= explained:
            # A move by whole pages leaves the lowest byte as it was, so the byte before is tried first.
            starts = (start for start in (at - 1, at, at - 2, at - 3) if start >= explained and is_an_address(start))
            if (start := next(starts, None)) is None:
                return False
            explained = start + _WORD
    return True
