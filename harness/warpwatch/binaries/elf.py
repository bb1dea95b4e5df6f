"""Sections and symbols of a 64-bit little-endian ELF file, which host libraries and both vendors' device code are."""

from typing import NamedTuple

from warpwatch.binaries.bounds import cut, table, text_at, unpack
from warpwatch.binaries.model import UnreadableError

MAGIC = b"\x7fELF\x02\x01"
EM_CUDA, EM_AMDGPU = 190, 224
ET_REL = 1
SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_DYNAMIC, SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM = 2, 3, 4, 6, 7, 8, 9, 11
STT_OBJECT, STT_FUNC, STT_FILE = 1, 2, 4
_SECTION_HEADER = "<IIQQQQII16x"
_IN_FIRST_HEADER = 0xFFFF


class Section(NamedTuple):
    name: bytes
    type: int
    flags: int
    address: int
    size: int
    link: int
    info: int
    data: bytes


class Symbol(NamedTuple):
    name: bytes
    info: int
    other: int
    section: int
    value: int
    size: int

    @property
    def type(self) -> int:
        return self.info & 15


class Elf:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC):
            raise UnreadableError("it is not 64-bit little-endian ELF")
        self.abi_version, self.type, self.machine, self.entry, start, self.flags, count, names_index = unpack(
            "<8xB7xHH4xQ8xQI8xHH", data
        )
        if not start:
            raise UnreadableError("its section table has been stripped")
        *_, long_count, long_index, _ = unpack(_SECTION_HEADER, data, start)  # for more than 65,279 sections
        headers = table(_SECTION_HEADER, cut(data, start, (count or long_count) * 64))
        contents = self._contents(data, headers)
        names_index = long_index if names_index == _IN_FIRST_HEADER else names_index
        names = b"".join(contents[names_index : names_index + 1])
        self.sections = [
            Section(text_at(names, name), kind, flags, address, size, link, info, content)
            for (name, kind, flags, address, _, size, link, info), content in zip(headers, contents, strict=True)
        ]
        self._by_name = {section.name: section for section in self.sections}
        self._symbols: dict[int, list[Symbol]] = {}

    def _contents(self, data: bytes, headers: list[tuple[int, ...]]) -> list[bytes]:
        # A relocatable cubin gives its global, local and shared memory types of their own, which take no room either.
        empty = {0, SHT_NOBITS, *((0x70000007, 0x70000009, 0x7000000A, 0x70000015) if self.machine == EM_CUDA else ())}
        spans = [(0, 0) if kind in empty else (offset, size) for _, kind, _, _, offset, size, _, _ in headers]
        if sum(size for _, size in spans) > 4 * len(data):
            raise UnreadableError("it is cut short or damaged")
        return [cut(data, offset, size) for offset, size in spans]

    def named(self, name: bytes) -> Section | None:
        return self._by_name.get(name)

    def at(self, index: int) -> Section:
        if index >= len(self.sections):
            raise UnreadableError("it refers to a section that it lacks")
        return self.sections[index]

    def symbols_in(self, index: int) -> list[Symbol]:
        """The symbols of that section; none when it is not a symbol table."""
        if index not in self._symbols:
            section = self.at(index)
            rows = table("<IBBHQQ", section.data) if section.type in (SHT_SYMTAB, SHT_DYNSYM) else []
            strings = self.at(section.link).data
            self._symbols[index] = [Symbol(text_at(strings, row[0]), *row[1:]) for row in rows]
        return self._symbols[index]

    def symbols(self) -> list[Symbol]:
        """The full table, or the dynamic one of a stripped file."""
        types = [section.type for section in self.sections]
        return next((self.symbols_in(types.index(kind)) for kind in (SHT_SYMTAB, SHT_DYNSYM) if kind in types), [])

    def bytes_of(self, symbol: Symbol) -> bytes:
        section = self.at(symbol.section)
        if symbol.value < section.address:
            raise UnreadableError("one of its symbols lies outside its section")
        return cut(section.data, symbol.value - section.address, symbol.size)
