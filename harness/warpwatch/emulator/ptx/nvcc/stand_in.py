"""Builds the stand-in for the CUDA runtime: one shared library, from parts that are each kept in the cache."""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from warpwatch.cores import job_cores
from warpwatch.emulator.architectures import Architecture
from warpwatch.emulator.cache import cache_folder, digest_of, kept
from warpwatch.emulator.host_compiler import INCLUDE_FOLDER, HostCompiler
from warpwatch.emulator.ptx.nvcc.libraries import functions_in, lacking_functions
from warpwatch.emulator.ptx.nvcc.real_toolkit import RealToolkit
from warpwatch.emulator.runtime_object import ABI_HEADER, FLAGS, RUNTIME_FOLDER, compile_unit, unit_of
from warpwatch.errors import UsageError

SONAME = "libwarpwatch_cuda.so"
_PTX = Path(__file__).parent.parent
_SEEN_BY_THE_HOST = ("device/device.h", "include/kernel.h", "include/textures.h")
_OF_THE_TRANSLATOR = ("*.py", "instructions/*.py", "counted/*.py", "include/*.h")
# The version keeps a program's calls from the real libcudart, which PyTorch may have loaded first.
_EXPORTS = 'WARPWATCH_CUDA { global: cu*; __cuda*; extern "C++" { warpwatch_ptx::*; }; local: *; };\n'
# The source emulator's headers come last, or they would hide the toolkit's of the same names.
_INCLUDES = [f"-I{RUNTIME_FOLDER}", f"-I{_PTX}", f"-I{_PTX / 'include'}", "-idirafter", str(INCLUDE_FOLDER)]
_RUN_MODULE = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); "
    "import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)


def module_command(module: str, remark: str = "") -> list[str]:
    """Returns the words that run a module of this very Warpwatch, from any folder and under any PYTHONPATH."""
    return [sys.executable, "-I", "-c", f"{_RUN_MODULE} #{remark}", str(_PTX.parents[2]), module]


@dataclass(frozen=True)
class _Part:
    folder: Path
    flags: tuple[str, ...]
    digest: str


