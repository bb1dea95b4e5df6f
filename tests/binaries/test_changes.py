"""Which kernels differ between two builds of a library, with the real nvcc."""

import shutil
import subprocess

import pytest

from warpwatch.binaries.changes import library_changes

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

SOURCE = """
namespace {
__global__ void first(float* y) {
    #pragma unroll
    for (int i = 0; i < STEPS; ++i) y[threadIdx.x + 32 * i] = y[i] * 3;
}
}
#ifdef UNUSED
__global__ void unused(int* y) { *y = 1; }
#endif
#ifdef TABLE
__constant__ float table[2] = {TABLE, 2};
extern "C" __global__ void second(float* y) { *y = table[threadIdx.x]; }
#else
extern "C" __global__ void second(float* y) { *y = 1; }
#endif
static int blocks = BLOCKS;
extern "C" void run(float* y, int which) {
    if (which) first<<<blocks++, THREADS>>>(y); else second<<<1, 1>>>(y);
}
"""
USUAL = {"STEPS": 1, "BLOCKS": 600000, "THREADS": 32}


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    """Compares two builds, each given by its macros. Each is compiled once, in a folder of its own."""
    built = {}

    def build(macros, code):
        if (key := (*macros.items(), code)) not in built:
            folder = tmp_path_factory.mktemp(f"build{len(built)}-")
            (folder / "k.cu").write_text(SOURCE)
            flags = [f"-D{name}={value}" for name, value in (USUAL | macros).items()]
            command = ["nvcc", "-shared", "-Xcompiler=-fPIC", f"-gencode=arch=compute_80,code={code}", *flags]
            subprocess.run([*command, folder / "k.cu", "-o", folder / "libk.so"], check=True)
            built[key] = folder / "libk.so"
        return built[key]

    def compare(base, head, arch="sm_80", code="sm_80"):
        paths = [build(macros, code) for macros in (base, head)]
        return library_changes(*paths, arch, [path.parent for path in paths])

    return compare


def test_a_longer_kernel_moves_the_host_code_and_leaves_it_the_same(changes):
    found = changes({}, {"STEPS": 700})
    assert found.has_same_host_code
    assert found.changed == {"_ZN12_GLOBAL__N_15firstEPf"}
    assert found.self_contained == {"second"}


@pytest.mark.parametrize("edit", [{"THREADS": 64}, {"BLOCKS": 600000 + 4096}])
def test_a_number_on_the_host_is_not_taken_for_an_address_that_moved(changes, edit):
    assert not changes({}, {"STEPS": 700, **edit}).has_same_host_code


def test_a_new_kernel_leaves_the_others_as_they_were(changes):
    found = changes({}, {"UNUSED": 1})
    assert (found.has_same_host_code, found.changed, len(found.self_contained)) == (False, {"_Z6unusedPi"}, 2)


def test_a_variable_belongs_to_every_kernel_of_its_file(changes):
    assert "second" in changes({"TABLE": 1}, {"TABLE": 5}).changed
    unchanged = changes({"TABLE": 1}, {"TABLE": 1})
    assert not unchanged.changed and not unchanged.self_contained


def test_nothing_is_said_of_code_that_the_driver_would_compile(changes):
    assert changes({}, {}, code="compute_80") is None
    assert changes({}, {}, arch="sm_90") is None
