"""What the emulator's runtime counts of a launch."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from warpwatch.binaries.names import demangle
from warpwatch.worker.timers.stopwatch import Operands
from warpwatch.worker.tracing.emulated import EmulatedTracer


@pytest.fixture(scope="module")
def libraries(gpucxx, tmp_path_factory):
    paths = {arch: tmp_path_factory.mktemp(arch) / "costs.so" for arch in ("gfx90a", "sm_80")}
    for arch, path in paths.items():
        gpucxx(arch, "-shared", "-O0", Path(__file__).parent / "programs" / "costs.cu", "-o", path)
        ctypes.CDLL(str(path)).set_up(None)
    return [ctypes.CDLL(str(path)) for path in paths.values()]


def traced(*functions):
    """The trace, and how many launches it took beside the two of a check."""
    tracer, array, launches = EmulatedTracer(), np.zeros(64, np.uint8), []

    def launch():
        launches.extend(function(ctypes.c_void_p(array.ctypes.data)) for function in functions)

    for _ in range(2):
        with tracer.watching():
            launch()
    return tracer.trace(launch, Operands()), len(launches) // len(functions) - 2


@pytest.mark.parametrize(
    ("function", "costs"),
    [
        ("scratch", {"gpu_memory": 2024, "syncs": 3}),
        ("pinned_memory", {"syncs": 1}),
        ("stream_ordered", {"gpu_memory": 700}),
        ("leak", {"gpu_memory": 4096, "leaked_memory": 4096}),
        ("ring_of_five", {}),
        ("keeps_the_last", {"gpu_memory": 4096}),
        ("synchronises", {"syncs": 3}),
        ("copies_that_wait", {"syncs": 6, "launches": 6}),
        ("copies_that_do_not", {"launches": 5}),
    ],
)
def test_both_spellings_count_as_on_a_gpu(libraries, function, costs):
    for library in libraries:
        trace, more_launches = traced(library[function])
        assert {metric: value for metric, value in trace.costs.items() if value} == costs
        assert bool(more_launches) == (function in ("leak", "ring_of_five"))


def test_kernels_have_the_names_and_shapes_that_a_gpu_gives_them(libraries):
    kernels = traced(libraries[0].kernels)[0].kernels
    names = demangle(kernel.name for kernel in kernels)
    assert [(names[k.name], list(k.grid), list(k.block), k.shared_memory) for k in kernels] == [
        ("(anonymous namespace)::stage<float, 8>(float*)", [2, 3, 1], [8, 1, 1], 132),
        ("plain", [1, 1, 1], [1, 2, 3], 0),
        ("fill", [], [], None),
        ("copy", [], [], None),
    ]


def test_the_runtimes_of_several_libraries_add_up(libraries):
    trace, _ = traced(libraries[0].leak, libraries[1].scratch)
    assert trace.costs == {"gpu_memory": 4096 + 2024, "leaked_memory": 4096, "syncs": 3, "launches": 0}
