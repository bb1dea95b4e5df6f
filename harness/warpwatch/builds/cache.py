"""Marks and verifies the build cache's entries, keeps it within its size, and clears what killed runs left."""

import fcntl
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from warpwatch.builds.inventory import changed_files, read_checked, take_inventory, write_checked
from warpwatch.errors import explaining

# Written last, so that only a finished build has one. Its date is the build's last use.
MARKER = "build.json"
_KEPT = ("builds", "environments", "trees", "counts")


@contextmanager
def using_cache(cache: Path, limit: int) -> Iterator[None]:
    """Marks the cache as in use. The last job to leave trims it to `limit` bytes, so no running job loses a build."""
    with explaining(f"Cannot write to the build cache {cache}", "Set WARPWATCH_CACHE to another folder."):
        for name in (*_KEPT, "scratch"):
            (cache / name).mkdir(parents=True, exist_ok=True)
        lock = (cache / "in-use.lock").open("a")
    with lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield
        with suppress(OSError):  # another job is using it, or will tidy what this one cannot
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _tidy(cache, limit)


def mark_finished(folder: Path, *, may_change: Sequence[str] = (), **facts: object) -> None:
    """Records what the entry holds. `may_change` has the globs of files that are written again when it is used."""
    size = take_inventory(folder, [MARKER, *may_change])
    write_checked(folder / MARKER, {**facts, "size": size})


def damaged_files(folder: Path) -> list[str]:
    """Names what is no longer as it was when the entry was finished. An unfinished entry lacks its marker."""
    return changed_files(folder) if read_checked(folder / MARKER) else [MARKER]


def remove_folder(folder: Path) -> None:
    if not folder.is_dir() or folder.is_symlink():
        folder.unlink(missing_ok=True)
        return
    with suppress(OSError):  # first, so that a kill leaves nothing that looks finished
        (folder / MARKER).unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # a build may leave folders read-only
        for inner in (folder, *folder.rglob("*")):
            if inner.is_dir() and not inner.is_symlink():
                inner.chmod(0o700)
        shutil.rmtree(folder)


def _tidy(cache: Path, limit: int) -> None:
    for folder in (cache / "scratch").iterdir():
        remove_folder(folder)
    finished = []
    for entry in [entry for name in _KEPT for entry in (cache / name).iterdir()]:
        if facts := read_checked(entry / MARKER):
            # Workers fill this folder after the entry is finished.
            later = sum(path.lstat().st_size for path in (entry / "caches").rglob("*"))
            finished.append(((entry / MARKER).stat().st_mtime, facts["size"] + later, entry))
        else:
            remove_folder(entry)  # it is unfinished, or a lock that nobody holds now
    total = 0
    for _, size, entry in sorted(finished, reverse=True):
        if total + size > limit:
            remove_folder(entry)
        else:
            total += size
