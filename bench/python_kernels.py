"""Follows the guides that need a GPU.

    python bench/python_kernels.py [--seconds 600] [STEP...]

Needs an NVIDIA GPU, CuPy, PyTorch, Triton, pytest-benchmark, nvcc and CMake. Goes on past a failure, and exits with 1.
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import warpwatch
from support.guides import Reader
from warpwatch.runtime.gpus import find_gpus

STARTED = time.monotonic()


def say(text):
    print(f"[{time.monotonic() - STARTED:5.1f} s] {text}", flush=True)


class TimedReader(Reader):
    """Interrupts a command at the deadline, so that it stores what it has."""

    deadline = 0.0

    def execute(self, command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
        with subprocess.Popen(f"exec {command}", shell=True, cwd=self.folder, env=self.env, **pipes) as process:
            for ending, wait in ((signal.SIGTERM, max(self.deadline - time.monotonic(), 0.1)), (signal.SIGKILL, 3)):
                with suppress(subprocess.TimeoutExpired):
                    said = process.communicate(timeout=wait)[0]
                    return process.returncode, said
                os.killpg(process.pid, ending)
            return -signal.SIGKILL, "it did not end by the deadline"


def new_reader(folder):
    """Warpwatch may be only on PYTHONPATH, with no command and no pytest entry point."""
    home = str(Path(warpwatch.__file__).parents[1])
    inherited = [str(Path(entry).resolve()) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    plugin = {} if entry_points(group="pytest11", name="warpwatch") else {"PYTEST_PLUGINS": "warpwatch.plugins.pytest"}
    return TimedReader(folder, folder.parent / "bin", PYTHONPATH=os.pathsep.join([home, *inherited]), **plugin)


def python_project(reader):
    reader.follow("guides/python-kernels.md", "The project")
    reader.write("matrix.toml", f'[toolchains.cuda]\nbackend = "cuda"\narchs = ["{find_gpus()[0].arch}"]\n')
    return reader


def device_times(reader):
    rows = warpwatch.load(reader.folder / "results").results.query("mode == 'device'")
    times = rows.query("metric == 'time' and status == 'ok'")
    assert len(times), f"nothing was timed on the device:\n{rows[['benchmark', 'status', 'reason']].to_string()}"
    assert times["value"].max() < 1e-3, "a time of a millisecond or more must hold compilation"
    errors = rows.query("metric == 'error'")["value"]
    said = (
        f"{row.benchmark}({row.case}) {row.value * 1e6:.2f} us by {row.timer} {row.reason}"
        for row in times.itertuples()
    )
    return f"{'; '.join(said)}; {len(errors)} checks, at most {errors.max():.0%} of the tolerance"


def guide(heading):
    return lambda reader: device_times(python_project(reader).follow("guides/python-kernels.md", heading))


def cmake(reader):
    return device_times(
        reader.follow("guides/getting-started.md", "A first project", leave_out=["warpwatch run"]).follow(
            "guides/cmake.md"
        )
    )


def pytest_benchmark(reader):
    reader.follow("guides/pytest.md", "Device times, markers and tolerances")
    [timed] = json.loads((reader.folder / "times.json").read_text())["benchmarks"]
    reader.follow("guides/getting-started.md", "A first project", leave_out=["warpwatch run"])
    kernels = reader.run("pytest -q benchmarks --warpwatch-cell cuda").splitlines()[-1]
    assert "2 passed" in kernels, kernels
    return f"median {timed['stats']['median'] * 1e6:.2f} us, {timed['extra_info']}; Kernels on the device: {kernels}"


STEPS = {
    "cupy": guide("CuPy"),
    "triton": guide("Triton"),
    "torch": guide("PyTorch"),
    "cmake": cmake,
    "pytest": pytest_benchmark,
}


def passes(name, folder, **env):
    say(f"{name}: starting")
    try:
        reader = new_reader(folder / name)
        reader.env |= env
        say(f"{name}: ok: {STEPS[name](reader)}")
    except Exception as error:
        say(f"{name}: FAILED: {type(error).__name__}: {str(error)[-1800:]}")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(STEPS))
    parser.add_argument("--seconds", type=float, default=600)
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - STEPS.keys():
        parser.error(f"no step {unknown.pop()}")
    if not (gpus := find_gpus()):
        sys.exit("This needs a GPU.")
    say(f"{gpus[0].model}, driver {gpus[0].driver}")
    chosen = arguments.steps or list(STEPS)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(STEPS)) as pool:
        folder = Path(scratch)
        (folder / "bin").mkdir()
        for name in ("warpwatch", "pytest"):
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {name} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        # The guides show that each path works, so they share the GPU, each with a lock of its own, and their times are
        # rough.
        TimedReader.deadline = STARTED + arguments.seconds
        outcomes = list(pool.map(lambda name: passes(name, folder, WARPWATCH_LOCKS=str(folder / name)), chosen))
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
