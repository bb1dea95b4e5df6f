import shlex
import subprocess

import pytest

from warpwatch.emulator.architectures import ARCHITECTURES
from warpwatch.emulator.arguments import parse
from warpwatch.errors import UsageError


def test_warp_widths():
    wide = {name for name, architecture in ARCHITECTURES.items() if architecture.warp_size == 64}
    assert wide == {"gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"}


def test_vendors_flags_are_translated_or_dropped():
    command = parse(
        shlex.split(
            "--arch=sm_90a -gencode arch=compute_90a,code=sm_90a -arch=sm_80 --offload-arch=gfx90a -lineinfo "
            "--use_fast_math -Xptxas -v -Xcompiler -fPIC,-Wall --compiler-options '-O2 -DA=1' -std c++20 -I inc "
            "-Xlinker -rpath,/x -lcudart -lm -rdc=true --expt-relaxed-constexpr -munsafe-fp-atomics --shared -o out"
        )
    )
    assert command.architecture.name == "sm_90"
    assert command.compiler_flags == ["-fPIC", "-Wall", "-O2", "-std=c++20"]
    assert command.preprocessor_flags == ["-DA=1", "-Iinc"]
    assert (command.link_line, command.output) == (["-Wl,-rpath,/x", "-lm", "-shared"], "out")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--arch=gfx90", "Did you mean"),
        ("-c", "no architecture"),
        ("--arch=sm_80 absent.cu", "absent.cu: no such file"),
        ("--arch=sm_80 -o", "-o needs a value"),
        ("--arch=sm_80 -ptx", "GPU machine code"),
    ],
)
def test_bad_usage_is_explained(arguments, words):
    with pytest.raises(UsageError, match=words):
        parse(arguments.split())


def test_version_and_a_missing_compiler(gpucxx):
    assert gpucxx("sm_80", "--version").stdout.startswith("Warpwatch emulator")
    assert "Install g++ or clang++" in gpucxx("sm_80", "--host-compiler=absent++", "--version", check=False).stderr


def test_separate_compilation_in_a_folder_with_spaces(gpucxx, tmp_path):
    folder = tmp_path / "my kernels é"
    folder.mkdir()
    (folder / "set.cuh").write_bytes(
        b"\xef\xbb\xbf// caf\xe9\r\n__global__ void set(int*);\r\ninline void run(int* x) { set<<<1, 1>>>(x); }\r\n"
    )
    (folder / "set.hip").write_text('#include "set.cuh"\n__global__ void set(int* x) { *x = VALUE; }\n')
    (folder / "run.cu").write_text('#include "set.cuh"\nint get() { int x; run(&x); return x; }\n')
    (folder / "zero.c").write_text("int zero(void) { int class = 0; return class; }\n")
    (folder / "main.cpp").write_text('int get(); extern "C" int zero(); int main() { return get() + zero(); }\n')
    gpucxx("sm_80", "-c", "-MMD", "-DVALUE=42", "-std=c++14", "set.hip", "-o", "a b.o", cwd=folder)
    dependencies = (folder / "a b.d").read_text()
    assert dependencies.startswith(r"a\ b.o: set.hip")
    assert "set.cuh" in dependencies
    unwritable_cache = {"XDG_CACHE_HOME": str(folder / "run.cu")}
    gpucxx("sm_80", folder / "run.cu", "main.cpp", "zero.c", "a b.o", "-lcudart", cwd=folder, env=unwritable_cache)
    assert subprocess.run([folder / "a.out"]).returncode == 42
    assert "*x = 7;" in gpucxx("sm_80", "-E", "-P", "-DVALUE=7", "set.hip", cwd=folder).stdout


