"""Compiles the emulator's runtime once for each host compiler, and keeps it in the user's cache."""

import fcntl
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from warpwatch.emulator.host_compiler import INCLUDE_FOLDER, HostCompiler
from warpwatch.errors import UsageError

_RUNTIME_FOLDER = Path(__file__).parent / "runtime"
_FLAGS = ["-std=gnu++17", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=off"]


def runtime_object(compiler: HostCompiler, extra_flags: list[str], scratch: Path) -> Path:
    """Returns the runtime's object file, from the cache or, if that cannot be written, compiled into `scratch`."""
    flags = [*_FLAGS, *extra_flags]
    digest = hashlib.sha256(repr((compiler, flags, os.uname().machine)).encode())
    for path in (*sorted(_RUNTIME_FOLDER.iterdir()), INCLUDE_FOLDER / "warpwatch_emulator" / "abi.h"):
        digest.update(path.read_bytes())
    own = scratch / "runtime.o"
    with suppress(OSError, RuntimeError):  # A full or read-only home, or none: usual in containers.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpwatch" / "emulator"
        folder.mkdir(parents=True, exist_ok=True)
        cached = folder / f"{digest.hexdigest()[:24]}.o"
        with (folder / "lock").open("w") as lock:
            if not _is_sound(cached):
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_sound(cached):
                content = _compile(compiler, flags, own).read_bytes()
                cached.with_suffix(".part").write_bytes(content)
                cached.with_suffix(".part").replace(cached)
                cached.with_suffix(".sha256").write_bytes(_checksum(cached))
        return cached
    return own if own.exists() else _compile(compiler, flags, own)


def _is_sound(cached: Path) -> bool:
    checksum = cached.with_suffix(".sha256")
    return cached.exists() and checksum.exists() and checksum.read_bytes() == _checksum(cached)


def _checksum(cached: Path) -> bytes:
    return hashlib.sha256(cached.name.encode() + cached.read_bytes()).hexdigest().encode()


def _compile(compiler: HostCompiler, flags: list[str], output: Path) -> Path:
    unit = "".join(f'#include "{path.name}"\n' for path in sorted(_RUNTIME_FOLDER.glob("*.cpp")))
    folders = [f"-I{_RUNTIME_FOLDER}", f"-I{INCLUDE_FOLDER}"]
    result = compiler.run([*flags, *folders, "-c", "-x", "c++", "-", "-o", str(output)], unit.encode())
    if result.returncode:
        log = result.stderr.decode(errors="replace")
        raise UsageError(f"{compiler.version} cannot compile the emulator's runtime, which needs C++17:\n{log}")
    return output
