"""A PTX cell, from a project's build to the rows of its cases."""

import shutil

import pytest

from support.projects import Scratch, only, where
from warpwatch import AllowRace
from warpwatch.emulator.ptx.nvcc.real_toolkit import find_nvcc

needs_nvcc = pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
MATRIX = '[toolchains.sim]\nbackend = "ptx"\narchs = ["sm_80"]\n'
KERNELS = """\
    #include <cuda.h>
    __global__ void reverse(int* y, int fault) {
      __shared__ int tile[64];
      if (fault != 2 || threadIdx.x) tile[threadIdx.x] = threadIdx.x;
      if (fault != 1) __syncthreads();
      y[threadIdx.x] = tile[63 - threadIdx.x] + (fault == 7 ? y[threadIdx.x] : 0);
      __syncthreads();
      if (fault == 3) tile[0] = threadIdx.x;
      if (fault == 5) tile[threadIdx.x + 1000] = 0;
      if (fault == 6) y[threadIdx.x + 64] = 0;
      if (fault == 8 && y[threadIdx.x + 64] == 12345) __trap();
    }
    __global__ void peek(int* y) { if (y[threadIdx.x] == 12345) __trap(); }
    extern "C" int run(int* y, int fault) {
      if (fault == 9) peek<<<1, 65>>>(y);
      if (CUdeviceptr memory; fault == 4) cuMemAlloc(&memory, 4);
      reverse<<<1, 64>>>(y, fault);
      return cudaGetLastError();
    }
"""
PROGRAM = """\
    #include <cstdio>
    #include <cstdlib>
    #include <cuda_runtime.h>
    extern "C" int run(int*, int);
    int main(int, char** words) {
      int* y;
      return cudaMalloc(&y, 256) || run(y, atoi(words[1])) || printf("reverse 2 ms\\n") < 0;
    }
"""
CMAKE = """\
    cmake_minimum_required(VERSION 3.20)
    project(reverse CXX CUDA)
    find_package(CUDAToolkit REQUIRED)
    add_library(k SHARED src/k.cu)
    target_link_libraries(k PRIVATE CUDA::cuda_driver)
    add_executable(timed timed.cpp)
    target_link_libraries(timed k CUDA::cudart_static)
    set_target_properties(timed PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS k timed DESTINATION .)
"""
CALL = """
    import ctypes, os
    import numpy as np

    def call(fault):
        y = np.zeros(64, "int32")
        ctypes.CDLL(os.environ["WARPWATCH_BUILD"] + "/libk.so").run(ctypes.c_void_p(y.ctypes.data), fault)
        return y
"""
SUITE = """
    import warpwatch

    FAULTS = "none race unwritten meant driver overrun stray added beyond peeked".split()

    class Reverse(warpwatch.Kernel):
        library, cases = "libk.so", [warpwatch.Case(fault=fault) for fault in [*FAULTS[1:], "none"]]

        def arrays(self, case, rng):
            return {"y": warpwatch.Output(64, "int32")}

        def launch(self, lib, case, y):
            lib.run(y, FAULTS.index(case.fault))

        def reference(self, case):
            return np.arange(64)[::-1]

    class Allowed(Reverse):
        cases = [warpwatch.Case(fault=fault) for fault in ("meant", "race")]
        waivers = [warpwatch.AllowRace(cell="sim/*", at="k.cu:8", reason="nobody reads it")]

    class Operation(warpwatch.Op):
        cases = [warpwatch.Case(fault=3)]

        def inputs(self, case, device):
            return (np.arange(64, dtype="int32"),)

        def call(self, x):
            return call(3)

        def reference(self, x):
            return x[::-1]

    def track_first(fault):
        return int(call(fault)[0])

    track_first.params, track_first.param_names = [3, 4, 0], ["fault"]
"""
TESTS = """
    def test_racy():
        assert call(3)[0] == 63

    def test_sound():
        assert call(0)[0] == 63
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    if not find_nvcc() or not shutil.which("cmake"):
        pytest.skip("needs nvcc and cmake")
    pattern = r"(?P<name>\w+) (?P<value>\d+) (?P<unit>ms)"
    programs = {name: {"command": f"timed {fault}", "pattern": pattern} for name, fault in (("good", 0), ("racy", 3))}
    commands = ["cmake -S . -B b --install-prefix {build_cache_dir}", "cmake --build b --target install"]
    settings = {"programs": programs, "tests": ["tests"]}
    scratch = Scratch(tmp_path_factory.mktemp("cell"), CALL + SUITE, MATRIX, settings, build_command=commands)
    scratch.commit(
        {"src/k.cu": KERNELS, "timed.cpp": PROGRAM, "CMakeLists.txt": CMAKE, "tests/test_k.py": CALL + TESTS}
    )
    return scratch


@pytest.fixture(scope="module")
def rows(project):
    return project.json("run", "--quick", status=1)["results"]


def reverse(rows, fault, benchmark="b.Reverse"):
    return only(rows, benchmark=benchmark, case=f"fault={fault}", metric="error")


def test_cmake_builds_it_and_its_launches_are_counted(rows):
    assert reverse(rows, "none")["status"] == "ok"
    assert reverse(rows, "none")["mode"] == "emulated" and reverse(rows, "none")["compiler"].startswith("nvcc ")
    assert only(rows, benchmark="b.Reverse", case="fault=none", metric="launches")["value"] == 1


@pytest.mark.parametrize(("fault", "lines"), [("race", (4, 6)), ("unwritten", (6,)), ("meant", (8,))])
def test_a_finding_is_wrong_and_names_its_lines_from_the_root(rows, fault, lines):
    row = reverse(rows, fault)
    assert row["status"] == "wrong"
    assert all(f" src/k.cu:{line} " in row["reason"] for line in lines), row["reason"]


@pytest.mark.parametrize(
    ("fault", "clue"),
    [
        ("beyond", "src/k.cu:11 reads byte 256 of y, which has 256 bytes, in thread (0,0,0) of block (0,0,0)"),
        ("peeked", "src/k.cu:13 reads byte 256 of y, which has 256 bytes, in thread (64,0,0) of block (0,0,0)"),
        ("stray", "src/k.cu:10 writes byte 256 of y, which has 256 bytes, in thread (0,0,0) of block (0,0,0)"),
        ("added", "src/k.cu:6 reads byte 0 of y, which nothing has written, in thread (0,0,0) of block (0,0,0)"),
    ],
)
def test_a_stray_access_to_a_benchmarks_array_is_named_by_its_line(rows, fault, clue):
    row = reverse(rows, fault)
    assert row["status"] == "wrong" and clue in row["reason"]


def test_what_is_lacking_skips_one_case_and_a_fault_crashes_one(rows):
    lacking, overrun = reverse(rows, "driver"), reverse(rows, "overrun")
    assert (lacking["status"], lacking["reason"]) == (
        "skipped",
        "the PTX emulator lacks the driver API (cuMemAlloc_v2)",
    )
    assert overrun["status"] == "crashed" and " src/k.cu:9" in overrun["reason"]


def test_a_failed_program_is_told_when_one_of_its_cases_is_chosen_among_others(project):
    rows = project.json("run", "--quick", "--bench", r"racy\.reverse|fault=none", status=1)["results"]
    assert "src/k.cu:8" in only(rows, benchmark="racy")["reason"]


def test_races_that_the_shell_allows_are_said(project, monkeypatch):
    monkeypatch.setitem(project.env, "WARPWATCH_EMULATOR_ALLOW", "k.cu")
    done = project.cli("run", "--quick", "--bench", r"^b\.Reverse\(fault=meant")
    assert done.returncode == 0 and "WARPWATCH_EMULATOR_ALLOW allows races at k.cu" in done.stderr


def test_a_waiver_allows_its_own_line_for_its_own_cases(rows):
    allowed = reverse(rows, "meant", "b.Allowed")
    assert allowed["status"] == "ok" and "race allowed at k.cu:8: nobody reads it" in allowed.values()
    assert reverse(rows, "race", "b.Allowed")["status"] == "wrong"


def test_every_kind_of_benchmark_is_wrong_for_a_race_that_changes_no_number(rows):
    racy = {(row["benchmark"], row["case"]) for row in where(rows, status="wrong") if "src/k.cu:8" in row["reason"]}
    others = {("b.Operation", "fault=3"), ("b.track_first", "fault=3"), ("tests.test_k.test_racy", ""), ("racy", "")}
    assert racy == {("b.Reverse", "fault=meant"), *others}
    assert [row["status"] for row in where(rows, benchmark="b.track_first")] == ["wrong", "skipped", "ok"]
    assert where(rows, benchmark="tests.test_k.test_sound", status="ok") and where(
        rows, benchmark="good.reverse", status="ok"
    )


@pytest.mark.parametrize(("name", "fails"), [("Reverse", True), ("Allowed", False)])
def test_a_case_that_is_launched_alone_shows_its_race(project, name, fails):
    done = project.cli("exec", "--cell", "sim", "--bench", rf"^b\.{name}\(fault=meant")
    assert (bool(done.returncode), "k.cu:8 writes it" in done.stdout + done.stderr) == (fails, fails), done.stderr


@needs_nvcc
def test_a_product_with_the_real_runtime_is_named(tmp_path):
    command = f"{find_nvcc()} -shared -Xcompiler -fPIC -cudart none k.cu -o {{build_cache_dir}}/libk.so"
    scratch = Scratch(tmp_path, matrix=MATRIX, build_command=[command])
    scratch.commit({"k.cu": "__global__ void k() {}"})
    said = scratch.cli("run").stdout
    assert "libk.so was built with the real CUDA toolkit" in " ".join(said.split())


def test_with_no_nvcc_the_cell_is_skipped(tmp_path):
    matrix = MATRIX + 'compiler = "no-such-nvcc"\n[toolchains.host]\nbackend = "host"\n'
    scratch = Scratch(tmp_path, matrix=matrix)
    scratch.commit()
    row = only(scratch.json("run")["results"], cell="sim/sm_80")
    assert row["status"] == "skipped" and "no no-such-nvcc on this machine" in row["reason"]
    assert "warpwatch[ptx]" in row["reason"]


@pytest.mark.parametrize("at", ["", "a.cu:1,b.cu:2", "a.cu:0", ":3"])
def test_a_waiver_for_a_race_needs_one_place(at):
    with pytest.raises(ValueError, match=r"scan\.cu:12"):
        AllowRace(cell="sim/*", at=at, reason="meant")
