"""Triton kernels in an emulated cell, with real PyTorch and Triton. One run serves every test."""

from pathlib import Path

import pytest

from support.launch_costs import COUNTED
from support.projects import Scratch, only, where

pytest.importorskip("triton", reason="needs Triton")
SUITES = Path(__file__).with_name("suites")
# The cell has no C++ compiler.
MATRIX = '[toolchains.emu]\nbackend = "emulator"\narchs = ["sm_90"]\ncompiler = "no-such-compiler"\n'


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Scratch(tmp_path_factory.mktemp("interpreted"), suite="", matrix=MATRIX)
    project.commit({f"benchmarks/{path.name}": path.read_text() for path in SUITES.glob("*.py")})
    return project.json("run", status=1)["results"]


def test_the_language_means_what_it_does_on_a_gpu(rows):
    found = {row["benchmark"]: row["reason"] or row["value"] for row in rows if row["benchmark"].startswith("language")}
    assert found == dict.fromkeys(found, 1)
    assert len(found) == (SUITES / "language.py").read_text().count("def track_")
    assert {row["mode"] for row in rows} == {"emulated"}


@pytest.mark.parametrize(
    ("how", "status", "words"),
    [
        ("right", "ok", ""),
        ("truncated", "wrong", ""),
        ("racing", "wrong", "reverse order"),
        (
            "overrunning",
            "crashed",
            "a store out of bounds, at byte 10,000 of y, which has 10,000 bytes; in kernel scale",
        ),
        ("overrunning", "crashed", "troubles.py:27: "),
        ("assembly", "skipped", "the interpreter cannot do inline assembly (troubles.py:18: scale)"),
        ("assembly and a typo", "crashed", "scale[BLOCK=1024] does not compile for sm_90"),
        ("assembly and a typo", "crashed", "maximun"),
        ("bessel", "skipped", "libdevice.j0"),
    ],
)
def test_a_broken_kernel_fails_and_only_what_cannot_be_interpreted_is_skipped(rows, how, status, words):
    row = only(rows, benchmark="troubles.Scale", case=f"how={how}", metric="error")
    assert (row["status"], words in row["reason"]) == (status, True), row["reason"]


def test_a_large_launch_is_skipped_unless_its_case_insists(rows):
    skipped, forced = where(rows, benchmark="troubles.Large", metric="error")
    assert skipped["reason"] == "too large to emulate: lopsided needs a smaller case, or Case(emulate=True)"
    assert (skipped["status"], forced["status"]) == ("skipped", "ok")


def test_a_deadlock_fails_at_once(rows):
    row = only(rows, benchmark="troubles.track_deadlock")
    assert row["status"] == "crashed"
    assert "a loop never ends" in row["reason"]


def test_only_what_asks_for_a_gpu_is_skipped_for_that(rows):
    for name in ("with_autocast", "refused_by_an_extension", "refusing_the_cpu", "with_a_stream"):
        row = only(rows, benchmark=f"troubles.track_{name}")
        assert (row["status"], row["reason"].partition(",")[0]) == ("skipped", "it asks for a GPU"), row["reason"]
    assert "(benchmarks.troubles, line " in only(rows, benchmark="troubles.track_with_autocast")["reason"]
    for name in ("refusing_a_shape", "runtime_error", "reworded_assertion"):
        assert only(rows, benchmark=f"troubles.track_{name}")["status"] == "crashed"
    assert only(rows, benchmark="troubles.track_with_tensors_for_cuda")["value"] == 4


@pytest.mark.parametrize(
    ("how", "costs"),
    [
        ("plain", (1024, 0, 0, 1)),
        ("scratch", (2048, 0, 0, 2)),
        ("scratch in turn", (2048, 0, 0, 3)),
        ("leak", (5024, 4000, 0, 1)),
        ("pool", (1024, 0, 0, 1)),
        ("keeps the last", (5024, 0, 0, 1)),
        ("device", (1024, 0, 1, 1)),
        ("stream", (1024, 0, 1, 1)),
        ("host tensor", (1024, 0, 0, 1)),
        # PyTorch's own kernels are not known here, so these have no count of launches.
        ("item", (1024, 0, 1)),
        ("copy", (1024, 0, 1)),
        ("mask", (1024 + 256, 0, 1)),
    ],
)
def test_an_op_has_its_memory_leak_waits_and_launches(rows, how, costs):
    found = {row["metric"]: row["value"] for row in where(rows, benchmark="costs.Double", case=f"how={how}")}
    assert {metric: found[metric] for metric in COUNTED if metric in found} == dict(zip(COUNTED, costs, strict=False))
