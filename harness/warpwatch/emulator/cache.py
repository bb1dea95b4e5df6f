"""Keeps what the emulator compiles in the user's cache, where many processes may want it at once."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from warpwatch.errors import UsageError


def cache_folder() -> Path:
    """Returns the user's cache or, if it cannot be written, the user's own folder among the temporary files."""
    with suppress(OSError, RuntimeError):  # A full or read-only home, or none: usual in containers.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpwatch" / "emulator"
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.absolute()
    with suppress(OSError):
        folder = Path(tempfile.gettempdir()) / f"warpwatch-emulator-{os.getuid()}"
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid == os.getuid():  # Code is loaded from it, so it must be nobody else's.
            return folder
    raise UsageError("the emulator has nowhere to keep what it compiles. Set XDG_CACHE_HOME to a writable folder.")


def digest_of(facts: object, files: Iterable[Path] = ()) -> str:
    digest = hashlib.sha256(repr((facts, os.uname().machine)).encode())
    for path in sorted(files):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:24]


def kept(cached: Path, make: Callable[[Path], object]) -> Path:
    """Returns `cached`. If it is missing or damaged, `make` first writes its contents to the path that it is given."""
    if not _is_sound(cached):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with cached.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_sound(cached):
                make(cached.with_suffix(".part"))
                cached.with_suffix(".part").replace(cached)
                cached.with_suffix(".sha256").write_bytes(_checksum(cached))
    return cached


def _is_sound(cached: Path) -> bool:
    checksum = cached.with_suffix(".sha256")
    return cached.exists() and checksum.exists() and checksum.read_bytes() == _checksum(cached)


def _checksum(cached: Path) -> bytes:
    return hashlib.sha256(cached.name.encode() + cached.read_bytes()).hexdigest().encode()