def test_the_same_source_gives_the_same_bytes_in_any_folder(gpucxx, tmp_path):
    for folder in (tmp_path / "one", tmp_path / "another"):
        folder.mkdir()
        (folder / "k.cu").write_text("__global__ void k(int* x) { __shared__ int s; *x = s + __ballot(1); }\n")
        gpucxx("gfx90a", "-shared", "k.cu", "-o", "k.so", cwd=folder)
    assert (tmp_path / "one/k.so").read_bytes() == (tmp_path / "another/k.so").read_bytes()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("__global__ void k() { __shared__ int s[2]; s[0] = typo; }", "typo"),
        ("void f() { first<<<1, 1>>(); }", "expected '>>>'"),
        ("__global__ void k() { __shared__ int s = 0; }", "cannot have an initialiser"),
        ('__global__ void k(int x) { asm volatile("mov.u32 %0, %%laneid;" : "=r"(x)); }', "lacks inline PTX"),
        ("__global__ void k() { first<<<1, 1>>>(); }", "lacks dynamic parallelism"),
        ("__global__ void __cluster_dims__(2, 1, 1) k() {}", "lacks cluster launch"),
        ("__global__ void k(cudaSurfaceObject_t t) {}", "lacks surfaces"),
        ("void f() { cudaGraphClone(); }", "lacks this part of the API for graphs"),
        ("#include <cufft.h>", "lacks the vendors' math libraries"),
        ("#include <cub/block/block_radix_sort.cuh>", "lacks this part of CUB"),
        ("#include <thrust/sort.h>", "lacks Thrust"),
        ("__device__ void f() { __builtin_amdgcn_mfma_f32_16x16x4f32(); }", "builtin on this architecture"),
    ],
)
def test_the_first_error_names_the_users_line_and_the_cause(gpucxx, tmp_path, line, words):
    (tmp_path / "k.cu").write_text(
        f"__global__ void\n__launch_bounds__(\n32) first() {{}}\nvoid g() {{ first\n<<<1,\n1>>>\n(); }}\n{line}\n"
    )
    result = gpucxx("gfx1100", "-c", "k.cu", cwd=tmp_path, check=False)
    first = next(line for line in result.stderr.splitlines() if "error:" in line)
    assert result.returncode == 1
    assert first.startswith("k.cu:8:")
    assert words in first


def test_host_code_that_reads_a_constant_of_the_device_is_warned_of(gpucxx, tmp_path):
    (tmp_path / "k.cu").write_text(
        "#ifdef __GFX9__\nconstexpr int lanes = 64;\n#else\nconstexpr int lanes = 32;\n#endif\n"
        "__global__ void k(int* x) { *x = lanes; }\nvoid launch(int* x) { k<<<1, lanes>>>(x); }\n"
    )
    (warning,) = gpucxx("gfx90a", "-c", "-MMD", "k.cu", cwd=tmp_path).stderr.splitlines()
    assert warning.startswith("k.cu:7: warning: host code reads lanes, which is 64 here and for the device, but 32")


def test_host_code_that_cannot_have_its_own_text_runs_with_a_warning(gpucxx, tmp_path):
    (tmp_path / "k.cu").write_text(
        "#ifdef __CUDA_ARCH__\n#define SIDE 1\n#define BITS __popc\n"
        "__host__ __device__ int renamed(int x) { return x; }\n"
        "#else\n#define SIDE 0.0\n#define BITS host_bits\nint renamed(int y) { return y; }\n"
        "int host_bits(int x) { return __builtin_popcount(x); }\n#endif\n"
        "__host__ __device__ int bits(int x) { return BITS(x); }\n"
        "struct Sided { double side; __host__ __device__ Sided() : side{SIDE} {} };\n"
        "__host__ __device__ auto of_two_types() { return SIDE - SIDE; }\n"
        "__global__ void k(int* x, float y) { *x = (int)y; }\n"
        'int main() { int x; k<<<1, 1>>>(&x, 1e20f); printf("%d %d", bits(renamed(7)) + int(of_two_types()), x); }\n'
    )
    renamed, helper, initialisers, file = gpucxx("sm_80", "k.cu", "-o", "k", cwd=tmp_path).stderr.splitlines()
    assert renamed.startswith("k.cu:4: warning: host code gets the device's definition")
    assert helper.startswith("k.cu:11: warning: host code takes the device's branches")
    assert "(host_bits)" in helper
    assert initialisers.startswith("k.cu:12: warning: host code gets the device's declaration and initialisers")
    assert "without the host's own branches in host code. Respell this to get them back: k.cu:13:" in file
    assert subprocess.check_output([tmp_path / "k"], text=True) == "3 2147483647"


def test_valid_code_that_the_rewriter_breaks_runs_with_a_warning(gpucxx, tmp_path):
    (tmp_path / "k.cu").write_text(
        "__device__ int total;\n"
        "template <class T> __device__ T magnitude() { return static_cast<T>(abs); }\n"
        "__global__ void k() { total = magnitude<int (*)(int)>()(-3); }\n"
        'int main() { int x = 0; k<<<1, 1>>>(); cudaMemcpyFromSymbol(&x, total, 4); printf("%d", x); }\n'
    )
    (warning,) = gpucxx("gfx90a", "k.cu", "-o", "k", cwd=tmp_path).stderr.splitlines()
    assert warning.startswith("warning: the emulator builds this file without lockstep")
    assert "k.cu:2:" in warning
    assert subprocess.check_output([tmp_path / "k"], text=True) == "3"
