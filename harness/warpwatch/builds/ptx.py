"""A PTX cell's toolkit: the real nvcc behind our wrapper, and the stand-in for the CUDA runtime."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from warpwatch.builds.identity import files_under, installed_files, is_elf
from warpwatch.builds.inputs import digest
from warpwatch.emulator.ptx.nvcc.stand_in import SONAME
from warpwatch.errors import CellUnavailableError, explaining
from warpwatch.project.cell import Cell
from warpwatch.runtime.commands import NOT_FOUND, Runtime, as_module, probe
from warpwatch.runtime.faults import check_output
from warpwatch.worker.emulation import ALLOW_VARIABLE

_RELOCATABLE = b"\x01\x00"  # an ELF file's type, at byte 16


@dataclass(frozen=True)
class PtxToolkit:
    version: str  # what nvcc says
    variables: Mapping[str, str]
    readable: tuple[Path, ...]


def prepare_toolkit(cell: Cell, runtime: Runtime, cache: Path) -> PtxToolkit | None:
    """Builds the stand-in where the cell's programs run, unless it is in the cache. None if there is no nvcc."""
    variables, folders = dict(cell.env), []
    if cell.image:
        # Only this command, which runs nothing of the project's, may write there.
        folders.append(cache / "compilers" / f"ptx-{digest(runtime.image)[:16]}")
        with explaining(f"Cannot write {folders[0]}", "Make room, or set WARPWATCH_CACHE to another folder."):
            folders[0].mkdir(parents=True, exist_ok=True)
        variables["XDG_CACHE_HOME"] = str(folders[0])
    wrapper = [runtime.python, *as_module("warpwatch.emulator"), "--ptx", f"--arch={cell.arch}"]
    done = probe(runtime, *wrapper, f"--nvcc={cell.compiler or 'nvcc'}", "--print-env", env=variables, writable=folders)
    if done.exit_code == NOT_FOUND and not done.stopped_by:
        return None
    if done.exit_code:
        check_output(done, lambda words: False, f"Cannot prepare {cell.name}")
        raise CellUnavailableError(f"the stand-in for the CUDA runtime cannot be built: {done.cause}")
    exported = (shlex.split(line)[1] for line in done.unredacted.splitlines() if line.startswith("export "))
    return PtxToolkit(done.output, dict(setting.split("=", 1) for setting in exported), tuple(folders))


def allowed_races(cell: Cell) -> list[str]:
    """A variable that was left in the shell must not hide races unseen."""
    places = {**({} if cell.image else os.environ), **cell.env}.get(ALLOW_VARIABLE) if cell.backend == "ptx" else None
    return [f"{ALLOW_VARIABLE} allows races at {places}"] if places else []


def real_runtime_in(folder: Path) -> str:
    """Returns the reason if a finished build would call the real CUDA runtime, and otherwise ""."""
    for path in (*files_under(folder / "out"), *_own_installed_files(folder / "env")):
        if is_elf(path) and (data := path.read_bytes())[16:18] != _RELOCATABLE:
            has_kernels = b"\0.nv_fatbin\0" in data
            if re.search(rb"\0libcudart\.so\.\d+\0", data) or (has_kernels and os.fsencode(SONAME) not in data):
                return (
                    f"{path.name} was built with the real CUDA toolkit, so it would find no device: compile with "
                    "$GPUCXX, $NVCC or the nvcc on PATH, and take libraries from $CUDA_HOME and from no fixed folder"
                )
    return ""


def _own_installed_files(environment: Path) -> list[Path]:
    """A package that came from an index, and not from the build, may hold CUDA code that nothing calls."""
    own = [found.parent / "RECORD" for found in environment.glob("lib/*/site-packages/*.dist-info/direct_url.json")]
    listed = {record.parents[1] / line.partition(",")[0] for record in own for line in record.read_text().splitlines()}
    return [path for path in installed_files(environment) if path in listed]
