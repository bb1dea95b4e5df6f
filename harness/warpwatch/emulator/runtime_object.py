"""Compiles the emulator's runtime once for each host compiler, and keeps it in the user's cache."""

import shutil
from contextlib import suppress
from pathlib import Path

from warpwatch.emulator.cache import cache_folder, digest_of, kept
from warpwatch.emulator.host_compiler import INCLUDE_FOLDER, HostCompiler
from warpwatch.errors import UsageError

RUNTIME_FOLDER = Path(__file__).parent / "runtime"
ABI_HEADER = INCLUDE_FOLDER / "warpwatch_emulator" / "abi.h"
FLAGS = ["-std=gnu++17", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=off"]


def runtime_object(compiler: HostCompiler, extra_flags: list[str], scratch: Path) -> Path:
    """Returns the runtime's object file, from the cache or, if that cannot be written, compiled into `scratch`."""
    flags = [*FLAGS, *extra_flags]
    digest = digest_of((compiler, flags), [*RUNTIME_FOLDER.iterdir(), ABI_HEADER])
    own = scratch / "runtime.o"

    def compiled() -> Path:
        folders = [f"-I{RUNTIME_FOLDER}", f"-I{INCLUDE_FOLDER}"]
        return own if own.exists() else compile_unit(compiler, [*flags, *folders], unit_of(RUNTIME_FOLDER), own)

    with suppress(OSError):
        return kept(cache_folder() / f"{digest}.o", lambda part: shutil.copyfile(compiled(), part))
    return compiled()


def unit_of(folder: Path) -> str:
    """Returns one source that includes all of a folder's, since most of the time of each goes on the same headers."""
    return "".join(f'#include "{path.name}"\n' for path in sorted(folder.glob("*.cpp")))


def compile_unit(compiler: HostCompiler, flags: list[str], unit: str, output: Path) -> Path:
    result = compiler.run([*flags, "-c", "-x", "c++", "-", "-o", str(output)], unit.encode())
    if result.returncode:
        log = result.stderr.decode(errors="replace")
        raise UsageError(f"{compiler.version} cannot compile the emulator's runtime, which needs C++17:\n{log}")
    return output
