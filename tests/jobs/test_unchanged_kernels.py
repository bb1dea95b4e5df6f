"""Which cases of an edited CUDA library are run and timed. The builds are nvcc's, and the traces are written here."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from support.projects import BUILD_KERNEL, Scratch
from warpwatch.measure.machine import Machine
from warpwatch.measure.pairing.unchanged import Unchanged
from warpwatch.measure.passes import Pass
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.config import load_project
from warpwatch.worker.protocol import CaseInfo, Trace, TracedKernel

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

SOURCE = """
extern "C" __global__ void edited(float* y) {{ *y = {}; }}
extern "C" __global__ void kept(float* y) {{ *y = 1; }}
extern "C" void run(float* y, int which) {{ if (which) edited<<<1, 1>>>(y); else kept<<<{}, 1>>>(y); }}
"""
KEPT, EDITED = (CaseInfo(benchmark=name, library="libk.so", checked=True) for name in ("kept", "edited"))


def trace_of(info, seconds=50e-6, **fields):
    kernel = TracedKernel(name=info.benchmark, grid=(1, 1, 1), seconds=seconds)
    return replace(Trace(kernels=[kernel], requests="the same", earlier=[]), **fields)


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder, matrix = tmp_path_factory.mktemp("kernels"), '[toolchains.cuda]\nbackend = "cuda"\narchs = ["sm_80"]\n'
    scratch = Scratch(folder, "", matrix, build_command=[BUILD_KERNEL])
    versions = {"base": (2, 1), "kernel": (3, 1), "kernel and host": (3, 2)}
    commits = {name: scratch.commit({"k.cu": SOURCE.format(*numbers)}) for name, numbers in versions.items()}
    project = load_project(scratch.root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPWATCH_CACHE", str(folder / "cache"))
        with Machine(project) as machine:
            sources = {name: source_of(project, open_repository(project), commit) for name, commit in commits.items()}
            yield {name: machine.build(project.cells[0], source) for name, source in sources.items()}


def rules(builds, head, *, setting_up=(), head_trace=None, **asked):
    request = Request(seed=1, **{"skip_unchanged": True} | asked)
    base_rows, head_rows = (Rows(builds[name], "device", request) for name in ("base", head))
    base_rows.traces = {KEPT.name: trace_of(KEPT), EDITED.name: trace_of(EDITED, earlier=setting_up)}
    head_rows.traces = base_rows.traces | ({KEPT.name: head_trace} if head_trace else {})
    known = {name: Pass(1, {"error": 0.0}, trace) for name, trace in base_rows.traces.items()}
    return Unchanged(base_rows, head_rows, SimpleNamespace(known=known, references=None), request, [KEPT, EDITED])


def test_an_edit_to_one_kernel_reaches_only_the_case_that_launches_it_which_goes_first(builds):
    unchanged = rules(builds, "kernel")
    assert unchanged.holding_for_both(KEPT) and not unchanged.holding_for_both(EDITED)
    assert not unchanged.launches_the_same(EDITED)
    assert unchanged.in_order([KEPT, EDITED]) == [EDITED, KEPT]


def test_a_kernel_that_sets_something_up_reaches_every_case_of_its_library(builds):
    assert not rules(builds, "kernel", setting_up=["edited"]).holding_for_both(KEPT)


def test_with_other_host_code_a_case_is_run_and_its_trace_decides(builds):
    unchanged = rules(builds, "kernel and host")
    assert not unchanged.holding_for_both(KEPT)
    assert unchanged.launches_the_same(KEPT)


@pytest.mark.parametrize(
    "difference", [{"requests": "other arguments"}, {"requests": ""}, {"seconds": 60e-6}, {"earlier": ["edited"]}]
)
def test_a_launch_that_may_differ_is_timed(builds, difference):
    assert not rules(builds, "kernel and host", head_trace=trace_of(KEPT, **difference)).launches_the_same(KEPT)


def test_time_all_skips_nothing(builds):
    unchanged = rules(builds, "kernel", skip_unchanged=False)
    assert not unchanged.holding_for_both(KEPT) and not unchanged.launches_the_same(KEPT)
