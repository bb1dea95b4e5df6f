"""Hashes an ELF file's code, data and links, without whatever differs between two builds of one source.

A section counts unless it is known not to matter, so that a doubt makes two builds different, never the same.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from warpwatch.binaries import elf
from warpwatch.binaries.bounds import table, text_at
from warpwatch.binaries.elf import Elf, Section, Symbol
from warpwatch.binaries.model import UnreadableError
from warpwatch.binaries.names import without_file_ids

_DEBUGGING = re.compile(rb"(\.nv\.merc)?(\.rela?)?\.(z?debug|gnu_debug|nv_debug|comment)")
_STAMPS = (b".note.gnu.build-id", b".note.nv.tkinfo")
# These follow from the code and the symbols, but hold offsets that move with the length of a path's hash.
_DERIVED = (b".eh_frame", b".sframe", b".hash", b".gnu.hash", b".gnu.version", b".llvm_addrsig", b".relro_padding")
_NAMES_A_STRING = {1, 14, 15, 29}  # DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH
_SETS_BEHAVIOUR = {12, 13, 16, 24, 30, 0x6FFFFFFB}  # DT_INIT, DT_FINI, DT_SYMBOLIC, DT_BIND_NOW, DT_FLAGS, DT_FLAGS_1


def digest(parts: Iterable[object]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        hashed.update(len(data).to_bytes(8, "little"))
        hashed.update(data)
    return hashed.hexdigest()[:32]


def steady(data: bytes, folders: Sequence[bytes]) -> bytes:
    """Remove the compiler's file ids, and the folders that the build ran in."""
    for folder in folders:
        data = data.replace(folder, b"<folder>")
    return without_file_ids(data)


def fingerprint(file: Elf, folders: Sequence[bytes], leave_out: Collection[bytes] = ()) -> str:
    sections = [
        digest([without_file_ids(section.name), section.type, section.flags, *meaning(file, section, folders)])
        for section in file.sections
        if _matters(file, section) and section.name not in leave_out
    ]
    return digest([file.machine, file.type, file.flags, file.entry, *sections])


def _matters(file: Elf, section: Section) -> bool:
    if section.type in (elf.SHT_REL, elf.SHT_RELA):
        section = file.at(section.info) if section.info else section
    if section.type == elf.SHT_SYMTAB:
        return bool(file.type == elf.ET_REL or file.machine == elf.EM_CUDA)  # elsewhere only a debugger reads it
    is_incidental = _DEBUGGING.match(section.name) or section.name.startswith(_STAMPS + _DERIVED)
    return section.type != elf.SHT_STRTAB and not is_incidental


def meaning(file: Elf, section: Section, folders: Sequence[bytes]) -> Iterator[object]:
    if section.type in (elf.SHT_SYMTAB, elf.SHT_DYNSYM):
        symbols = file.symbols_in(file.sections.index(section))
        described = (_described(file, symbol) for symbol in symbols if symbol.type != elf.STT_FILE)
        yield sorted(symbol for symbol in described if not _DEBUGGING.match(symbol[1]))
    elif section.type in (elf.SHT_REL, elf.SHT_RELA):
        yield sorted(_relocations(file, section))
    elif section.type == elf.SHT_DYNAMIC:
        strings = file.at(section.link).data
        for tag, value in table("<qQ", section.data):
            if tag in _NAMES_A_STRING:
                yield tag, steady(text_at(strings, value), folders)
            elif tag in _SETS_BEHAVIOUR:
                yield tag, value
    else:
        yield steady(section.data, folders) if section.data else section.size


def _relocations(file: Elf, section: Section) -> Iterator[tuple[object, ...]]:
    symbols = file.symbols_in(section.link)
    for offset, kind, symbol, *addend in table("<QIIq" if section.type == elf.SHT_RELA else "<QII", section.data):
        if symbol and symbol >= len(symbols):
            raise UnreadableError("it refers to a symbol that it lacks")
        yield offset, kind, addend, _described(file, symbols[symbol]) if symbol else ()


def _described(file: Elf, symbol: Symbol) -> tuple[bytes, bytes, int, int, int, int]:
    """Describe a symbol by its section's name and its offset there, since indices change with the file ids."""
    name = without_file_ids(symbol.name)
    if symbol.section >= len(file.sections):
        return name, b"%d" % symbol.section, symbol.value, symbol.size, symbol.info, symbol.other
    home = file.at(symbol.section)
    size = 0 if home.name.endswith(b"fatbin") else symbol.size
    return name, without_file_ids(home.name), symbol.value - home.address, size, symbol.info, symbol.other
