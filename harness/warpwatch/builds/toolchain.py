"""A cell's compiler: finding it, its flags, and what identifies it."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import warpwatch.emulator
from warpwatch.builds.ptx import prepare_toolkit
from warpwatch.emulator.architectures import ARCHITECTURES
from warpwatch.emulator.ptx.nvcc.arguments import target_number
from warpwatch.emulator.ptx.nvcc.real_toolkit import INSTALL_ADVICE, compiler_folders
from warpwatch.errors import CellUnavailableError, MachineError, explaining, suggestion
from warpwatch.project.cell import EMULATORS, Cell
from warpwatch.runtime.commands import Runtime, as_module, probe
from warpwatch.runtime.faults import check_room, temporary_folder
from warpwatch.selection import plain_arch

_COMPILERS = {"cuda": "nvcc", "rocm": "hipcc", "emulator": "c++", "host": "c++"}
_INSTALL = {"cuda": "the CUDA toolkit", "rocm": "ROCm or the hipcc package", "emulator": "g++ or clang++"}
# The releases that compile for an architecture which those in common use may not.
_RELEASES = {
    r"sm_[56]\d|sm_7[02]": "CUDA 12 or earlier",
    r"sm_101[af]?": "CUDA 12.8 or 12.9; CUDA 13 calls it sm_110",
    r"sm_(100|120)a?": "CUDA 12.8 or later",
    r"sm_(100|120)f|sm_(103|121)[af]?": "CUDA 12.9 or later",
    r"sm_110[af]?": "CUDA 13.0 or later",
    r"gfx942": "ROCm 6.0 or later",
    r"gfx120[01]": "ROCm 6.4 or later",
    r"gfx950": "ROCm 7.0 or later",
}


class NoCompilerError(CellUnavailableError):
    """The cell's compiler is missing. Python kernels and prebuilt folders can still be measured."""


@dataclass(frozen=True)
class Toolchain:
    compiler: str  # its name and version, for people
    identity: str  # a hash that changes whenever the toolchain could produce a different build
    variables: Mapping[str, str]
    readable: tuple[Path, ...] = ()


def probe_toolchain(cell: Cell, runtime: Runtime, cache: Path) -> Toolchain:
    if cell.backend in EMULATORS and plain_arch(cell.arch) not in ARCHITECTURES:
        raise CellUnavailableError(
            f"the emulator does not imitate {cell.arch}.{suggestion(cell.arch, ARCHITECTURES)} "
            f"It knows {', '.join(ARCHITECTURES)}"
        )
    if cell.backend == "ptx":
        return _ptx_toolchain(cell, runtime, cache)
    program = _program(cell)
    variables = _cell_variables(cell)
    # Without an architecture and HIP_PLATFORM, hipcc looks for a GPU or calls nvcc.
    target = ["--offload-arch=gfx906"] if cell.backend == "rocm" else []
    variables |= {"HIP_PLATFORM": "amd"} if cell.backend == "rocm" else {}
    done = probe(runtime, program, "--version", *target, env={**variables, **cell.env})
    version = _version(cell, done.output) if done.exit_code == 0 or cell.backend == "rocm" else ""
    if not version and cell.backend != "host":
        if done.exit_code in (126, 127):
            raise _no_compiler(cell, program, _INSTALL[cell.backend])
        check_room([] if cell.image else [temporary_folder()])
        raise CellUnavailableError(f"{program} does not work {_place(cell)}: {done.cause}")
    parts = [version, program, runtime.image]
    if not cell.image:
        parts += [sys.version]
    readable: tuple[Path, ...] = ()
    if cell.backend == "emulator":
        words = [runtime.python, *as_module("warpwatch.emulator"), f"--host-compiler={program}"]
        script = write_script("gpucxx", words, cache)
        program, readable = str(script), (script.parent,)
        parts.append(_emulator_digest())
    variables |= {"GPUCXX": program, "GPUFLAGS": " ".join([*_flags(cell), *cell.flags]), **cell.env}
    if cell.backend == "emulator" and len(program.split()) > 1:
        # A shell would split an unquoted $GPUCXX at the space in the cache's path.
        path = probe(runtime, "/bin/sh", "-c", 'printf %s "$PATH"', env=cell.env).unredacted
        variables |= {"GPUCXX": Path(program).name, "PATH": f"{Path(program).parent}:{path}"}
    identity = hashlib.sha256(repr([parts, sorted(variables.items())]).encode()).hexdigest()
    return Toolchain(version, identity, variables, readable)


