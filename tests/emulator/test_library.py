"""Libraries, loaded with ctypes and given NumPy's memory, as the harness does."""

import ctypes
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="module")
def libraries(gpucxx, tmp_path_factory):
    paths = {arch: tmp_path_factory.mktemp(arch) / "library.so" for arch in ("gfx90a", "sm_80")}
    for arch, path in paths.items():
        gpucxx(arch, "-shared", Path(__file__).parent / "programs" / "library.cu", "-o", path)
    return [ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL) for path in paths.values()]


def call(function, *arrays):
    function(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), len(arrays[0]))
    return arrays[-1]


def every_half():
    return np.arange(65536, dtype=np.uint16).view(np.float16)


def test_two_builds_in_one_process_share_nothing(libraries):
    amd, nvidia = libraries
    assert [amd.identity(), amd.identity(), nvidia.identity(), amd.identity()] == [64001, 64002, 32001, 64003]


def test_floats_round_to_half_as_in_numpy_at_and_beside_every_tie(libraries):
    steps = np.append(every_half()[:0x7C00].astype(np.float32), np.float32(65536))
    ties = (steps[:-1] + steps[1:]) / 2
    floats = np.concatenate([steps, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e-40, 1e30, np.inf]])
    floats = np.concatenate([floats, -floats]).astype(np.float32)
    with np.errstate(over="ignore"):
        expected = floats.astype(np.float16)
    actual = call(libraries[0].to_half, floats, np.empty_like(expected))
    np.testing.assert_array_equal(actual.view(np.uint16), expected.view(np.uint16))


def test_floats_round_to_the_nearest_even_bfloat16(libraries):
    upper = np.arange(0x7F80, dtype=np.uint32)
    for lower, carry in [(0, 0), (0x7FFF, 0), (0x8000, upper % 2), (0x8001, 1)]:
        floats = (upper << 16 | lower).view(np.float32)
        actual = call(libraries[0].to_bfloat16, floats, np.empty(len(upper), np.uint16))
        np.testing.assert_array_equal(actual, upper + carry)


def test_half_arithmetic_rounds_after_each_operation(libraries):
    a, b = every_half(), np.random.default_rng(0).permutation(every_half())
    with np.errstate(all="ignore"):
        expected = (a * b + a) / b - a
    np.testing.assert_array_equal(call(libraries[1].half_chain, a, b, np.empty_like(a)), expected)


def test_the_order_is_read_at_every_launch(libraries, monkeypatch):
    def turns(order):
        monkeypatch.setenv("WARPWATCH_EMULATOR_ORDER", order)
        return call(libraries[0].record_order, np.zeros(601, np.int32))[1:].tolist()

    forward, shuffled = turns("forward"), turns("random:1")
    assert forward == list(range(600))
    assert turns("reverse") == forward[::-1]
    assert sorted(shuffled) == forward
    assert turns("random:1") == shuffled != turns("random:2")
    assert [thread // 100 for thread in shuffled[::100]] != list(range(6))
