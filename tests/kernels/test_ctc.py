"""The CTC loss through its C interface, in the emulator, and its float64 reference."""

import itertools
import json

import numpy as np
import pytest

from support.emulated_kernels import EmulatedBuild, benchmark_module
from warpwatch import Case
from warpwatch.suite.library import LaunchError

ctc, formulas = map(benchmark_module, ["ctc", "ctc_math"])


@pytest.fixture(scope="module", params=["gfx90a", "sm_80"])
def build(request, tmp_path_factory):
    return EmulatedBuild(tmp_path_factory.mktemp("ctc"), "libctc.so", request.param)


def aligned(labels, input_lengths, blank=0):
    lists = [label for sample in labels for label in sample], np.cumsum([0, *map(len, labels)]), input_lengths
    return formulas.Alignment(*(np.array(values, np.int32) for values in lists), blank)


def batch_of(u, alignment, **changes):
    sizes = dict(zip(("frames", "samples", "alphabet"), u.shape, strict=True))
    sizes |= {"dtype": u.dtype, "blank": alignment.blank, "labels": int(np.diff(alignment.label_starts).max())}
    return ctc.batch_argument(
        Case(**sizes | changes), alignment.labels, alignment.label_starts, alignment.input_lengths
    )


def by_kernel(lib, u, alignment, **changes):
    batch = batch_of(u, alignment, **changes)
    costs, gradient = np.full(u.shape[1], 7, u.dtype), np.full(u.shape, 7, u.dtype)
    lib.kernels_ctc_loss(batch, u, None, 0, costs, gradient, np.empty(ctc.workspace_bytes(lib, batch), np.uint8), None)
    return costs, gradient


def by_reference(u, alignment):
    references = alignment.costs_and_gradient(u.astype(np.float64), u.dtype.name, np.ones(u.shape[1]))
    return references["costs"].value, references["gradient"].value


@pytest.fixture(params=["reference", "kernel"])
def loss(request, build):
    return by_reference if request.param == "reference" else lambda *inputs: by_kernel(build.lib, *inputs)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_published_answers(test_data, loss, dtype):
    vectors = json.loads((test_data / "vectors" / "ctc.json").read_text())["cases"]
    assert vectors
    for name, vector in vectors.items():
        alignment = aligned(vector["labels"], vector["input_lengths"], vector["blank"])
        costs, gradient = loss(np.array(vector["activations"], dtype), alignment)
        np.testing.assert_allclose(costs, vector["costs"], rtol=0, atol=vector["atol"], err_msg=name)
        if "gradients" in vector:
            np.testing.assert_allclose(gradient, vector["gradients"], rtol=0, atol=vector["atol"], err_msg=name)


def test_every_small_case(build):
    assert max(build.shares(ctc.Loss)) <= 1


@pytest.mark.parametrize("labels", [[], [2], [0, 2], [2, 2], [0, 0, 2], [2, 2, 2]])
def test_cost_is_the_sum_over_every_path(loss, labels):
    u = np.random.default_rng(0).standard_normal((5, 1, 3))
    p = np.exp(u[:, 0]) / np.exp(u[:, 0]).sum(axis=1, keepdims=True)
    paths = itertools.product(range(3), repeat=5)
    total = sum(
        p[range(5), path].prod() for path in paths if [k for k, _ in itertools.groupby(path) if k != 1] == labels
    )
    assert loss(u, aligned([labels], [5], blank=1))[0] == pytest.approx([-np.log(total)], rel=1e-13)


def test_infeasible_labels_cost_nothing(loss):
    costs, gradient = loss(np.ones((4, 2, 3)), aligned([[1, 1, 1], [1, 2]], [4, 1]))
    assert not costs.any()
    assert not gradient.any()


def test_a_saturated_frame_has_no_gradient(loss):
    _, gradient = loss(np.array([[[0, 30, 0]]], np.float32), aligned([[1]], [1]))
    assert np.abs(gradient).max() < 1e-7


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_impossible_label_has_a_finite_cost(loss, dtype):
    costs, _ = loss(np.array([[[0, -np.inf]]], dtype), aligned([[1]], [1]))
    assert costs == pytest.approx([-np.log(np.finfo(dtype).tiny)])


@pytest.mark.parametrize(
    ("labels", "frames", "message"),
    [
        ([1, 0], 4, "label 1 of sample 1 is 0"),
        ([3, 1], 4, "label 0 of sample 1 is 3"),
        ([-(2**31)], 4, "label 0 of sample 1 is -2147483648"),
        ([1], 0, "sample 1 has input length 0"),
        ([1], 5, "sample 1 has input length 5"),
        ([1, 2, 1], 4, "sample 1 has labels 2 to 5"),
    ],
)
def test_a_bad_sample_is_named_on_the_host_and_is_nan_on_the_device(build, labels, frames, message):
    u, alignment = np.random.default_rng(0).standard_normal((4, 2, 3)), aligned([[1, 2], labels], [4, frames])
    with pytest.raises(LaunchError, match=f"returned 1: {message}"):
        build.lib.kernels_ctc_check_labels(batch_of(u, alignment, labels=2))
    costs, gradient = by_kernel(build.lib, u, alignment, labels=2)
    assert np.isnan(costs[1])
    assert np.isnan(gradient[:, 1]).all()
    alone = aligned([[1, 2]], [4])
    build.lib.kernels_ctc_check_labels(batch_of(u[:, :1], alone))
    np.testing.assert_allclose(gradient[:, :1], by_reference(u[:, :1], alone)[1], atol=1e-14)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"blank": 3}, "blank is 3: use 0 to 2"),
        ({"frames": 0}, "frames is 0"),
        ({"frames": 2**17 + 1}, "frames is 131073: use 1 to 131072"),
        ({"samples": -1}, "samples is -1"),
        ({"alphabet": 0}, "alphabet is 0"),
        ({"dtype": "float16"}, "element_bytes is 2"),
    ],
)
def test_a_bad_size_is_refused(build, changes, message):
    with pytest.raises(LaunchError, match=f"returned 1: {message}"):
        by_kernel(build.lib, np.zeros((4, 1, 3)), aligned([[1]], [4]), **changes)
