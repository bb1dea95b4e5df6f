"""What this machine and each cell can do, found by trying, and the fix for what they cannot. No image is fetched."""

import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from warpwatch.builds.toolchain import Toolchain, probe_toolchain
from warpwatch.emulator.architectures import NEWEST_HIP
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.progress import Progress, silent
from warpwatch.measure.trial import NotBuiltError, native_cell, try_cell, try_cupy
from warpwatch.project.cell import EMULATORS, Cell
from warpwatch.project.config import cache_folder
from warpwatch.records import Mode
from warpwatch.runtime.commands import Runtime, probe
from warpwatch.runtime.containers import open_runtime
from warpwatch.runtime.containers.engine import connect
from warpwatch.runtime.containers.images import find_image
from warpwatch.runtime.gpus import Gpu, find_gpus, gpu_faults, gpu_notes
from warpwatch.runtime.gpus.locks import other_users
from warpwatch.runtime.local import LocalRuntime
from warpwatch.runtime.own_packages import unfit_packages
from warpwatch.suggested import command
from warpwatch.worker.trial import Trial

_OWN_COMPILERS = {
    "C++": Cell("c++", "emulator", "sm_80"),
    "nvcc": Cell("nvcc", "cuda", "sm_80"),
    "hipcc": Cell("hipcc", "rocm", "gfx90a"),
}


@dataclass(frozen=True)
class Finding:
    subject: str
    found: str = ""  # empty when it is missing
    fix: str = ""
    trial: Trial | None = None


@dataclass(frozen=True)
class CellFinding:
    cell: str
    mode: Mode | None  # None: it cannot work here, or nobody can tell yet
    can: str
    compiler: str = ""
    fix: str = ""
    falls_short: bool = False  # of what the matrix requires of it
    trial: Trial | None = None


@dataclass(frozen=True)
class Diagnosis:
    machine: tuple[Finding, ...]
    cells: tuple[CellFinding, ...]


def diagnose(cells: Sequence[Cell], progress: Progress = silent, *, names_others: bool = True) -> Diagnosis:
    """`names_others` says whether to name the other processes that use a GPU."""
    gpus, local = find_gpus(), LocalRuntime()
    of_gpus = list(_gpus(gpus, cells, names_others))  # before our own processes use them
    pool = ThreadPoolExecutor(4)
    try:
        found = pool.map(lambda cell: _examine(cell, gpus, local, progress), cells)
        return Diagnosis((*_tools(local), *of_gpus, *_cupy(gpus, local, progress), _engine()), tuple(found))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        local.close()


def _tools(local: Runtime) -> Iterator[Finding]:
    yield Finding("Python", platform.python_version(), unfit_packages())
    for tool in ("git", "make"):
        yield Finding(tool, path) if (path := shutil.which(tool)) else Finding(tool, fix=f"install {tool}")
    for subject, cell in _OWN_COMPILERS.items():
        try:
            compiler = probe_toolchain(cell, local, cache_folder()).compiler
            yield Finding(subject, compiler, _about_lanes(compiler))
        except CellUnavailableError as error:
            yield Finding(subject, fix=str(error))


def _about_lanes(compiler: str) -> str:
    if not (release := re.match(r"HIP (\d+)\.(\d+)", compiler)):
        return ""
    rule = "HIP 7 takes only 64-bit lane masks, and its warpSize is no constant."
    if (int(release[1]), int(release[2])) >= NEWEST_HIP:
        return rule
    flags = f'flags = ["--hip-version={release[1]}.{release[2]}"]'
    return f"{rule} Emulated cells follow the newest HIP; for this one, give them {flags}."


def _gpus(gpus: Sequence[Gpu], cells: Sequence[Cell], names_others: bool) -> Iterator[Finding]:
    for gpu in gpus:
        if (others := other_users(gpu)) and not names_others:
            others = "Another process uses it."
        is_unused = cells and not any(cell.runs_on(gpu) for cell in cells)
        unused = f"None of these cells is for it: add {gpu.arch} or native to `archs`." if is_unused else ""
        advice = " ".join(filter(None, (*gpu_notes(gpu), unused, others)))
        yield Finding("GPU", f"{gpu.model}, {gpu.arch}, driver {gpu.driver}", advice)
    faults = gpu_faults()
    for fault in faults if faults or gpus else ["CUDA and ROCm cells are only compiled; emulated cells check results"]:
        yield Finding("GPU", fix=fault)


