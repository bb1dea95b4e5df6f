"""Reads the code in a build's libraries, executables, objects and archives, and hashes its other files whole."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from warpwatch.binaries import amd, elf, nvidia
from warpwatch.binaries.bounds import cut, unpack
from warpwatch.binaries.elf import Elf
from warpwatch.binaries.fingerprint import digest, fingerprint
from warpwatch.binaries.model import Binaries, DeviceCode, KernelCode, UnreadableError
from warpwatch.binaries.names import demangle

_ARCHIVE_MAGIC = b"!<arch>\n"
_BUNDLE_MAGIC = (amd.MAGIC, amd.COMPRESSED_MAGIC)
_HOLDS_CODE = (elf.MAGIC, _ARCHIVE_MAGIC, nvidia.MAGIC, *_BUNDLE_MAGIC)


def read_binaries(folder: Path, built_in: Sequence[Path] = ()) -> Binaries:
    """Read a build's products. `built_in` names other folders that `__FILE__` may have left in them."""
    paths = {os.fsencode(path.absolute()) for path in (folder, *built_in)}
    folders = sorted(paths, key=len, reverse=True)
    contents, machine_code, device_code, notes = [], [], [], []
    for path in sorted(path for path in folder.rglob("*") if path.is_file() or path.is_symlink()):
        name = os.fsencode(path.relative_to(folder))
        shown = name.decode(errors="replace")
        found: list[DeviceCode] = []
        try:
            host = _read_file(path, folders, found)
        except OSError as error:
            host = os.urandom(16).hex()  # what nobody has read is the same as nothing else
            notes.append(f"{shown} could not be read: {error.strerror}")
        except UnreadableError as error:
            host = _hash_of_bytes(path)
            found.append(DeviceCode(fingerprint=host, note=f"not all of it could be read: {error}"))
        contents.append((name, host, [code.fingerprint for code in found]))
        machine_code += [digest(contents[-1][1:])] if _holds_code(path) else []
        device_code += found
        notes += dict.fromkeys(f"{shown}: {code.note}" for code in found if code.note)
    return Binaries(
        kernels=_named([kernel for code in device_code for kernel in code.kernels]),
        device_hash=digest(sorted({code.fingerprint for code in device_code})) if device_code else "",
        device_hashes={name.decode(errors="replace"): digest(sorted(set(its))) for name, _, its in contents if its},
        code_hash=digest(sorted(machine_code)) if machine_code else "",
        content_hash=digest(contents),
        notes=tuple(notes),
    )


def device_code_in(path: Path) -> list[DeviceCode]:
    """The images in one file. Raises UnreadableError or OSError."""
    found: list[DeviceCode] = []
    _read_file(path, (), found)
    return found


def _read_file(path: Path, folders: Sequence[bytes], found: list[DeviceCode]) -> str:
    if not path.is_file():
        return digest([os.fsencode(path.readlink())])
    if not _holds_code(path):
        return _hash_of_bytes(path)
    data = path.read_bytes()
    members = _members(data) if data.startswith(_ARCHIVE_MAGIC) else [data]
    return digest(_read_image(member, folders, found) for member in members)


def _holds_code(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(len(amd.MAGIC)).startswith(_HOLDS_CODE)


def _read_image(data: bytes, folders: Sequence[bytes], found: list[DeviceCode]) -> str:
    """Add the device code to `found`, and return the hash of the rest."""
    if data.startswith(nvidia.MAGIC):
        found.extend(nvidia.read_fatbins(data, folders))
    elif data.startswith(_BUNDLE_MAGIC):
        found.extend(amd.read_bundles(data, folders))
    elif not data.startswith(elf.MAGIC):
        return digest([data])
    elif (file := Elf(data)).machine == elf.EM_CUDA:
        found.append(nvidia.read_cubin(file, folders))
    elif file.machine == elf.EM_AMDGPU:
        found.append(amd.read_code_object(file, folders))
    else:
        # Relocatable device code stays beside what was linked from it, but only the linked code runs.
        linked = file.named(nvidia.SECTIONS[0])
        for section in file.sections:
            if section.name in nvidia.SECTIONS:
                codes = nvidia.read_fatbins(section.data, folders)
                superseded = linked and section.name != linked.name
                found.extend(DeviceCode(fingerprint=code.fingerprint) if superseded else code for code in codes)
            elif section.name in amd.SECTIONS:
                found.extend(amd.read_bundles(section.data, folders))
        return fingerprint(file, folders, leave_out=nvidia.SECTIONS + amd.SECTIONS)
    return ""


def _members(archive: bytes) -> Iterator[bytes]:
    at = len(_ARCHIVE_MAGIC)
    while at < len(archive):
        name, size = (field.strip() for field in unpack("16s32x10s2x", archive, at))
        if not size.isdigit():
            raise UnreadableError("it is cut short or damaged")
        member = cut(archive, at + 60, int(size))
        if name not in (b"/", b"//", b"/SYM64/"):  # the index and the long names
            yield member
        at += 60 + int(size) + int(size) % 2


def _hash_of_bytes(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _named(kernels: Sequence[KernelCode]) -> tuple[KernelCode, ...]:
    """Demangle the kernels' names and drop copies. Different kernels of one name are numbered in their files' order."""
    readable = demangle(kernel.name for kernel in kernels)
    several_archs = len({kernel.arch for kernel in kernels}) > 1
    distinct: dict[tuple[object, ...], KernelCode] = {}
    seen: Counter[str] = Counter()
    for kernel in kernels:
        name = readable[kernel.name] + (f" [{kernel.arch}]" if several_archs else "")
        identity = (name, kernel.code_hash, *kernel.metrics.items())
        if identity not in distinct:
            seen[name] += 1
            distinct[identity] = replace(kernel, name=name if seen[name] == 1 else f"{name} #{seen[name]}")
    return tuple(sorted(distinct.values(), key=lambda kernel: kernel.name))
