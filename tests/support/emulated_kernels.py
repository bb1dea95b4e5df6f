"""One library of kernels/, built for an emulated architecture, and its benchmarks' modules."""

import ctypes
import importlib
import os
import subprocess
import sys
from pathlib import Path

from warpwatch import Library, Skip
from warpwatch.worker.cases import Context
from warpwatch.worker.cases.kernel import KernelCase
from warpwatch.worker.protocol import Settings

ROOT = Path(__file__).parents[2]


def benchmark_module(name):
    """Under the name kernels.benchmarks, which no other test's suite has."""
    sys.path.insert(0, str(ROOT))
    try:
        return importlib.import_module(f"kernels.benchmarks.{name}")
    finally:
        sys.path.pop(0)


def build_libraries(folder, arch, *libraries):
    toolchain = {
        "GPUCXX": f"{sys.executable} -m warpwatch.emulator",
        "GPUFLAGS": f"--arch={arch} -O2 -fPIC",
        "WARPWATCH_BACKEND": "emulator",
    }
    subprocess.run(
        ["make", "-C", ROOT / "kernels", f"OUT={folder}", *libraries], env=os.environ | toolchain, check=True
    )


class EmulatedBuild:
    def __init__(self, folder, library, arch):
        build_libraries(folder, arch, library)
        self._folder = folder
        self._settings = Settings(cell=f"emu/{arch}", backend="emulator", arch=arch, mode="emulated")
        handle = ctypes.CDLL(str(folder / library))
        self.lib = Library(handle, stream=0, backend="emulator", arch=arch, error_function="kernels_last_error")

    def shares(self, benchmark):
        """Of the tolerance, for each case that is small enough. A wrong result raises."""
        shares = []
        for case in benchmark.cases:
            try:
                checked = KernelCase(benchmark(), case, Context(self._settings), seed=0)
            except Skip:
                continue
            checked.add_build(self._folder)
            shares.append(checked.check()["error"])
        return shares
