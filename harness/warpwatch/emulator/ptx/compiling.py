"""Compiles a translated kernel, unless the cache has the same code."""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path

from warpwatch.emulator.cache import digest_of
from warpwatch.emulator.host_compiler import HostCompiler
from warpwatch.emulator.ptx.kernels import Translated
from warpwatch.errors import UsageError

_INCLUDE_FOLDER = Path(__file__).parent / "include"
_FLAGS = ["-std=gnu++17", "-w", "-pipe", "-shared", "-fPIC", "-fno-plt", "-fno-exceptions", "-fno-strict-aliasing"]
_FLAGS += ["-fwrapv", "-fno-math-errno", "-ffp-contract=off", "-fstack-clash-protection", "-nostdlib"]
_FLAGS += ["-fno-asynchronous-unwind-tables", "-Wl,-Bsymbolic"]
_DAY, _DAYS_KEPT = 86400, 30


def compiled(kernel: Translated, command: list[str], stand_in: Path, folder: Path) -> Path:
    flags = [*_FLAGS, "-O1", *_processor_flags()]
    library = folder / f"{digest_of((command, flags, kernel.code), _INCLUDE_FOLDER.iterdir())}.so"
    if not library.exists():
        _remove_unused(folder)
        compiler, part = HostCompiler(command, ""), library.with_suffix(f".{uuid.uuid4().hex}")
        inputs = [f"-I{_INCLUDE_FOLDER}", "-x", "c++", "-", "-x", "none", str(stand_in), "-lm", "-lc", "-lgcc"]
        try:
            result = compiler.run([*flags, *inputs, "-o", str(part)], kernel.code.encode())
        except OSError as error:
            raise UsageError(
                f"cannot run {command[0]} ({error}), which compiles kernels as they are launched"
            ) from None
        if result.returncode:
            raise UsageError(f"{command[0]} cannot compile its translation: {os.fsdecode(result.stderr)[:2000]}")
        part.replace(library)
    return library


def _remove_unused(folder: Path) -> None:
    """Looks once a day. The stand-in dates a file whenever it uses it."""
    mark, now = folder / "last-look", time.time()
    with suppress(OSError):  # another process may be doing the same
        if not mark.exists() or mark.stat().st_mtime < now - _DAY:
            mark.touch()
            for path in folder.iterdir():
                if path.stat().st_mtime < now - _DAYS_KEPT * _DAY:
                    path.unlink()


def _processor_flags() -> list[str]:
    """Without the instruction, each fused multiply-add is a call."""
    with suppress(OSError):
        if os.uname().machine == "x86_64" and " fma " in Path("/proc/cpuinfo").read_text():
            return ["-mfma"]
    return []
