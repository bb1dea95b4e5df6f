"""Triton kernels in cuda and rocm cells with no GPU, and with neither nvcc nor hipcc."""

import pytest

from support.builds import built
from support.projects import Scratch, only, where
from warpwatch.measure.explaining.listings import Listings
from warpwatch.measure.kernel_runs import kernel_runs
from warpwatch.runtime.local import LocalRuntime
from warpwatch.worker.protocol import Trace, TracedKernel

pytest.importorskip("triton", reason="needs Triton")
MATRIX = """
    [toolchains.cuda]
    backend = "cuda"
    archs = ["sm_86"]
    compiler = "no-such-nvcc"

    [toolchains.rocm]
    backend = "rocm"
    archs = ["gfx942"]
    compiler = "no-such-hipcc"
"""
PACKAGE = """
    import torch
    import triton
    import triton.language as tl

    ROWS, WARPS = {rows}, {warps}

    @triton.jit
    def shuffle(x, y, ROWS: tl.constexpr):
        rows, columns = tl.arange(0, ROWS), tl.arange(0, 16)
        block = tl.load(x + rows[:, None] * 16 + columns[None, :])
        tl.store(y + rows[:, None] * 16 + columns[None, :], tl.gather(block, 0 * block.to(tl.int32), 0))

    @triton.autotune([triton.Config({{}}, num_warps=warps) for warps in WARPS], key=[])
    @triton.jit
    def copy(x, y):
        tl.store(y + tl.arange(0, 16), tl.load(x + tl.arange(0, 16)))

    class Shuffle(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            assert x.is_cuda
            y = torch.empty_like(x)
            shuffle[(1,)](x, y, ROWS, num_warps=16)
            return y

        @staticmethod
        def backward(context, x):
            y = torch.empty_like(x)
            copy[(1,)](x, y)
            return y
"""
SUITE = """
    import torch
    import warpwatch
    import kernels

    class Shuffle(warpwatch.Op):
        cases = warpwatch.grid(dtype=["float32", "float16"])
        backward = True

        def inputs(self, case, device):
            return (torch.randn(64, 16, device=device, dtype=getattr(torch, case.dtype), requires_grad=True),)

        def call(self, x):
            return kernels.Shuffle.apply(x)

        def reference(self, x):
            raise AssertionError("nothing is computed here")
"""
FORWARD = "shuffle in b.Shuffle (dtype=float32)"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    project = Scratch(tmp_path_factory.mktemp("compiled"), SUITE, MATRIX, build_command=[])
    # 32 warps of 64 lanes are more threads than a workgroup can have.
    edits = {"first": (128, (32, 4)), "larger": (256, (32, 4)), "too large": (2048, (32, 64))}
    return project, {
        name: project.commit({"kernels.py": PACKAGE.format(rows=rows, warps=warps)})
        for name, (rows, warps) in edits.items()
    }


def test_each_case_s_kernels_are_read_for_each_architecture(history):
    project, commits = history
    rows = project.json("run", commits["first"])["results"]
    assert {row["mode"] for row in rows} == {"compiled"}
    for cell, warps in (("cuda/sm_86", (32, 4)), ("rocm/gfx942", (4,))):
        backward = [f"copy[num_warps={n}, num_stages=3] in b.Shuffle.backward" for n in warps]
        names = {f"{name} (dtype={t})" for name in ("shuffle in b.Shuffle", *backward) for t in ("float32", "float16")}
        assert {row["case"] for row in where(rows, cell=cell, kind="binary")} == names
        assert only(rows, cell=cell, case=FORWARD, metric="shared_memory")["value"] == 128 * 16 * 4
        assert only(rows, cell=cell, case=FORWARD, metric="registers")["value"] > 0
        assert only(rows, cell=cell, case=FORWARD, metric="spills")["value"] == 0
        assert only(rows, cell=cell, kind="build")["reason"].endswith("Triton compiled the kernels of 4 cases")


def test_a_new_block_size_continues_the_kernel_s_series(history):
    project, commits = history
    ends = (commits["first"], commits["larger"], "--cell", "rocm")
    verdict = only(project.json("compare", *ends)["verdicts"], case=FORWARD, metric="shared_memory")
    assert (verdict["verdict"], verdict["ratio"], verdict["code_changed"]) == ("worse", 2, True)
    found = project.json("bisect", *ends, "--metric", "shared_memory")
    assert (found["outcome"], found["commit"]) == ("found", commits["larger"])


def test_a_launch_finds_its_machine_code_among_the_kernels_of_its_name(history, monkeypatch):
    project, commits = history
    build = built(project, monkeypatch, commits["first"])
    launches = [TracedKernel(name="copy", grid=(1, 1, 1), block=(32 * warps, 1, 1)) for warps in (4, 32)]
    about = {
        "commit": build.commit,
        "cell": build.cell.name,
        "benchmark": "b.Shuffle.backward",
        "case": "dtype=float16",
    }
    runs = list(kernel_runs(Trace(kernels=launches), build.binaries, **about))
    assert [run.spills for run in runs] == [0, 0]
    for run in runs:
        listings, notes = Listings(build, LocalRuntime()).of([run])
        assert notes == [] and any("STG.E.U16" in line for line in listings["copy"])


def test_a_kernel_that_no_longer_fits_fails_with_the_numbers(history):
    project, commits = history
    outcome = project.json("compare", commits["larger"], commits["too large"], "--cell", "rocm", status=1)
    assert only(outcome["verdicts"], kind="build")["verdict"] == "worse"
    row = only(outcome["results"], status="build-failed")
    assert row["reason"].startswith("shuffle[ROWS=2048] no longer fits gfx942: with num_warps=16, num_stages=2")
    assert "it needs 131,072 bytes of LDS, and the limit is 65,536, in b.Shuffle(dtype=float32)" in row["reason"]
    assert "it needs 2,048 threads, and the limit is 1,024. No other configuration will do either" in row["detail"]