def _ptx_toolchain(cell: Cell, runtime: Runtime, cache: Path) -> Toolchain:
    if not (toolkit := prepare_toolkit(cell, runtime, cache)):
        raise _no_compiler(cell, cell.compiler or "nvcc", INSTALL_ADVICE)
    # A shell would split an unquoted $GPUCXX at a space in the cache's path. The toolkit is first on PATH.
    nvcc = toolkit.variables["NVCC"] if len(toolkit.variables["NVCC"].split()) == 1 else "nvcc"
    own = {**_cell_variables(cell), "GPUCXX": nvcc, "GPUFLAGS": " ".join([*_flags(cell), *cell.flags]), **cell.env}
    # The toolkit's name is a digest of nvcc, the host's compiler and the emulator.
    identity = hashlib.sha256(repr([toolkit.variables["NVCC"], runtime.image, sorted(own.items())]).encode())
    variables = {**own, **toolkit.variables, "NVCC": nvcc}
    return Toolchain(_version(cell, toolkit.version), identity.hexdigest(), variables, toolkit.readable)


def _no_compiler(cell: Cell, program: str, packages: str) -> NoCompilerError:
    return NoCompilerError(f"no {program} {_place(cell)}: install {packages}, or set `compiler`")


def _place(cell: Cell) -> str:
    return "in the image" if cell.image else "on this machine"


def without_compiler(cell: Cell, runtime: Runtime) -> Toolchain:
    variables = {**_cell_variables(cell), **cell.env}
    return Toolchain("", repr([runtime.image, sorted(variables.items())]), variables)


def cannot_target(cell: Cell, compiler: str, log: str) -> str:
    """Returns the reason if the log shows that the compiler cannot target the cell's architecture, and otherwise ""."""
    arch = re.escape(cell.arch.removeprefix("sm_"))
    if re.search(rf"cannot find ROCm device library( for {arch}|;)", log):
        advice = "install a newer rocm-device-libs, or exclude the cell"
        return f"{compiler} has no device library for {cell.arch}: {advice}"
    refusal = r"invalid target ID|unsupported \w+ gpu architecture:?|Unsupported gpu architecture"
    if cell.arch and re.search(rf"({refusal}) '?(compute_|sm_)?{arch}", log):
        name = cell.arch.partition(":")[0]
        needs = (f". {name} needs {release}" for archs, release in _RELEASES.items() if re.fullmatch(archs, name))
        return f"{compiler} cannot target {cell.arch}: use another release of it, or exclude the cell{next(needs, '')}"
    return ""


def write_script(name: str, words: Sequence[str], cache: Path) -> Path:
    """Writes a script that runs `words` and then its own arguments, because $GPUCXX has to be a single word."""
    text = os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    script = cache / "compilers" / hashlib.sha256(text).hexdigest()[:16] / name
    failure, advice = f"Cannot write {script}", "Make room, or set WARPWATCH_CACHE to another folder."
    with explaining(failure, advice):
        if not os.access(script, os.X_OK) or script.read_bytes() != text:
            script.parent.mkdir(parents=True, exist_ok=True)
            # Written by another process: a fork of ours that held the file open would make running it fail as busy.
            staging = script.with_name(f"{name}.{uuid.uuid4().hex}")
            command = ["/bin/sh", "-c", 'cat >"$0" && chmod 755 "$0"', str(staging)]
            if (done := subprocess.run(command, input=text, capture_output=True)).returncode:
                staging.unlink(missing_ok=True)
                raise MachineError(f"{failure}: {os.fsdecode(done.stderr).rpartition(': ')[2].strip()}. {advice}")
            staging.replace(script)
    return script


def _cell_variables(cell: Cell) -> dict[str, str]:
    return {"WARPWATCH_BACKEND": cell.backend, "WARPWATCH_ARCH": cell.arch, "WARPWATCH_CELL": cell.name}


def _program(cell: Cell) -> str:
    name = cell.compiler or _COMPILERS[cell.backend]
    if cell.image:
        return name
    path = os.pathsep.join(compiler_folders(cell.env.get("PATH") or os.environ.get("PATH", "")))
    return shutil.which(name, path=path) or name


def _flags(cell: Cell) -> list[str]:
    if cell.backend in ("cuda", "ptx"):
        number, code = target_number(cell.arch), "sm" if cell.backend == "cuda" else "compute"
        return [f"-gencode=arch=compute_{number},code={code}_{number}", "-O3", "-Xcompiler=-fPIC"]
    if cell.backend == "rocm":
        return [f"--offload-arch={cell.arch}", "-O3", "-fPIC"]
    return [f"--arch={cell.arch}", "-O1", "-fPIC"] if cell.backend == "emulator" else ["-O2", "-fPIC"]


def _version(cell: Cell, output: str) -> str:
    if cell.backend in ("cuda", "ptx") and (match := re.search(r"release [\d.]+, V([\d.]+)", output)):
        return f"nvcc {match[1]}"
    if cell.backend == "rocm":
        found = (re.search(rf"({name}) version:? (\S+)", output) for name in ("HIP", "clang"))
        return ", ".join(f"{match[1]} {match[2]}" for match in found if match)
    return output.strip().partition("\n")[0]


@cache
def _emulator_digest() -> str:
    files = sorted(Path(warpwatch.emulator.__file__).parent.rglob("*"))
    contents = (path.read_bytes() for path in files if path.is_file() and path.suffix != ".pyc")
    return hashlib.sha256(b"".join(contents)).hexdigest()
