"""Packs and unpacks a finished build, to move it from the host that made it to the host that measures it."""

import os
import tarfile
from dataclasses import replace
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

from warpwatch.builds.build import Build


def can_move(build: Build) -> bool:
    """Says whether the build works in another folder: it has no Python environment, and nothing names its own path."""
    # A PTX cell's products load the stand-in in the cache of the host that built them, and compile kernels there.
    if build.python or build.folder is None or build.cell.backend == "ptx":
        return False
    return not any(_names_folder(path, str(build.folder)) for path in build.products.rglob("*"))


def pack(build: Build, archive: Path) -> None:
    """Writes the build to an archive, together with its source, which a benchmark may read through ASV_BUILD_DIR."""

    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""  # or root would give the files away
        return member

    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(str(build.folder), ".", filter=without_owner)


def unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        # Python has these filters from 3.11.4 on. Its default one refuses a source's links to the system's files.
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(folder)


def relocated(build: Build, folder: Path) -> Build:
    variables = {name: value.replace(str(build.folder), str(folder)) for name, value in build.variables.items()}
    return replace(build, folder=folder, variables=variables)


def _names_folder(path: Path, folder: str) -> bool:
    if path.is_symlink():
        return folder in str(path.readlink())
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4)
        if start.startswith(b"#!"):
            return os.fsencode(folder) in file.read()
        if start != b"\x7fELF":
            return False
        try:
            sections = [section for section in ELFFile(file).iter_sections() if isinstance(section, DynamicSection)]
            tags = [tag for section in sections for tag in section.iter_tags()]
        except ELFError:
            return True
        return any(folder in getattr(tag, kind, "") for tag in tags for kind in ("needed", "rpath", "runpath"))
