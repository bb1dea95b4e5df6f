"""Keeps the build cache within its size, and clears what killed runs left in it."""

import fcntl
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from warpwatch.errors import explaining

# Written last, so that only a finished build has one. Its date is the build's last use.
MARKER = "build.json"
_KEPT = ("builds", "environments", "trees")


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
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _tidy(cache, limit)


def folder_size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))


def mark_finished(folder: Path, **facts: object) -> None:
    (folder / "marker").write_text(json.dumps({**facts, "size": folder_size(folder)}))
    (folder / "marker").replace(folder / MARKER)


def remove_folder(folder: Path) -> None:
    (folder / MARKER).unlink(missing_ok=True)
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
        if not entry.is_dir():
            entry.unlink()  # a lock, which nobody holds now
            continue
        try:
            finished.append(((entry / MARKER).stat().st_mtime, json.loads((entry / MARKER).read_text())["size"], entry))
        except (OSError, ValueError, KeyError):
            remove_folder(entry)
    total = 0
    for _, size, entry in sorted(finished, reverse=True):
        if total + size > limit:
            remove_folder(entry)
        else:
            total += size
