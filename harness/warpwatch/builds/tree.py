"""Keeps a tree for incremental builds. Only files that differ between commits are written, so make rebuilds those."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from warpwatch.builds.cache import damaged_files, mark_finished, remove_folder
from warpwatch.builds.identity import files_under, installed_files, is_elf, is_library, reached
from warpwatch.builds.inventory import read_checked, write_checked
from warpwatch.builds.scripts import BUILD_SYSTEM_FILE
from warpwatch.builds.steps import BuildError, BuildStoppedError
from warpwatch.project.contents import LINK
from warpwatch.project.source import Source

_LISTING, _INPUTS, _BUSY = "files.json", "inputs.json", "building"
_OURS = (_LISTING, _INPUTS, _BUSY, "src/.git/*")
_LARGEST_TEXT = 1 << 24
_DOUBTED = 400_000_000  # the date of a library that the next build has to make again, in seconds
_COARSEST_DATES = 2.1  # seconds between two dates that a file system can tell apart, at the most


@contextmanager
def building_in(tree: Path, source: Source, inputs: Mapping[str, str]) -> Iterator[None]:
    """Bring the tree up to date with `source` for the length of one build. The caller holds the tree's lock.

    `inputs` are the hashes of the programs and of the files outside the source that this build uses.
    """
    if (tree / _BUSY).exists():
        _remove_newer(tree, (tree / _BUSY).stat().st_mtime_ns)
    earlier = (read_checked(tree / _INPUTS) or {}).get("inputs")
    has_other_inputs = earlier is None or any(earlier.get(name, now) != now for name, now in inputs.items())
    if has_other_inputs or _is_damaged(tree) or _has_another_link(tree, source) or not _clock_has_passed(tree):
        earlier = {}
        remove_folder(tree)
        (tree / "out").mkdir(parents=True)
        _keep_listing(tree, {})
        mark_finished(tree, may_change=_OURS)
    write_checked(tree / _INPUTS, {"inputs": {**(earlier or {}), **inputs}})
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


def has_leftover(tree: Path) -> bool:
    """Say whether the build has left a doubted library as it was, which this commit may then not make at all."""
    return any(path.stat().st_mtime == _DOUBTED for path in _libraries(tree))


def start_afresh(tree: Path, source: Source) -> None:
    """Leave nothing of earlier builds in a tree that is being built in."""
    for name in ("src", "out"):
        remove_folder(tree / name)
        (tree / name).mkdir()
    _bring_up_to_date(tree, source)


def _libraries(tree: Path) -> list[Path]:
    return [path for path in files_under(tree / "out") if is_library(path) and not path.is_symlink()]


def _is_damaged(tree: Path) -> bool:
    """Say whether a file has changed since the last build. make goes by dates, and would trust a damaged object."""
    damaged = damaged_files(tree)
    if (tree / _BUSY).exists():  # what the interrupted build had written has been removed
        damaged = [name for name in damaged if "/" not in name or os.path.lexists(tree / name)]
    return bool(damaged) or read_checked(tree / _LISTING) is None


def _has_another_link(tree: Path, source: Source) -> bool:
    """Say whether a path has become a link, or leads elsewhere. make sees only the date of the file behind it."""
    known = _listing(tree)
    links = (file for file in source.files if file.mode == LINK and file.path in known)
    return any((known[file.path] or [])[:2] != [LINK, file.blob] for file in links)


def _clock_has_passed(tree: Path) -> bool:
    """Wait briefly until a file written now is newer than all in the tree. A clock that was set back takes too long."""
    files = (*files_under(tree / "src"), *files_under(tree / "out"))
    newest = max((path.lstat().st_mtime for path in files), default=0.0)
    deadline = time.monotonic() + _COARSEST_DATES
    while True:
        (tree / _BUSY).touch()
        ahead = newest - (tree / _BUSY).stat().st_mtime
        if not 0 <= ahead <= _COARSEST_DATES or time.monotonic() > deadline:
            return ahead < 0
        time.sleep(0.01)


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

    known = _listing(tree)
    removed = known.keys() - {file.path for file in source.files}
    stale = [file for file in source.files if (state(file.path, file.mode, file.blob) or 0) != known.get(file.path)]
    # make would keep a library that has lost a source, or its rule. An early date has it linked again.
    if removed or any(BUILD_SYSTEM_FILE.fullmatch(file.name) for file in stale):
        for library in _libraries(tree):
            os.utime(library, (_DOUBTED, _DOUBTED))
    for path in removed:
        with suppress(OSError):
            (folder / path).unlink()
            os.removedirs((folder / path).parent)
    # Named before they are written, so that a kill leaves no file that the next commit would not remove.
    _keep_listing(tree, {file.path: known.get(file.path) for file in source.files})
    source.copy_to(folder, stale)
    _keep_listing(tree, {file.path: state(file.path, file.mode, file.blob) for file in source.files})


def _listing(tree: Path) -> dict[str, list[object] | None]:
    return dict((read_checked(tree / _LISTING) or {}).get("files", {}))


def _keep_listing(tree: Path, listing: object) -> None:
    write_checked(tree / _LISTING, {"files": listing})
