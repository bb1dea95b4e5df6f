"""Predictions, from a PTX cell's counts to what each command shows."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import warpwatch
from support.projects import BUILD_KERNEL, Scratch, only, where
from warpwatch.emulator.ptx.nvcc.real_toolkit import find_nvcc

MATRIX = '[toolchains.sim]\nbackend = "ptx"\narchs = ["sm_90"]\n'
KERNELS = """\
    #include "pitch.h"
    __device__ float table[32];
    __global__ void fill_table() { table[threadIdx.x] = 1; }
    __global__ void transpose(const float* x, float* y, int n, int fault) {
      __shared__ float tile[32][PITCH];
      if (fault == 1) __trap();
      int u = threadIdx.x, across = blockIdx.x * 32, down = blockIdx.y * 32;
      for (int v = threadIdx.y; v < 32; v += 8) tile[v][u] = x[(down + v) * n + across + u];
      __syncthreads();
      for (int v = threadIdx.y; v < 32; v += 8) y[(across + v) * n + down + u] = tile[u][v] + (fault == 2);
    }
    __global__ void follow(float* y) { y[threadIdx.x] = y[32 + int(y[threadIdx.x] * 1000)]; }
    __global__ void demand(const float* y) { if (PITCH == 32 && !y[2048 * 40 + 40]) __trap(); }
    extern "C" int run(const float* x, float* y, int n, int fault, cudaStream_t stream) {
      static bool is_set_up;
      if (int count; n == 2048 && (cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0), count != 132))
        return cudaErrorInvalidDevice;
      if (!is_set_up) fill_table<<<1, 32, 0, stream>>>();
      is_set_up = true;
      transpose<<<dim3(n / 32, n / 32), dim3(32, 8), 0, stream>>>(x, y, n, fault);
      if (fault == 3) follow<<<1, 32, 0, stream>>>(y);
      if (fault == 4) demand<<<1, 1, 0, stream>>>(y);
      return cudaGetLastError();
    }
"""
SUITE = """
    import ctypes, os
    import numpy as np
    from warpwatch import Case, Kernel, Op, Output, Work

    class Transpose(Kernel):
        library = "libk.so"
        cases = [Case(n=2048, fault=1), Case(n=2048, fault=0), Case(n=32, fault=0, timed=False)]

        def arrays(self, case, rng):
            with open(os.environ["DRAWN"], "a") as drawn:
                print(case, file=drawn)
            return {"x": rng.random((case.n, case.n), "float32"), "y": Output((case.n, case.n), "float32")}

        def launch(self, lib, case, x, y):
            lib.run(x, y, case.n, case.fault, lib.stream)

        def reference(self, case, x):
            return x.T

        def work(self, case):
            return Work(bytes=8 * case.n**2)

    class Wrong(Transpose):
        cases = [Case(n=32, fault=2), Case(n=2048, fault=2)]

    class Steered(Transpose):
        cases = [Case(n=2048, fault=3)]

    class Demanding(Transpose):
        cases = [Case(n=2048, fault=4)]

    class Operation(Op):
        cases = [Case(n=64)]

        def inputs(self, case, device):
            return (np.random.rand(case.n, case.n).astype("float32"),)

        def call(self, x):
            y, run = np.empty_like(x), ctypes.CDLL(os.environ["WARPWATCH_BUILD"] + "/libk.so").run
            run(ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(y.ctypes.data), len(x), 0, None)
            return y

        def reference(self, x):
            return x.T
"""
LARGE = {"benchmark": "b.Transpose", "case": "n=2048, fault=0"}
ONLY_LARGE = ("--bench", r"Transpose\(n=2048, fault=0")
SOUND = ("--bench", r"Transpose\(.*fault=0")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The tag `slow` takes the padding from the tile, and the commit after it changes no code."""
    if not find_nvcc():
        pytest.skip("needs nvcc")
    folder = tmp_path_factory.mktemp("predictions")
    scratch = Scratch(folder, SUITE, MATRIX, build_command=[BUILD_KERNEL])
    scratch.env["DRAWN"] = str(folder / "drawn.txt")
    scratch.git("tag", "fast", scratch.commit({"k.cu": KERNELS, "pitch.h": "#define PITCH 33\n"}))
    scratch.git("tag", "slow", scratch.commit({"pitch.h": "#define PITCH 32\n"}))
    scratch.commit({"pitch.h": "#define PITCH 32  // a warp\n"})
    return scratch


@pytest.fixture
def settings(project):
    path = project.root / "asv.conf.json"
    before = json.loads(text := path.read_text())
    yield lambda **more: path.write_text(json.dumps(before | {"warpwatch": before["warpwatch"] | more}))
    path.write_text(text)


def large_draws(project):
    return Path(project.env["DRAWN"]).read_text().count(LARGE["case"])


