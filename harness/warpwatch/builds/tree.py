"""Keeps a tree for incremental builds. Only files that differ between commits are written, so make rebuilds those."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from warpwatch.builds.cache import damaged_files, mark_finished, remove_folder
from warpwatch.builds.identity import files_under, installed_files, is_elf, reached
from warpwatch.builds.inventory import read_checked, write_checked
from warpwatch.builds.steps import BuildError, BuildStoppedError
from warpwatch.project.source import Source

_LISTING, _BUSY = "files.json", "building"
_OURS = (_LISTING, _BUSY, "src/.git/*")
_LARGEST_TEXT = 1 << 24


@contextmanager
def building_in(tree: Path, source: Source) -> Iterator[None]:
    """Bring the tree up to date with `source` for the length of one build. The caller holds the tree's lock."""
    if (tree / _BUSY).exists():
        _remove_newer(tree, (tree / _BUSY).stat().st_mtime_ns)
    if _is_damaged(tree):
        remove_folder(tree)
        (tree / "out").mkdir(parents=True)
        _keep_listing(tree, {})
        mark_finished(tree, may_change=_OURS)
    (tree / _BUSY).touch()
    _bring_up_to_date(tree, source)
    for wheel in (tree / "out").glob("*.whl"):
        wheel.unlink()
    try:
        yield
    except BuildError as error:
        if not isinstance(error, BuildStoppedError):
            (tree / _BUSY).unlink()
        raise
    else:
        (tree / _BUSY).unlink()
    finally:
        mark_finished(tree, may_change=_OURS)


def _is_damaged(tree: Path) -> bool:
    """Say whether a file has changed since the last build. make goes by dates, and would trust a damaged object."""
    damaged = damaged_files(tree)
    if (tree / _BUSY).exists():  # what the interrupted build had written has been removed
        damaged = [name for name in damaged if "/" not in name or os.path.lexists(tree / name)]
    return bool(damaged) or read_checked(tree / _LISTING) is None


def copy_out(tree: Path, folder: Path, *, whole_source: bool) -> None:
    """Copy what a build uses out of the tree, which the next commit overwrites, and point its paths at the copy."""
    shutil.copytree(tree / "out", folder / "out", dirs_exist_ok=True, ignore_dangling_symlinks=True)
    (folder / "src").mkdir(exist_ok=True)
    if whole_source:
        shutil.copytree(tree / "src", folder / "src", symlinks=True, dirs_exist_ok=True)
    made = [*files_under(folder / "out"), *installed_files(folder / "env")]
    for path in reached(made, tree, files_under(tree / "src")):
        copy = folder / path.relative_to(tree)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
    for path in (*made, *files_under(folder / "src")):
        if not path.is_symlink():
            _relocate(path, os.fsencode(tree), os.fsencode(folder))


def _relocate(path: Path, old: bytes, new: bytes) -> None:
    assert len(old) == len(new), "a path inside a binary cannot change its length"
    if not is_elf(path) and path.stat().st_size > _LARGEST_TEXT:
        return
    data = bytearray(path.read_bytes())
    if old not in data:
        return
    spans = [] if b"\0" in data else [slice(None)]
    if is_elf(path):
        with path.open("rb") as file, suppress(ELFError):
            sections = ELFFile(file).iter_sections()
            strings = (each for each in sections if each.name.startswith((".dynstr", ".rodata", ".data")))
            spans = [slice(each["sh_offset"], each["sh_offset"] + each["sh_size"]) for each in strings]
    for span in spans:
        data[span] = data[span].replace(old, new)
    path.chmod(path.stat().st_mode | 0o200)
    path.write_bytes(data)


def _remove_newer(tree: Path, moment: int) -> None:
    """Remove what an interrupted build wrote. A killed compiler leaves half a file, which make would trust."""
    for path in (*files_under(tree / "src"), *files_under(tree / "out")):
        if path.lstat().st_mtime_ns >= moment:
            path.unlink()


def _bring_up_to_date(tree: Path, source: Source) -> None:
    folder = tree / "src"

    def state(path: str, mode: str, blob: str) -> list[object] | None:
        """Describe a file with its date, so that one which the last build edited is written again."""
        with suppress(OSError):
            return [mode, blob, (folder / path).lstat().st_mtime_ns]
        return None

    known = (read_checked(tree / _LISTING) or {}).get("files", {})
    for path in known.keys() - {file.path for file in source.files}:
        with suppress(OSError):
            (folder / path).unlink()
            os.removedirs((folder / path).parent)
    # Named before they are written, so that a kill leaves no file that the next commit would not remove.
    _keep_listing(tree, {file.path: known.get(file.path) for file in source.files})
    stale = [file for file in source.files if (state(file.path, file.mode, file.blob) or 0) != known.get(file.path)]
    source.copy_to(folder, stale)
    _keep_listing(tree, {file.path: state(file.path, file.mode, file.blob) for file in source.files})


def _keep_listing(tree: Path, listing: object) -> None:
    write_checked(tree / _LISTING, {"files": listing})
