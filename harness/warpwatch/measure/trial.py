"""Tries a cell or a GPU with one small kernel, in a worker's process."""

import json
import shlex
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import warpwatch.worker
from warpwatch.builds.toolchain import Toolchain, cannot_target, without_compiler
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.progress import Progress
from warpwatch.project.cell import VENDORS, Cell
from warpwatch.project.config import cache_folder
from warpwatch.runtime.commands import Command, Completed, Runtime, as_module, probe
from warpwatch.runtime.gpus import Gpu
from warpwatch.runtime.gpus.locks import hold_gpu
from warpwatch.worker.protocol import Settings
from warpwatch.worker.trial import Trial

_SOURCE = Path(warpwatch.worker.__file__).with_name("trial.cu")
_LIBRARY = "libtrial.so"
_TIMEOUT_SECONDS = 300


class NotBuiltError(CellUnavailableError):
    def __init__(self, reason: str, log: str) -> None:
        super().__init__(reason)
        self.log = log


def native_cell(gpu: Gpu) -> Cell:
    """The cell in which this machine's own compiler builds for the GPU."""
    return Cell("cuda", "cuda", gpu.arch) if gpu.vendor == VENDORS["cuda"] else Cell("rocm", "rocm", gpu.arch)


def try_cell(cell: Cell, runtime: Runtime, toolchain: Toolchain, gpu: Gpu | None, progress: Progress) -> Trial | None:
    """Builds the kernel, and launches it unless the cell lacks its GPU."""
    with _scratch() as folder:
        _compile(cell, runtime, toolchain, folder)
        if cell.mode(has_gpu=bool(gpu)) == "compiled":
            return None
        return _launch(cell, runtime, toolchain, gpu, progress, folder, str(folder / _LIBRARY))


def try_cupy(cell: Cell, runtime: Runtime, gpu: Gpu, progress: Progress) -> Trial:
    """Launches one of CuPy's kernels, for which no compiler of the cell's is needed."""
    with _scratch() as folder:
        return _launch(cell, runtime, without_compiler(cell, runtime), gpu, progress, folder)


def answer_of(done: Completed) -> dict[str, Any] | None:
    """The JSON that a worker's module printed. A vendor's libraries may have written before and after it."""
    lines = [line for line in done.output.splitlines() if line.startswith('{"')]
    return json.loads(lines[-1]) if lines and not done.exit_code else None


def why_it_ended(done: Completed) -> str:
    if done.timed_out:
        return "it hung"
    name = signal.strsignal(-done.exit_code) if done.exit_code < 0 else ""
    return ": ".join(filter(None, (name, done.cause)))


@contextmanager
def _scratch() -> Iterator[Path]:
    # It lies beside the builds, since an engine installed as a snap has a /tmp of its own.
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as name:
        yield Path(name)


def _compile(cell: Cell, runtime: Runtime, toolchain: Toolchain, folder: Path) -> None:
    shutil.copy(_SOURCE, folder)
    variables = toolchain.variables
    argv = [variables["GPUCXX"], *shlex.split(variables["GPUFLAGS"]), "-shared", _SOURCE.name, "-o", _LIBRARY]
    done = probe(runtime, *argv, cwd=folder, env=variables, readable=toolchain.readable, writable=[folder])
    if done.exit_code:
        cause = f"{toolchain.compiler} cannot build a trivial kernel: {done.cause}"
        log = f"$ {shlex.join(argv)}\n{done.output}"
        raise NotBuiltError(cannot_target(cell, toolchain.compiler, done.output) or cause, log)


def _launch(
    cell: Cell, runtime: Runtime, toolchain: Toolchain, gpu: Gpu | None, progress: Progress, folder: Path, *library: str
) -> Trial:
    settings = Settings(cell.name, cell.backend, cell.arch, cell.mode(has_gpu=bool(gpu)))
    argv = [runtime.python, *as_module("warpwatch.worker.trial"), *library]
    command = Command(argv, folder, {**toolchain.variables, **settings.variables()}, toolchain.readable, [folder], gpu)
    try:
        with hold_gpu([gpu], progress) if gpu else nullcontext():
            done = runtime.run(command, _TIMEOUT_SECONDS)
    except CellUnavailableError as error:
        return Trial(fault=str(error))
    if answer := answer_of(done):
        return Trial(**answer)
    return Trial(fault=f"the worker did not finish its launch ({why_it_ended(done)})", log=done.output)
