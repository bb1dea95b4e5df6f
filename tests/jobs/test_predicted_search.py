"""A real PTX cell's predictions lead the search for a slow-down on the mock GPU."""

import json

import pytest

import warpwatch
from support import rocm
from support.projects import Scratch, only
from warpwatch.emulator.ptx.nvcc.real_toolkit import find_nvcc

MATRIX = rocm.MATRIX + '[toolchains.sim]\nbackend = "ptx"\narchs = ["sm_90"]\n'
BUILD = """
    if [ $WARPWATCH_BACKEND = ptx ]; then $GPUCXX $GPUFLAGS -shared k.cu -o "$WARPWATCH_BUILD/libk.so"
    else cc -shared -fPIC k.c -o "$WARPWATCH_BUILD/libk.so"; fi
"""
KERNEL = """
    #include "stride.h"
    __global__ void gather(const float* x, float* y) {
      int i = blockIdx.x * 256 + threadIdx.x;
      y[i] = x[i * STRIDE % (1 << 22)];
    }
    extern "C" int run(const float* x, float* y, cudaStream_t stream) {
      gather<<<16384, 256, 0, stream>>>(x, y);
      return cudaGetLastError();
    }
"""
# The mock runs no machine code, so there the library only says how long its kernel takes.
ON_THE_MOCK = '#include "stride.h"\nint took(int* microseconds) { *microseconds = 100 + STRIDE; return 0; }\n'
SUITE = """
    import os
    import numpy as np
    import warpwatch as ww

    class Gather(ww.Kernel):
        library, cases = "libk.so", [ww.Case()]

        def arrays(self, case, rng):
            self.count = 1 << 22 if os.environ["WARPWATCH_BACKEND"] == "ptx" else 1
            return {"x": np.ones(self.count, np.float32), "y": ww.Output(self.count, "float32")}

        def launch(self, lib, case, x, y):
            if os.environ["WARPWATCH_BACKEND"] == "ptx":
                return lib.run(x, y, lib.stream)
            import mock_hip
            lib.took(microseconds := np.zeros(1, np.int32))
            mock_hip.enqueue(lambda: mock_hip.host(y).fill(1), microseconds[0] / 1e6)

        def reference(self, case, x):
            return x

        def work(self, case):
            return ww.Work(bytes=8 << 22)
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The fourth commit scatters the loads."""
    if not find_nvcc():
        pytest.skip("needs nvcc")
    folder = tmp_path_factory.mktemp("predicted_search")
    project = Scratch(folder, SUITE, MATRIX, build_command=["sh build.sh"])
    project.env |= rocm.variables(folder)
    project.write({"build.sh": BUILD, "k.cu": KERNEL, "k.c": ON_THE_MOCK})
    commits = [project.commit({"stride.h": f"#define STRIDE {stride}\n"}) for stride in (1, 1, 1, 33, 33, 33)]
    return project, commits


def on_the_machine(project, *arguments, status=0):
    done = project.cli(*arguments, "--json", module="support.rocm")
    assert done.returncode == status, done.stdout[-3000:] + done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_night_counts_what_it_lacks_and_times_the_nominee_first(history):
    project, commits = history
    project.git("branch", "watched", commits[0])
    on_the_machine(project, "nightly", "--branch", "watched")
    project.git("branch", "-f", "watched", commits[-1])
    night, said = on_the_machine(project, "nightly", "--branch", "watched", "--cell", "rocm", status=1)
    alarm = only(night["alarms"])
    assert alarm["culprit"] == commits[3] and alarm["probability"] > 0.99
    assert alarm["finding"].endswith("; a prediction in sim/sm_90 chose to time it first")
    assert f"sim/sm_90: the predicted time steps at {commits[3][:10]}, so that is timed first" in said
    stored = warpwatch.load(project.root / "results").results
    assert set(stored.query("metric == 'time'")["commit"]) == {commits[n] for n in (0, 2, 3, 5)}
    counted = sorted(map(commits.index, stored.query("metric == 'predicted_time'")["commit"]))
    assert counted == [0, 2, 3, 5], "the first was stored, and is not counted again"
