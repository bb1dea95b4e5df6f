"""The nvcc wrapper, and the stand-in for the CUDA runtime."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from warpwatch.emulator.ptx.nvcc.real_toolkit import RealToolkit, find_nvcc

pytestmark = pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
PROGRAMS = Path(__file__).with_name("programs")
CALLER = """
#include <cstdio>
#include <cublas_v2.h>
extern __device__ int twice(int);
__global__ void show() { printf("%d on %d\\n", twice(VALUE), __CUDA_ARCH_LIST__); }
int main(int count, char** words) {
  cublasHandle_t handle = nullptr;
  if (cublasCreate(&handle) || !handle || cublasSetStream(handle, 0)) return 3;
  show<<<1, 1>>>();
  cudaDeviceSynchronize();
  if (count == 2) cublasSetVector(0, 0, 0, 0, 0, 0);
  if (count == 3) cudaIpcCloseMemHandle(0);
  return cublasDestroy(handle);
}
"""
# The manner of the real header, which no test may count on.
CUBLAS = """
typedef struct cublasContext* cublasHandle_t;
#define cublasCreate cublasCreate_v2
extern "C" int cublasCreate_v2(cublasHandle_t*);
extern "C" int cublasDestroy(cublasHandle_t);
extern "C" int cublasSetStream(cublasHandle_t, void*);
extern "C" int cublasSetVector(int, int, const void*, int, void*, int);
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize(("program", "flags"), [("runtime_api", ["--default-stream=per-thread"]), ("textures", [])])
def test_a_program_that_passes_on_a_gpu_passes(gpucxx, tmp_path, program, flags):
    source = PROGRAMS / f"{program}.cu"
    gpucxx("sm_80", "--ptx", "-std=c++17", *flags, source, "-o", tmp_path / program)
    scenarios = re.findall(r"(?m)^SCENARIO\((\w+)\)", source.read_text())
    done = run(tmp_path / program, *scenarios)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, scenarios, "")


@pytest.fixture(scope="module")
def made(gpucxx, tmp_path_factory):
    """A program of two files, which Make builds with what the variables name, whatever the flags ask for."""
    folder = tmp_path_factory.mktemp("made")
    makefile = """
all:
	nvcc -arch sm_75 --options-file flags -dc caller.cu
	$(NVCC) -gencode arch=compute_80,code=sm_80 -Xfatbin -compress-all -G -Werror all-warnings -dc twice.cu
	$(CUDA_HOME)/bin/nvcc -dlink caller.o twice.o -o linked.o
	$(CXX) caller.o twice.o linked.o -L$(CUDA_HOME)/lib64 -lcudadevrt -lcublas -lcudart_static -o by-the-host
	nvcc caller.o twice.o -cudart static -Lwheel/lib -lcublas,cuda -o by-nvcc
"""
    files = {"Makefile": makefile, "caller.cu": CALLER, "flags": "-DVALUE=21 -code=sm_75 -I wheel/include"}
    files |= {"twice.cu": "__device__ int twice(int x) { return 2 * x; }", "wheel/include/cublas_v2.h": CUBLAS}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    exports = gpucxx("sm_90", "--ptx", "--print-env", env={"CPATH": str(folder / "wheel/include")}).stdout
    done = run("sh", "-ec", f"{exports}\nmake -s\n./by-the-host", cwd=folder)
    assert (done.stdout, done.stderr) == ("42 on 900\n", ""), done.stderr
    return folder


def test_a_program_that_nvcc_links_runs_with_no_variables(made):
    done = run(made / "by-nvcc", env={"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(made)})
    assert (done.returncode, done.stdout) == (0, "42 on 900\n")


@pytest.mark.parametrize(
    ("arguments", "lacking"),
    [(["x"], "cuBLAS (cublasSetVector)"), (["x", "y"], "the CUDA runtime's function (cudaIpcCloseMemHandle)")],
)
def test_a_call_that_is_lacking_is_named(made, arguments, lacking):
    done = run(made / "by-nvcc", *arguments)
    assert (done.returncode, done.stderr) == (77, f"warpwatch emulator: the PTX emulator lacks {lacking}\n")


def test_a_link_with_the_real_runtime_says_what_to_link(made):
    done = run("c++", "twice.o", RealToolkit.find("nvcc").runtime_library, cwd=made)
    assert done.returncode and "link_with_NVCC_or_with_the_libcudart_in_CUDA_HOME_lib64" in done.stderr


def test_steps_that_stop_early_are_nvcc_s(gpucxx, made):
    assert gpucxx("sm_80", "--ptx", "--version").stdout == run(find_nvcc(), "--version").stdout
    assert "twice.o : twice.cu" in gpucxx("sm_80", "--ptx", "-M", "twice.cu", cwd=made).stdout
    gpucxx("sm_90", "--ptx", "--ptx", "-rdc=true", "twice.cu", cwd=made, env={"NVCC_APPEND_FLAGS": "-arch=sm_80"})
    assert ".target sm_90a" in (text := (made / "twice.ptx").read_text()) and ".loc" in text


@pytest.mark.parametrize(
    ("arch", "arguments", "words"),
    [
        ("gfx90a", ["k.cu"], "Leave out --ptx"),
        ("sm_80", ["--nvcc=no-such-nvcc", "k.cu"], "warpwatch[ptx]"),
        ("sm_80", ["--nvcc=true", "k.cu"], "is not NVIDIA's nvcc"),
        ("sm_80", ["-optf", "absent"], "absent: no such options file"),
        ("sm_80", ["k.cu", "-arch"], "-arch needs a value"),
    ],
)
def test_a_mistake_is_named(gpucxx, arch, arguments, words):
    done = gpucxx(arch, "--ptx", *arguments, check=False)
    assert done.returncode and words in done.stderr
