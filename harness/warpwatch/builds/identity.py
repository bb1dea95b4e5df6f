"""Finds everything in a build that a benchmark can read, and hashes it to tell whether two builds are the same."""

import filecmp
import io
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from warpwatch.binaries import Binaries, read_binaries
from warpwatch.binaries.elf import MAGIC as ELF_MAGIC
from warpwatch.builds.environment import LINKS

# Of the environment itself, or saying only when and from where a package was installed.
_NOT_INSTALLED = re.compile(
    rf"bin/(python|pip|[Aa]ctivate|𝜋thon)[\w.]*|pyvenv\.cfg|\.gitignore|.*\.pyc|.*/{LINKS}"
    r"|.*\.dist-info/(RECORD|direct_url\.json|uv_cache\.json)"
)
_INTERMEDIATE = (".o", ".a", ".d")


def files_under(folder: Path) -> list[Path]:
    """List the files at any depth in a folder, without following links to folders."""
    return sorted(path for path in folder.rglob("*") if path.is_file())


def installed_files(environment: Path) -> list[Path]:
    return [path for path in files_under(environment) if not _NOT_INSTALLED.fullmatch(_name(path, environment))]


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(ELF_MAGIC)) == ELF_MAGIC


def is_library(path: Path) -> bool:
    return re.search(r"\.so(\.|$)", path.name) is not None


def read_build(folder: Path, built_in: Sequence[Path]) -> Binaries:
    """Read a build's products, what it installed, and the files of its source copy that these refer to."""
    products, installed = files_under(folder / "out"), installed_files(folder / "env")
    if any(path.parent.suffix == ".dist-info" for path in installed):
        products = [path for path in products if path.suffix != ".whl"]  # its bytes hold the time of the build
    files = [*products, *installed]
    files += sorted(reached(files, folder, files_under(folder / "src")) - set(files))
    for link in (path for name in ("out", "env") for path in (folder / name).rglob("*") if path.is_symlink()):
        if link.is_dir() and link.resolve().is_relative_to(folder / "src"):
            files += files_under(link.resolve())
    return _read_files(files, folder, built_in)


def have_same_library(one: Path, other: Path, library: str, others: frozenset[str]) -> bool:
    """Compare a Kernel's library, and all that it could load, in two builds. `others` are the other Kernels'."""
    ours, theirs = (_named(_library_files(folder, library, others), folder) for folder in (one, other))
    # An incremental build leaves most libraries as they were, and bytes are far quicker to compare than code.
    if ours.keys() == theirs.keys() and all(filecmp.cmp(ours[name], theirs[name], shallow=False) for name in ours):
        return True
    return library_hash(one, library, others) == library_hash(other, library, others)


@lru_cache(maxsize=256)
def library_hash(folder: Path, library: str, others: frozenset[str]) -> str:
    return _read_files(_library_files(folder, library, others), folder, []).content_hash


@lru_cache(maxsize=256)
def _library_files(folder: Path, library: str, others: frozenset[str]) -> list[Path]:
    products = files_under(folder / "out")

    def stands_apart(path: Path) -> bool:
        is_other = _name(path, folder / "out") in others and path != folder / "out" / library
        return is_other or path.suffix in _INTERMEDIATE

    files = {*(path for path in products if not stands_apart(path)), *installed_files(folder / "env")}
    return sorted(files | reached(files, folder, [*products, *files_under(folder / "src")]))


def reached(start: Iterable[Path], folder: Path, candidates: Sequence[Path]) -> set[Path]:
    """Find the libraries among `candidates`, and the files of the source copy, that these files refer to."""
    libraries = [path for path in candidates if is_library(path)]
    into_source = re.compile(re.escape(os.fsencode(folder / "src")) + rb"[^\0\n\"':;]*")
    found: set[Path] = set()
    waiting = list(start)
    while waiting:
        path = waiting.pop()
        if not is_elf(path) and not _is_pointer(path):
            continue
        strings = b"\0".join(_strings(path))
        new = {other for other in libraries if other.name != path.name and os.fsencode(other.name) in strings}
        for named in (Path(os.fsdecode(text)) for text in set(into_source.findall(strings))):
            new.update(files_under(named) if named.is_dir() else [named] if named.is_file() else [])
        waiting += new - found
        found |= new
    return found


def _is_pointer(path: Path) -> bool:
    """Tell whether a file is a script or part of an editable install, either of which may hold paths."""
    with path.open("rb") as file:
        return file.read(2) == b"#!" or path.suffix in (".pth", ".egg-link") or "editable" in path.name


def _strings(path: Path) -> Iterator[bytes]:
    data = path.read_bytes()
    if not data.startswith(ELF_MAGIC):
        yield from (data, data.replace(b" ", b"\0"))
        return
    try:
        for section in ELFFile(io.BytesIO(data)).iter_sections():
            if section.name.startswith((".rodata", ".data")):
                yield section.data()
            elif section.name == ".dynstr":  # a search path leads only to the libraries that are named
                yield section.data().replace(b"/", b"\0")
    except ELFError:
        yield data


def _read_files(files: Sequence[Path], folder: Path, built_in: Sequence[Path]) -> Binaries:
    with tempfile.TemporaryDirectory() as scratch:
        for name, path in _named(files, folder).items():
            view = Path(scratch, name)
            view.parent.mkdir(parents=True, exist_ok=True)
            if not is_elf(path) and _is_pointer(path):
                view.write_bytes(path.read_bytes().replace(os.fsencode(folder), b"<folder>"))
            else:
                view.symlink_to(path)
        return read_binaries(Path(scratch), [folder, *built_in])


def _named(files: Sequence[Path], folder: Path) -> Mapping[str, Path]:
    """Name each file for hashing. Products keep their own names, because reports show them."""
    names = (_name(path, folder) for path in files)
    return {name[4:] if name.startswith("out/") else f".{name}": path for name, path in zip(names, files, strict=True)}


def _name(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder))