def _cupy(gpus: Sequence[Gpu], local: Runtime, progress: Progress) -> Iterator[Finding]:
    if not gpus:
        done = probe(local, local.python, "-c", "import cupy; print('CuPy', cupy.__version__)")
        found = "" if done.exit_code else done.output.strip().rpartition("\n")[2]
        yield Finding("CuPy", found, "" if found else "needed only with a GPU")
    for gpu in {gpu.vendor: gpu for gpu in reversed(gpus)}.values():
        trial = try_cupy(native_cell(gpu), local, gpu, progress)
        yield Finding("CuPy", "" if trial.fault else trial.cupy, trial.fault or _advice(trial), trial)


def _engine() -> Finding:
    try:
        return Finding("Containers", str(connect()))
    except CellUnavailableError as error:
        return Finding("Containers", fix=f"{error} Only cells with an image need one.")


def _examine(cell: Cell, gpus: Sequence[Gpu], local: Runtime, progress: Progress) -> CellFinding:
    gpu = next((gpu for gpu in gpus if cell.runs_on(gpu)), None)
    lacks_its_gpu = cell.require == "device" and gpu is None
    try:
        if cell.image and not find_image(connect(), cell.image):
            fix = f"`{command('run', '--cell', cell.name)}` {'builds' if cell.image.dockerfile else 'pulls'} it"
            return CellFinding(cell.name, None, "not known without its image", fix=fix, falls_short=lacks_its_gpu)
        runtime = open_runtime(cell.image, lambda message: None) if cell.image else local
        toolchain = probe_toolchain(cell, runtime, cache_folder())
        finding = replace(_what_runs(cell, runtime, toolchain, gpu, progress), compiler=toolchain.compiler)
    except CellUnavailableError as error:
        failed = CellFinding(cell.name, None, "nothing", fix=str(error), falls_short=cell.require != "nothing")
        if isinstance(error, NotBuiltError):
            return replace(failed, compiler=toolchain.compiler, trial=Trial(fault=str(error), log=error.log))
        return failed
    return replace(finding, falls_short=cell.require == "device" and finding.mode != "device")


def _what_runs(cell: Cell, runtime: Runtime, toolchain: Toolchain, gpu: Gpu | None, progress: Progress) -> CellFinding:
    if cell.backend == "host":
        _import_the_worker(runtime)
        return CellFinding(cell.name, "host", "build, check and time on the CPU")
    if cell.backend in EMULATORS:
        _import_the_worker(runtime)
    compiled = CellFinding(cell.name, "compiled", "build and read the binaries; no checks")
    if (trial := try_cell(cell, runtime, toolchain, gpu, progress)) is None:
        return replace(compiled, fix="checks and times need a matching GPU")
    if gpu is None:
        if trial.fault:
            raise CellUnavailableError(trial.fault)
        return CellFinding(cell.name, "emulated", "build and check by emulation", trial=trial)
    if trial.fault:
        return replace(compiled, fix=f"{'in the image, ' if cell.image else ''}{trial.fault}", trial=trial)
    return CellFinding(cell.name, "device", f"build, check and time on {gpu.model}", fix=_advice(trial), trial=trial)


def _advice(trial: Trial) -> str:
    notes = list(trial.notes)
    if trial.pytorch:
        notes.append("On ROCm, import PyTorch before CuPy in your own scripts, as the workers do")
    return ". ".join(notes)


def _import_the_worker(runtime: Runtime) -> None:
    if (done := probe(runtime, runtime.python, "-c", "import warpwatch.worker.service")).exit_code:
        raise CellUnavailableError(f"the worker cannot start ({done.cause}): it needs Python 3.10 or later, with NumPy")
