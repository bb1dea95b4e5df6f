"""Reads AMD's offload bundles and code objects, as Clang's offload bundler and LLVM's AMDGPU guide describe them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgpack

from warpwatch.binaries import elf
from warpwatch.binaries.amd_code import CodeHashes
from warpwatch.binaries.amd_occupancy import waves_a_simd
from warpwatch.binaries.bounds import cut, expand, unpack
from warpwatch.binaries.elf import Elf
from warpwatch.binaries.fingerprint import digest, fingerprint, steady
from warpwatch.binaries.model import DeviceCode, KernelCode, UnreadableError

MAGIC, COMPRESSED_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
SECTIONS = (b".hip_fatbin",)
_METADATA_NOTE = ("AMDGPU", 32)
# By version: the size of the whole, which version 1 lacks, then the size when expanded, then a hash.
_COMPRESSED_SIZES = {1: ("<I8x", 20), 2: ("<II8x", 24), 3: ("<QQ8x", 32)}


def read_bundles(data: bytes, folders: Sequence[bytes]) -> Iterator[DeviceCode]:
    """Read a section in which the linker has put one bundle for each source file, with zeros between them."""
    at = 0
    while following := re.compile(rb"[^\0]").search(data, at):
        start = following.start()
        if data.startswith(COMPRESSED_MAGIC, start):
            bundle, at = _expanded(data, start)
            entries, _ = _entries(bundle, 0)
        else:
            entries, at = _entries(data, start)
        for target, image in entries:
            if image.startswith(elf.MAGIC):
                yield read_code_object(Elf(image), folders)
            elif image:
                note = "some kernels are only bitcode or SPIR-V, which has no registers yet"
                yield DeviceCode(fingerprint=digest([target, steady(image, folders)]), note=note)


def read_code_object(file: Elf, folders: Sequence[bytes], dynamic_lds: int = 0) -> DeviceCode:
    """`dynamic_lds` is the bytes that a launch adds to each workgroup's, where that is known."""
    metadata = _metadata(file)
    described = metadata.get("amdhsa.kernels", [])
    if not all(isinstance(kernel, dict) for kernel in described):
        raise UnreadableError("its kernels' metadata is damaged")
    # The triple's last field is empty, or "unknown" from a new LLVM.
    arch = "".join(str(metadata.get("amdhsa.target", "")).split("-", 4)[4:])
    hashes = CodeHashes(file)
    functions, objects = (
        {symbol.name.decode(errors="replace"): symbol for symbol in file.symbols() if symbol.type == kind}
        for kind in (elf.STT_FUNC, elf.STT_OBJECT)
    )
    kernels = []
    for facts in described:
        name = str(facts.get(".symbol", "")).removesuffix(".kd")
        if name not in functions or f"{name}.kd" not in objects:
            raise UnreadableError("it describes a kernel that it lacks")
        metrics = {
            "registers": _count(facts, ".vgpr_count"),  # with the accumulation registers, on chips that have them
            "scalar_registers": _count(facts, ".sgpr_count"),
            "spills": _count(facts, ".vgpr_spill_count") + _count(facts, ".sgpr_spill_count"),
            "scratch": _count(facts, ".private_segment_fixed_size"),
            "shared_memory": _count(facts, ".group_segment_fixed_size"),
            "code_size": functions[name].size,
        }
        waves = waves_a_simd(
            arch,
            file.bytes_of(objects[f"{name}.kd"]),
            lds=metrics["shared_memory"] + dynamic_lds,
            threads=_count(facts, ".max_flat_workgroup_size"),
            lanes=_count(facts, ".wavefront_size"),
        )
        if waves is not None:
            metrics["wave_occupancy"] = waves
        kernels.append(KernelCode(name=name, arch=arch, metrics=metrics, code_hash=hashes.of(functions[name])))
    note = "" if metadata else "a code object has no metadata of version 3 or later, so its kernels are not listed"
    return DeviceCode(fingerprint=fingerprint(file, folders), kernels=tuple(kernels), note=note, image=file.data)


def _entries(data: bytes, start: int) -> tuple[list[tuple[bytes, bytes]], int]:
    """Return each entry's target and bytes, and the offset at which the bundle ends."""
    magic, count = unpack("<24sQ", data, start)
    if magic != MAGIC or count > 1024:
        raise UnreadableError("its offload bundle is damaged, or of a later format")
    entries = []
    at = end = start + 32
    for _ in range(count):
        offset, size, length = unpack("<QQQ", data, at)
        entries.append((cut(data, at + 24, length), cut(data, start + offset, size) if size else b""))
        at += 24 + length
        end = max(end, at, start + offset + size if size else 0)
    return entries, end


def _expanded(data: bytes, start: int) -> tuple[bytes, int]:
    version, method = unpack("<4xHH", data, start)
    if version not in _COMPRESSED_SIZES:
        raise UnreadableError(f"its compressed offload bundle is of version {version}, which is later than this reader")
    layout, header_size = _COMPRESSED_SIZES[version]
    *total, size = unpack(layout, data, start + 8)
    if total:
        packed = cut(data, start + header_size, total[0] - header_size)
    else:
        packed = data[start + header_size :].partition(cut(data, start, 8))[0]
    end = start + header_size + len(packed)
    return expand(packed.rstrip(b"\0") if method and not total else packed, "zstd" if method else "zlib", size), end


def _metadata(file: Elf) -> dict[Any, Any]:
    """A linker that compiles in parts, as new ones do for -fgpu-rdc, leaves a note for each part."""
    try:
        parts = [dict(msgpack.unpackb(data)) for owner, kind, data in file.notes if (owner, kind) == _METADATA_NOTE]
        kernels = [kernel for part in parts for kernel in part.get("amdhsa.kernels", [])]
        return parts[0] | {"amdhsa.kernels": kernels} if parts else {}
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise UnreadableError("its kernels' metadata is damaged") from error


def _count(facts: Mapping[str, object], key: str) -> int:
    value = facts.get(key, 0)
    if not isinstance(value, int):
        raise UnreadableError("its kernels' metadata is damaged")
    return value
