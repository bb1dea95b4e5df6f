"""Reads NVIDIA's fatbins and cubins. Neither is documented, so the tests hold this reader to cuobjdump and ptxas."""

import re
from collections.abc import Iterator, Sequence

from warpwatch.binaries import elf
from warpwatch.binaries.bounds import cut, expand, table, unpack
from warpwatch.binaries.elf import Elf, Symbol
from warpwatch.binaries.fingerprint import digest, fingerprint, steady
from warpwatch.binaries.model import DeviceCode, KernelCode, UnreadableError

MAGIC = b"\x50\xed\x55\xba"
SECTIONS = (b".nv_fatbin", b"__nv_relfatbin")
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTD = 0x2000, 0x8000
_ENTRY_HEADER_SIZE = 64
_IS_KERNEL = 0x10  # in a symbol's st_other
# A .nv.info section is a list of: format, attribute, and either a 16-bit value or the length of one that follows.
_VALUE_FOLLOWS = 4
_FACTS = (0x2F, 0x11, 0x12)  # a function's registers, its frame's size and its least stack
_CUDA_VERSION, _ANNOTATIONS = 0x37, 0x55
_ARGUMENTS_BANK = 0x0A
_UNKNOWN_STACK = 0xFFFFFFFF  # a recursive kernel's
_SPILL_OR_REFILL = 1
_FIRST_TO_MARK_SPILLS = 126


def read_fatbins(data: bytes, folders: Sequence[bytes]) -> Iterator[DeviceCode]:
    """Read a section in which the linker has put one fatbin for each source file, with zeros between them."""
    at = 0
    while following := re.compile(rb"[^\0]").search(data, at):
        magic, header_size, size = unpack("<4s2xHQ", data, following.start())
        if magic != MAGIC or header_size < 16:
            raise UnreadableError("its fatbin is damaged, or of a later format")
        yield from _entries(cut(data, following.start() + header_size, size), folders)
        at = following.start() + header_size + size


def read_cubin(cubin: Elf, folders: Sequence[bytes]) -> DeviceCode:
    arch = f"sm_{cubin.flags >> (8 if cubin.abi_version >= 8 else 0) & 0xFF}"
    by_function = {}
    for attribute, value in _attributes(cubin, b".nv.info"):
        if attribute in _FACTS:
            function, number = unpack("<II", value)
            by_function[function, attribute] = number
    kernels = tuple(
        _kernel(cubin, symbol, arch, [by_function.get((index, fact), 0) for fact in _FACTS])
        for index, symbol in enumerate(cubin.symbols())
        if symbol.type == elf.STT_FUNC and symbol.other & _IS_KERNEL and symbol.section
    )
    unmarked = any("spills" not in kernel.metrics for kernel in kernels)
    note = "ptxas marks spills from CUDA 12.6 on; here they show only as scratch" if unmarked else ""
    return DeviceCode(fingerprint=fingerprint(cubin, folders), kernels=kernels, note=note, image=cubin.data)


def launch_attributes(cubin: Elf, kernel: bytes) -> list[tuple[int, bytes]]:
    """What the driver is told of a kernel, such as its cluster's size, without the numbers of symbols."""
    return [each for each in _attributes(cubin, b".nv.info." + kernel) if each[0] != _ARGUMENTS_BANK]


def _entries(fatbin: bytes, folders: Sequence[bytes]) -> Iterator[DeviceCode]:
    at, has_cubin, later = 0, False, []
    while at < len(fatbin):
        kind, header_size, size, packed_size, arch, flags, full_size = unpack("<H2xIQI8xI8xQ8xQ", fatbin, at)
        if header_size < _ENTRY_HEADER_SIZE:
            raise UnreadableError("its fatbin is damaged, or of a later format")
        image = cut(fatbin, at + header_size, size)
        if flags & (_LZ4 | _ZSTD):
            image = expand(cut(image, 0, packed_size), "zstd" if flags & _ZSTD else "lz4_raw", full_size)
        if kind == _CUBIN:
            has_cubin = True
            yield read_cubin(Elf(image), folders)
        else:
            # The header's tail holds the options with which the driver will compile the text.
            text = re.sub(rb"(?m)^\s*(\.file|\.loc|//).*$", b"", image) if kind == _PTX else image
            options = re.findall(rb"[ -~]{2,}", cut(fatbin, at + _ENTRY_HEADER_SIZE, header_size - _ENTRY_HEADER_SIZE))
            flags_given = [option for option in options if option.lstrip().startswith(b"-")]
            later.append(digest([kind, arch, flags_given, steady(text.rstrip(b"\0"), folders)]))
        at += header_size + size
    note = "" if has_cubin else "some kernels are only PTX or LTO code, which has no registers yet; compile for sm_XX"
    yield from (DeviceCode(fingerprint=text_hash, note=note) for text_hash in later)


def _kernel(cubin: Elf, symbol: Symbol, arch: str, facts: Sequence[int]) -> KernelCode:
    registers, frame, stack = facts
    text = cubin.at(symbol.section)
    shared, local, constants = (
        cubin.named(b".nv.%s.%s" % (kind, symbol.name)) for kind in (b"shared", b"local", b"constant2")
    )
    metrics = {
        "registers": registers or text.info >> 24,
        "scratch": max(frame, 0 if stack == _UNKNOWN_STACK else stack) + (local.size if local else 0),
        "shared_memory": shared.size if shared else 0,
        "code_size": text.size,
    }
    own = list(_attributes(cubin, b".nv.info." + symbol.name))
    if any(int.from_bytes(value, "little") >= _FIRST_TO_MARK_SPILLS for name, value in own if name == _CUDA_VERSION):
        marks = b"".join(value[: len(value) // 8 * 8] for name, value in own if name == _ANNOTATIONS)
        metrics["spills"] = sum(kind == _SPILL_OR_REFILL for kind, _ in table("<II", marks))
    code_hash = digest([text.data, constants.data if constants else b""])
    return KernelCode(name=symbol.name.decode(errors="replace"), arch=arch, metrics=metrics, code_hash=code_hash)


def _attributes(cubin: Elf, name: bytes) -> Iterator[tuple[int, bytes]]:
    section = cubin.named(name)
    at = 0
    while section and at < len(section.data):
        form, attribute, number = unpack("<BBH", section.data, at)
        length = number if form == _VALUE_FOLLOWS else 0
        yield attribute, cut(section.data, at + 4, length)
        at += 4 + length