def test_run_counts_what_is_too_large_to_check_and_says_why_a_case_has_no_prediction(project):
    found = project.json("run", "fast", status=1)
    assert {row["benchmark"] for row in where(found["results"], status="wrong")} == {"b.Wrong"}
    crashed = only(found["results"], status="crashed")
    assert crashed["case"] == "n=2048, fault=1" and "k.cu:6" in crashed["reason"]
    assert only(found["results"], **LARGE)["status"] == "skipped"
    assert (found["coverage"]["checked"], found["coverage"]["skipped"]) == (2, 4)
    counts = {row["metric"]: row["value"] for row in where(found["predicted_results"], **LARGE)}
    assert counts["predicted_global_sectors"] == 2 * 2048**2 * 4 / 32 and counts["predicted_bank_conflicts"] == 0
    times = {(r["benchmark"], r["case"]): r for r in where(found["predicted_results"], metric="predicted_time")}
    assert {case: row["status"] for case, row in times.items()} == {
        ("b.Transpose", "n=2048, fault=1"): "skipped",
        ("b.Transpose", "n=2048, fault=0"): "ok",
        ("b.Wrong", "n=2048, fault=2"): "skipped",
        ("b.Steered", "n=2048, fault=3"): "ok",
        ("b.Demanding", "n=2048, fault=4"): "ok",
        ("b.Operation", "n=64"): "ok",
    }
    assert "k.cu:6" in times["b.Transpose", "n=2048, fault=1"]["reason"]
    assert "another case of its benchmark is wrong" in times["b.Wrong", "n=2048, fault=2"]["reason"]
    kernels = warpwatch.load(project.root / "results", **LARGE).kernels
    assert [name.partition("(")[0] for name in kernels["kernel"]] == ["transpose"]  # and not the first call's set-up
    assert kernels["seconds"].isna().all() and (kernels[["registers", "occupancy"]] > 0).all(axis=None)


def test_explain_answers_for_a_case_that_it_cannot_check(project):
    found = only(project.json("explain", "fast", "slow", *ONLY_LARGE)["explanations"])
    assert (found["basis"], found["cause"], found["unchecked"]) == ("predicted", "bank-conflicts", True)
    assert found["ratio"] > 1.2 and found["sentence"].startswith("Predicted ")
    assert (found["evidence"][0]["base"], found["evidence"][0]["head"]) == (1, 32)
    assert only(found["counters"], name="bank_conflicts")["head"] == 31 * 2048**2 / 32
    assert "+#define PITCH 32" in found["source_diff"]
    assert found["code_diff"] or any("nvdisasm" in note for note in found["notes"])


def test_an_unchanged_library_is_not_counted_again_and_has_no_cause(project):
    project.cli("run", "slow", *ONLY_LARGE)
    draws = large_draws(project)
    found = only(project.json("explain", "slow", "main", *ONLY_LARGE)["explanations"])
    assert (found["ratio"], found["cause"], large_draws(project)) == (1, None, draws)


def test_compare_shows_it_apart_in_every_format_and_passes(project, tmp_path):
    files = [f"--{name}={tmp_path / name}" for name in ("markdown", "junit", "html")]
    done = project.cli("compare", "fast", "slow", *SOUND, *files)
    assert done.returncode == 0, done.stdout + done.stderr
    junit = ElementTree.parse(tmp_path / "junit").getroot()
    assert (junit.get("failures"), junit.get("skipped")) == ("0", "1")
    for text in (done.stdout, *((tmp_path / name).read_text() for name in ("markdown", "junit", "html"))):
        section = text.rpartition("Predicted, not measured")[2]
        assert "bank conflicts in " in section and "a shared load 1 → 32" in section and "not checked" in section
        assert "1 of 1 compared, 1 skipped" in text or text.startswith("<?xml")


def test_it_is_a_verdict_only_if_the_project_asks_and_it_is_in_no_doubt(project, settings):
    found = project.json("compare", "fast", "slow", *ONLY_LARGE, status=3)
    assert found["verdicts"] == [] and only(found["predictions"])["ratio"] > 1.2
    settings(prediction_threshold=20)
    found = project.json("compare", "fast", "slow", "--bench", f"Steered|{ONLY_LARGE[1]}", status=1)
    verdict, doubted = only(found["verdicts"]), only(found["predictions"], benchmark="b.Steered")
    assert only([verdict], **LARGE, metric="predicted_time", verdict="worse", gates=True)["threshold"] == 0.2
    assert doubted["ratio"] > 1.2 and "follow" in doubted["doubt"] and "in doubt" in doubted["sentence"]
    # It faults on what the sample left unwritten, which is no failure. But the threshold no longer guards it.
    found = project.json("compare", "fast", "slow", "--bench", "Demanding|n=32, fault=0", status=3)
    assert "has lost the prediction that guards it" in found["unmeasured"]["sim/sm_90"]
    settings(prediction_threshold=0.25)
    assert "prediction_threshold" in project.cli("compare", "fast", "slow").stderr
    settings(predict=False, prediction_threshold=20)
    found = project.json("compare", "fast", "slow", *ONLY_LARGE, status=3)
    assert found["predictions"] == found["predicted_results"] == []


@pytest.mark.parametrize("metric", ["", "predicted_bank_conflicts"])
def test_bisect_follows_it(project, metric):
    found = project.json("bisect", "fast", "main", *ONLY_LARGE, "--metric", metric)
    assert (found["commit"], found["metric"]) == (project.git("rev-parse", "slow"), metric or "predicted_time")


def test_a_night_has_an_alarm_for_as_long_as_the_project_asks(project, settings, tmp_path):
    def night(branch, status):
        done = project.cli("nightly", "--branch", branch, *SOUND, "--store", tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    settings(prediction_threshold=20)
    night("fast", 0)
    told = night("slow", 1)
    assert "1 predicted slow-down" in told and "bank conflicts in `transpose`" in told
    assert f"Commit {project.git('rev-parse', '--short=10', 'slow')}" in told
    settings()
    assert "1 retired" in night("slow", 0)
    history = project.cli("regressions", "--store", tmp_path)
    assert history.returncode == 0 and "predicted, and not measured" in history.stdout
    assert "predicted_bank_conflicts" not in history.stdout
