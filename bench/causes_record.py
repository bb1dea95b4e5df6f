"""Records all that the model of causes is told of each edit in edits/, on an NVIDIA GPU. bench/causes.py scores it.

python bench/causes_record.py OUT.json.gz [KERNEL.cu ...]
"""

import ctypes
import gzip
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cupy

from warpwatch.binaries import read_binaries
from warpwatch.binaries.names import demangle
from warpwatch.measure.counters import count_cases
from warpwatch.measure.kernel_runs import kernel_runs
from warpwatch.measure.machine import Machine
from warpwatch.measure.request import Request
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.config import load_project
from warpwatch.runtime.gpus import find_gpus
from warpwatch.worker.gpu import GpuDevice
from warpwatch.worker.timers.stopwatch import Operands

EDITS = Path(__file__).with_name("edits")
VERSIONS = range(7)
ELEMENTS = 1 << 24
ROUNDS = 5
FIELDS = (
    "kernel",
    "launches",
    "seconds",
    "grid",
    "block",
    "occupancy",
    "registers",
    "shared_memory",
    "scratch",
    "spills",
)


def make_project(folder: Path, files: list[Path]) -> None:
    """One build has a library for each version of each kernel, so that one profiler process can count them all."""
    for file in (*files, EDITS / "edit.h", EDITS / "Makefile"):
        shutil.copy(file, folder)
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks/__init__.py").touch()
    shutil.copy(EDITS / "suite.py", folder / "benchmarks/edited.py")
    (folder / "matrix.toml").write_text(f'[toolchains.cuda]\nbackend = "cuda"\narchs = ["{find_gpus()[0].arch}"]\n')
    settings = {"version": 1, "project": "edits", "repo": ".", "warpwatch": {"matrix": "matrix.toml"}}
    commands = {"build_command": ["make OUT={build_cache_dir}"], "install_command": []}
    (folder / "asv.conf.json").write_text(json.dumps(settings | commands))
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the kernels"]):
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True)


def opcodes_of(library: Path) -> dict:
    listing = subprocess.run(["cuobjdump", "-sass", library], capture_output=True, text=True, check=True).stdout
    found = {}
    for part in listing.split("Function : ")[1:]:
        name, opcodes = part.split()[0], re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@\S+ )?([A-Z][\w.]*)", part)
        found[demangle([name])[name]] = {opcode: opcodes.count(opcode) for opcode in sorted(set(opcodes))}
    return found


def timed(device: GpuDevice, arrays: list, libraries: list[Path]) -> list[dict]:
    """Times a kernel's versions side by side, and traces each. An edit must leave the result as it was."""
    addresses = [*(ctypes.c_void_p(array.data.ptr) for array in arrays), ctypes.c_void_p(device.stream)]
    sides = [partial(ctypes.CDLL(str(library)).run, *addresses) for library in libraries]
    results = []
    for side in sides:
        arrays[-1].fill(0)
        assert side() == 0
        results.append(arrays[-1].copy())
    written = results[0] != 0
    samples = device.stopwatch(sides, Operands(), cold=True).sample(ROUNDS).values
    versions = []
    for library, side, rounds, result in zip(libraries, sides, samples, results, strict=True):
        agrees = bool(cupy.allclose(result * written, results[0], rtol=2e-3, atol=1e-3))
        trace = device.tracer(cold=True).trace(side, Operands())
        with tempfile.TemporaryDirectory() as alone:
            binaries = read_binaries(Path(shutil.copy(library, alone)).parent)
        runs = map(asdict, kernel_runs(trace, binaries, commit="", cell="", benchmark="", case=""))
        kernels = [{field: run[field] for field in FIELDS} for run in runs]
        seconds = statistics.median(map(statistics.median, rounds))
        versions.append({"seconds": seconds, "agrees": agrees, "kernels": kernels})
    return versions


def record(files: list[Path], folder: Path) -> dict:
    make_project(folder, files)
    project, request, recording = load_project(folder), Request(), {}
    with Machine(project, print, compiling=None) as machine, ThreadPoolExecutor() as pool:
        build = machine.build(cell := project.cells[0], source_of(project, open_repository(project), None))
        assert build.status == "ok", build.reason
        libraries = {file.stem: [build.products / f"lib{file.stem}-{n}.so" for n in VERSIONS] for file in files}
        with machine.gpu_for(cell) as (gpu, _), machine.worker(build, request, gpu) as worker:
            device = GpuDevice("auto")
            arrays = [cupy.random.default_rng(seed).random(ELEMENTS, cupy.float32) for seed in range(3)]
            for name, versions in libraries.items():
                recording[name] = timed(device, arrays, versions)
            opcodes = {name: pool.map(opcodes_of, versions) for name, versions in libraries.items()}
            cases = {
                f"edited.{name}_{n}": version
                for name, versions in recording.items()
                for n, version in enumerate(versions)
            }
            counters = count_cases(worker, machine.runtime(cell), list(cases), request.seed)
        print(counters.note)
        for case, version in cases.items():
            version["counted"] = list(map(asdict, counters.launches.get(case, ())))
        for name, versions in recording.items():
            for version, mix in zip(versions, opcodes[name], strict=True):
                launched = {run["kernel"] for run in version["kernels"]}
                version["opcodes"] = {kernel: mix[kernel] for kernel in mix.keys() & launched}
    for file in files:
        for number, label in re.findall(r"^// (\d) ([\w-]+):", file.read_text(), re.MULTILINE):
            recording[file.stem][int(number)] |= {"set": file.parent.name, "label": label}
    return recording


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recorded = record(list(map(Path, sys.argv[2:])) or sorted(EDITS.glob("*/*.cu")), Path(scratch))
    Path(sys.argv[1]).write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))
