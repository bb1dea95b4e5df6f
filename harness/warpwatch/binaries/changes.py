"""Finds which kernels differ between two builds of a library for an NVIDIA GPU."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from warpwatch.binaries import elf
from warpwatch.binaries.elf import Elf, Section
from warpwatch.binaries.fingerprint import digest, meaning
from warpwatch.binaries.folder import device_code_in
from warpwatch.binaries.host_code import has_same_host_code
from warpwatch.binaries.model import DeviceCode, UnreadableError
from warpwatch.binaries.names import without_file_ids
from warpwatch.binaries.nvidia import launch_attributes
from warpwatch.selection import plain_arch

_VARIABLES = (b".nv.global", b".nv.constant3")


@dataclass(frozen=True)
class LibraryChanges:
    """Kernels go by their mangled names, through `plain_name`."""

    has_same_host_code: bool
    changed: Set[str]  # those that came or went, too
    # The same on both sides, and with no variable in their file, so that they depend on their arguments alone.
    self_contained: Set[str]


def plain_name(mangled: str) -> str:
    return without_file_ids(mangled.encode()).decode(errors="replace")


def library_changes(base: Path, head: Path, arch: str, built_in: Sequence[Path]) -> LibraryChanges | None:
    """None if that cannot be told, as when the driver compiles some of the kernels."""
    folders = [os.fsencode(folder) for folder in built_in]
    try:
        codes = [device_code_in(path) for path in (base, head)]
        if not all(codes) or any(code.note and not code.image for side in codes for code in side):
            return None
        old, new = (_identities(side, folders) for side in codes)
        is_same = has_same_host_code(Elf(base.read_bytes()), Elf(head.read_bytes()), folders)
    except (OSError, UnreadableError):
        return None
    if any(plain_arch(arch) not in {one[0] for one in ones} for side in (old, new) for ones in side.values()):
        return None
    changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    stateless = {name for name, ones in new.items() if not any(has_variables for _, _, has_variables in ones)}
    return LibraryChanges(is_same, changed, stateless - changed)


def _identities(codes: Sequence[DeviceCode], folders: Sequence[bytes]) -> dict[str, list[tuple[str, str, bool]]]:
    """For each kernel of a name: its architecture, a digest of all it can reach, and whether that has variables."""
    found = defaultdict(list)
    for code in (code for code in codes if code.kernels):
        cubin, names = Elf(code.image), {kernel.name.encode() for kernel in code.kernels}
        parts: defaultdict[bytes, list[str]] = defaultdict(list)
        for section in _loaded(cubin):
            owner = next((part for part in section.name.split(b".") if part in names), b"")
            parts[owner].append(digest([without_file_ids(section.name), *meaning(cubin, section, folders)]))
        has_variables = any(section.name.startswith(_VARIABLES) and section.size for section in cubin.sections)
        for kernel in code.kernels:
            name = kernel.name.encode()
            whole = digest([sorted(parts[name]), sorted(parts[b""]), kernel.metrics, launch_attributes(cubin, name)])
            found[plain_name(kernel.name)].append((kernel.arch, whole, has_variables))
    return dict(found)


def _loaded(cubin: Elf) -> Iterator[Section]:
    for section in cubin.sections:
        target = cubin.at(section.info) if section.type in (elf.SHT_REL, elf.SHT_RELA) else section
        if target.flags & elf.SHF_ALLOC:
            yield section
