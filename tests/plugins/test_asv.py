"""Stock asv, through our environment plugin."""

import json
import math

import pytest

from support.projects import BUILD_KERNEL, Scratch

SUITE = """
    import warpwatch

    class Double(warpwatch.Kernel):
        library = "libk.so"
        cases = [warpwatch.Case(n=32)]

        def arrays(self, case, rng):
            return {"x": rng.random(case.n, "float32"), "y": warpwatch.Output(case.n, "float32")}

        def launch(self, lib, case, x, y):
            lib.twice(x, y, case.n)

        def reference(self, case, x):
            return 2 * x
"""
SOURCE = """
    #ifdef __CUDACC__
    __global__ void k(float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
    extern "C" int twice(float* x, float* y, int n) { k<<<1, n>>>(x, y); return 0; }
    #else
    extern "C" int twice(float* x, float* y, int n) { while (n--) y[n] = 2 * x[n]; return 0; }
    #endif
"""
MATRIX = """
    [toolchains.emu]
    backend = "emulator"
    archs = ["sm_80"]
    [toolchains.host]
    backend = "host"
    flags = ["-xc++"]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asv")
    plugin = {"plugins": [".warpwatch.plugins.asv"], "environment_type": "warpwatch"}
    scratch = Scratch(folder, SUITE, MATRIX, build_command=[BUILD_KERNEL], **plugin)
    scratch.env["HOME"] = str(folder)
    scratch.commit({"k.cu": SOURCE})
    scratch.commit({"k.cu": SOURCE.replace("2 *", "3 *")})
    scratch.commit({"k.cu": "this does not compile"})
    assert scratch.cli("machine", "--yes", module="asv").returncode == 0
    return scratch


def test_asv_run_records_times_with_their_samples_in_each_cell(project):
    done = project.cli("run", "main~2^!", "--record-samples", module="asv")
    assert done.returncode == 0, done.stdout + done.stderr
    results = {}
    for path in project.root.glob("results/*/*-warpwatch-*.json"):
        file = json.loads(path.read_text())
        for name, columns in file["results"].items():
            results[file["params"]["cell"], name] = dict(zip(file["result_columns"], columns, strict=False))
    assert len(results["host", "b.Double.track_time"]["samples"][0]) >= 10
    assert results["emu/sm_80", "b.Double.track_error"]["result"] == [0]
    assert math.isnan(results["emu/sm_80", "b.Double.track_time"]["result"][0])


def test_asv_runs_an_op_forward_and_backward(tmp_path):
    suite = """
        import torch
        import warpwatch

        class Square(warpwatch.Op):
            cases, backward = warpwatch.grid(n=500), True
            inputs = lambda self, case, device: (torch.randn(case.n, device=device, requires_grad=True),)
            call = lambda self, x: x * x.detach()
            reference = lambda self, x: x * x
    """
    plugin = {"plugins": [".warpwatch.plugins.asv"], "environment_type": "warpwatch"}
    project = Scratch(tmp_path, suite, **plugin)
    project.env["HOME"] = str(tmp_path)
    project.commit()
    assert project.cli("machine", "--yes", module="asv").returncode == 0
    done = project.cli("run", "main^!", "-e", "-b", "track_time|backward_error", module="asv")
    (path,) = project.root.glob("results/*/*-warpwatch-*.json")
    results = {name: columns[0] for name, columns in json.loads(path.read_text())["results"].items()}
    assert results.pop("b.Square.track_time")[0] > 0
    assert results == {"b.Square.track_backward_error": None}
    assert "x.grad[" in done.stdout


def test_asv_continuous_fails_a_wrong_result(project):
    done = project.cli("continuous", "main~2", "main~1", "-E", "warpwatch:emu/*", "-b", "error", "-e", module="asv")
    assert done.returncode != 0
    assert "32 of 32 elements are wrong" in done.stdout


def test_a_failed_build_shows_the_compiler_s_error(project):
    done = project.cli("run", "main^!", "-E", "warpwatch:host", module="asv")
    assert done.returncode != 0
    assert ("k.cu:1" in done.stdout, "Traceback" in done.stderr) == (True, False)