@dataclass(frozen=True)
class StandIn:
    toolkit: RealToolkit
    compiler: HostCompiler
    architecture: Architecture
    compiler_flag: str  # as the user gave it, for the translator

    @cached_property
    def digest(self) -> str:
        return digest_of(([part.digest for part in self._parts], self._identity()), Path(__file__).parent.glob("*.py"))

    def link(self, output: Path) -> None:
        folder = cache_folder()

        def compiled(part: _Part) -> Path:
            flags, unit = [f"-I{part.folder}", *part.flags, *_INCLUDES], unit_of(part.folder)
            cached = folder / f"{part.folder.name}-{part.digest}.o"
            return kept(cached, lambda path: compile_unit(self.compiler, flags, unit, path))

        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(job_cores()) as pool:
            parts = pool.map(compiled, self._parts)
            names = folder / f"names-{digest_of((self.compiler, self.toolkit), Path(__file__).parent.glob('*.py'))}.o"
            plain = ["-std=gnu++17", "-O0", "-w", "-fPIC", *_INCLUDES]
            jobs = (
                pool.submit(kept, names, lambda path: compile_unit(self.compiler, plain, self._names(), path)),
                pool.submit(compile_unit, self.compiler, plain, self._identity(), Path(scratch, "identity.o")),
            )
            objects = [*parts, *(job.result() for job in jobs)]
            (exports := Path(scratch, "exports")).write_text(_EXPORTS)
            flags = ["-shared", f"-Wl,-soname,{SONAME}", f"-Wl,--version-script={exports}", "-Wl,-z,defs,-z,nodelete"]
            flags += ["-Wl,-Bsymbolic", *self._aliases(objects)]
            done = self.compiler.run([*flags, *map(str, objects), "-pthread", "-ldl", "-o", str(output)])
        if done.returncode:
            raise UsageError(f"cannot link the stand-in for the CUDA runtime:\n{done.stderr.decode(errors='replace')}")

    @cached_property
    def _parts(self) -> list[_Part]:
        """The slowest comes first."""
        host_flags = ["-O1", "-Wno-deprecated-declarations", f"-I{self.toolkit.include}"]
        headers = [*RUNTIME_FOLDER.glob("*.h"), *_PTX.glob("device/*.h"), *_PTX.glob("include/*.h")]
        parts = []
        for folder, own_flags, used, facts in (
            (_PTX / "host", host_flags, [_PTX / name for name in _SEEN_BY_THE_HOST], self.toolkit),
            (_PTX / "device", [], headers, None),
            (_PTX / "operations", ["-frounding-math"], headers, None),
            (RUNTIME_FOLDER, [], [], None),
        ):
            flags, files = (*FLAGS, *own_flags), {*folder.glob("*.cpp"), *folder.glob("*.h"), ABI_HEADER, *used}
            parts.append(_Part(folder, flags, digest_of((self.compiler, flags, facts), files)))
        return parts

    def _identity(self) -> str:
        """Returns the source that says which GPU this is, and how to start the translator."""
        gpu = self.architecture
        numbers = (gpu.warp_size, gpu.major, gpu.minor, gpu.shared_bytes, gpu.shared_bytes_opt_in)
        facts = ", ".join([f'"{gpu.name}"', "false", *map(str, numbers)])
        # Translations are kept under the translator's command, which must therefore change with the translator.
        release = digest_of(None, [file for pattern in _OF_THE_TRANSLATOR for file in _PTX.glob(pattern)])
        command = [*module_command("warpwatch.emulator.ptx", release), self.compiler_flag]
        command.insert(1, "-S")  # It needs no installed package, and finding those can take longer than translating.
        command.append(f"--ptxas={self.toolkit.bin / 'ptxas'}")
        words = "".join(f"{_literal(os.fsencode(word))}, " for word in command)
        return (
            '#include "warpwatch_emulator/abi.h"\n'
            f"namespace warpwatch_emulator {{ extern const Architecture architecture{{{facts}}}; }}\n"
            f"namespace warpwatch_ptx {{ extern const char* const translator_command[] = {{{words}nullptr}}; }}\n"
        )

    def _names(self) -> str:
        """Returns the source of every function of the real runtime and the driver, and of the runtime's error texts."""
        runtime = [name for name in _symbols(["-D", str(self.toolkit.runtime_library)]) if name == _plain(name)]
        driver = functions_in([self.toolkit.include / "cuda.h"], r"cu[A-Z]\w+")
        driver += [
            name + suffix
            for name in driver
            if re.match("cu(Mem|Stream|Launch|Event|Graph)", name)
            for suffix in ("_ptsz", "_ptds")
        ]
        real, rows = ctypes.CDLL(str(self.toolkit.runtime_library)), ""
        real.cudaGetErrorName.restype = real.cudaGetErrorString.restype = ctypes.c_char_p
        for code in range(1000):
            if (name := real.cudaGetErrorName(code)).startswith(b"cuda"):
                rows += f"{{{code}, {_literal(name)}, {_literal(real.cudaGetErrorString(code))}}},\n"
        return (
            lacking_functions("the CUDA runtime's function", runtime)
            + lacking_functions("the driver API", sorted(set(driver)))
            + '#include "host/error_texts.h"\n'
            + f"const warpwatch_host::ErrorText warpwatch_host::error_texts[] = {{{rows}{{}}}};\n"
        )

    def _aliases(self, objects: list[Path]) -> list[str]:
        """Returns the flags that give the functions their second names, those of --default-stream=per-thread."""
        real, own = _symbols(["-D", str(self.toolkit.runtime_library)]), set(_symbols(list(map(str, objects))))
        return [f"-Wl,--defsym={name}={_plain(name)}" for name in real if name not in own and _plain(name) in own]


def _plain(name: str) -> str:
    return re.sub(r"_(ptsz|ptds)$", "", name)


def _symbols(arguments: list[str]) -> list[str]:
    try:
        listing = subprocess.run(["nm", "--defined-only", *arguments], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise UsageError(f"cannot list the CUDA runtime's functions ({error}). Install binutils.") from error
    return sorted(set(re.findall(r" [TW] ((?:__)?cuda[A-Z]\w+)", listing.stdout)))


def _literal(text: bytes) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text) + '"'
