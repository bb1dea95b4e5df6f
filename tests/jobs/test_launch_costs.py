"""What a launch costs, with no GPU, through every command. One commit gives each case a burden of its own."""

import csv
import io
import json

import pytest

from support.launch_costs import COUNTED
from support.projects import BUILD_KERNEL, Scratch, only, where
from warpwatch.records import Baseline, Night, Result
from warpwatch.store.tables import Store

MIB = 1 << 20
KERNEL = """
    #include <cuda_runtime.h>
    __global__ void one(int* y) { *y = 1; }

    extern "C" int run(int burden, int* y, cudaStream_t stream) {
        static int pooled;
        void* memory;
        one<<<1, 1, 0, stream>>>(y);
        switch (burden * IS_BURDENED) {
            case 1: cudaMallocAsync(&memory, 4 << 20, stream); return cudaFreeAsync(memory, stream);
            case 2: return cudaMalloc(&memory, 1 << 20);
            case 3: return cudaDeviceSynchronize();
            case 4: return cudaStreamSynchronize(stream);
            case 5: return pooled++ < 8 ? cudaMalloc(&memory, 1 << 20) : 0;
            case 6: one<<<1, 1, 0, stream>>>(y);
        }
        return burden == 7 ? cudaDeviceSynchronize() : 0;
    }
"""
SUITE = """
    import numpy as np
    import warpwatch as ww

    BURDENS = ["scratch", "leak", "device", "stream", "pool", "twice", "always"]

    class One(ww.Kernel):
        library, cases = "libk.so", ww.grid(how=BURDENS)

        def arrays(self, case, rng):
            return {"y": ww.Output(1, "int32")}

        def launch(self, lib, case, y):
            lib.run(1 + BURDENS.index(case.how), y, lib.stream)

        def reference(self, case):
            return np.ones(1)
"""
MATRIX = '[toolchains.emu]\nbackend = "emulator"\narchs = ["sm_80"]\n'
WORSE = {
    ("how=scratch", "gpu_memory"): 4 * MIB,
    ("how=leak", "gpu_memory"): MIB,
    ("how=leak", "leaked_memory"): MIB,
    ("how=device", "syncs"): 1,
    ("how=stream", "syncs"): 1,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its store has a night at `good` and one at the head. `older` began as an earlier release would have left it."""
    folder = tmp_path_factory.mktemp("costs")
    project = Scratch(folder, SUITE, MATRIX, {"sources": ["k.cu"]}, build_command=[BUILD_KERNEL])
    project.good = project.commit({"k.cu": KERNEL.replace("IS_BURDENED", "0")})
    project.json("nightly")
    project.commit({"notes": "before"})
    stored, project.older = Store(project.root / "results"), Store(folder / "older")
    project.older.append([*stored.rows(Night), *stored.rows(Baseline)])
    project.older.append(row for row in stored.rows(Result) if row.metric not in COUNTED)
    project.upgraded = project.json("nightly", "--store", project.older.path)
    project.culprit = project.commit({"k.cu": KERNEL.replace("IS_BURDENED", "1")})
    project.commit({"notes": "after"})
    project.night = project.json("nightly", status=1)
    return project


def test_compare_fails_on_scratch_memory_a_leak_and_a_wait(project, tmp_path):
    verdicts = project.json("compare", project.good, "HEAD", "--store", tmp_path, status=1)["verdicts"]
    failing = [row for row in verdicts if row["verdict"] == "worse" and row["gates"]]
    assert {(row["case"], row["metric"]): row["head_value"] for row in failing} == WORSE
    assert {row["base_value"] for row in failing} == {0}


def test_compare_passes_a_pool_that_fills_once_and_one_more_kernel(project, tmp_path):
    verdicts = project.json("compare", project.good, "HEAD", "--store", tmp_path, "--bench", "pool|twice")["verdicts"]
    assert only(verdicts, case="how=pool", metric="leaked_memory")["head_value"] == 0
    assert only(verdicts, case="how=twice", metric="launches")["head_value"] == 2


def test_a_leak_leads_the_report_before_the_memory_that_it_takes(project, tmp_path):
    arguments = (project.good, "HEAD", "--store", tmp_path / "store", "--bench", "leak")
    project.cli("compare", *arguments, "--markdown", tmp_path / "report.md")
    assert "### b.One: leaked\\_memory 0 bytes → 1 MiB" in (tmp_path / "report.md").read_text()
    assert "other costs: leaked memory 0 bytes → 1 MiB, gpu memory" in project.cli("explain", *arguments).stdout


def test_bisect_follows_a_cost_up_from_zero(project, tmp_path):
    arguments = ("--bench", "leak", "--metric", "leaked_memory", "--store", tmp_path)
    found = project.json("bisect", project.good, "HEAD", *arguments)
    assert (found["outcome"], found["commit"]) == ("found", project.culprit)
    assert "0 to 1048576" in found["reason"]


def test_a_night_blames_the_commit_and_the_history_shows_it(project):
    alarms, changes = project.night["alarms"], project.json("regressions", status=1)["changes"]
    assert {(row["case"], row["metric"]): row["head_value"] for row in alarms} == WORSE
    assert {(row["case"], row["metric"]): row["after"] for row in changes if row["gates"]} == WORSE
    assert {row["culprit"] for row in alarms} == {row["commit"] for row in changes} == {project.culprit}


def test_the_export_and_the_asv_site_have_the_series(project, tmp_path):
    rows = list(csv.DictReader(io.StringIO(project.cli("export").stdout)))
    leaks = {row["commit"]: float(row["value"]) for row in where(rows, case="how=leak", metric="leaked_memory")}
    assert (leaks[project.good], leaks[project.culprit]) == (0, MIB)
    assert project.cli("publish", "-o", tmp_path / "site").returncode == 0
    assert {f"b.One.{metric}" for metric in COUNTED} <= {path.stem for path in tmp_path.glob("site/graphs/summary/*")}
    steps = json.loads((tmp_path / "site/regressions.json").read_text())["regressions"]
    assert {f"b.One.{metric}({case.removeprefix('how=')!r})" for case, metric in WORSE} <= {step[0] for step in steps}


def test_costs_that_an_older_store_lacks_raise_no_alarm(project):
    """One case has always waited, so a missing value that was taken for zero would show."""
    assert project.upgraded["alarms"] == [] and "7 of 7 compared" in project.upgraded["headline"]
    assert [row.value for row in project.older.rows(Result, case="how=always", metric="syncs")][-1] == 1
    assert project.json("regressions", "--all", "--store", project.older.path)["changes"] == []
