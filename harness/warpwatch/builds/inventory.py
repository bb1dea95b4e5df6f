"""Lists the files of a cache entry with their hashes, and later finds those that are no longer the same."""

import hashlib
import json
import os
import stat
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

INVENTORY = "inventory.json"


def write_checked(path: Path, document: Mapping[str, Any]) -> None:
    """Writes the document as JSON with a checksum, whole or not at all."""
    draft = path.with_name(f"draft.{uuid.uuid4().hex}")
    draft.write_text(json.dumps({**document, "checksum": _checksum(path, document)}))
    draft.replace(path)


def read_checked(path: Path) -> dict[str, Any] | None:
    """Returns what `write_checked` wrote there, or None if the file is missing, damaged or another entry's."""
    try:
        document = dict(json.loads(path.read_bytes()))
        return document if document.pop("checksum") == _checksum(path, document) else None
    except (OSError, ValueError, TypeError, KeyError):
        return None


def take_inventory(folder: Path, leaving_out: Sequence[str]) -> int:
    """Lists all that the folder holds but for these globs, and returns its size. Only what has changed is read."""
    before, files, size = (read_checked(folder / INVENTORY) or {}).get("files", {}), {}, 0
    for name in _names(folder):
        about = os.lstat(path := f"{folder}/{name}")
        size += about.st_size
        if name != INVENTORY and not any(fnmatchcase(name, glob) for glob in leaving_out):
            stamp, content = before.get(name, ("", ""))
            files[name] = (_stamp(about), content if stamp == _stamp(about) else _content(path, about))
    write_checked(folder / INVENTORY, {"files": files})
    return size


def changed_files(folder: Path) -> list[str]:
    """Names what is missing or differs since the inventory. A file is read only if it could have changed."""
    if (inventory := read_checked(folder / INVENTORY)) is None:
        return [INVENTORY]
    changed, renewed = [], {}
    for name, (stamp, content) in inventory["files"].items():
        with suppress(OSError):
            about = os.lstat(path := f"{folder}/{name}")
            if stamp == _stamp(about):
                continue
            if content == _content(path, about):
                renewed[name] = (_stamp(about), content)
                continue
        if "__pycache__" not in name.split("/"):
            changed.append(name)
        elif name.endswith(".pyc"):  # Python rewrites these itself, and does without them
            (folder / name).unlink(missing_ok=True)
    if renewed and not changed:
        write_checked(folder / INVENTORY, {"files": inventory["files"] | renewed})
    return changed


def _names(folder: Path, prefix: str = "") -> Iterator[str]:
    with suppress(PermissionError), os.scandir(folder / prefix) as entries:
        for entry in entries:
            yield prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                yield from _names(folder, f"{prefix}{entry.name}/")


def _stamp(about: os.stat_result) -> str:
    """No program can write to a file and keep its time of change. A power cut can, so a restart renews every stamp."""
    return "folder" if stat.S_ISDIR(about.st_mode) else f"{_boot()} {about.st_ino} {about.st_size} {about.st_ctime_ns}"


def _content(path: str, about: os.stat_result) -> str:
    kind = stat.filemode(about.st_mode)[:4]
    if stat.S_ISLNK(about.st_mode):
        return f"{kind} {Path(path).readlink()}"
    if not stat.S_ISREG(about.st_mode) or not os.access(path, os.R_OK):
        return kind
    with Path(path).open("rb") as file:
        return f"{kind} {hashlib.file_digest(file, 'sha256').hexdigest()[:32]}"


@cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]


def _checksum(path: Path, document: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([path.parent.name, path.name, document]).encode()).hexdigest()
