"""A bare formula as the reference: what passes, what fails, and what the failure says."""

import re

import numpy as np
import pytest
from scipy.special import erf
from scipy.special import softmax as scipy_softmax

import warpwatch
from warpwatch import Reference, Tolerance, assert_close
from warpwatch.suite.formats import number_format


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def serial(x):
    return np.cumsum(x, -1)[..., -1:]


def softmax(x, total=lambda e: e.sum(-1, keepdims=True)):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / total(e)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def serial_layer_norm(x):
    centred = x - serial(x) / x.shape[-1]
    return centred / np.sqrt(serial(centred**2) / x.shape[-1] + 1e-5)


def gelu(x):
    return 0.5 * x * (1 + erf(x / 2**0.5))


def row_by_row(x):
    out = np.zeros(x.shape)
    for index, row in enumerate(x):
        out[index] = softmax(np.asarray(row))
    return out


def refusal(*arguments, **options):
    with pytest.raises(AssertionError) as failure:
        assert_close(*arguments, **options)
    return str(failure.value)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(64, 300), (1, 4096), (500, 3), (7,)])
@pytest.mark.parametrize(
    ("formula", "kernel"),
    [
        (softmax, lambda x: softmax(x, serial)),
        (lambda x: scipy_softmax(x, -1), lambda x: softmax(x, serial)),
        (layer_norm, serial_layer_norm),
        (gelu, gelu),
        (lambda x: x.sum(-1, keepdims=True), serial),
        (lambda x: np.einsum("...i,...i->...", x, x)[..., None], lambda x: serial(x * x)),
    ],
    ids=["softmax", "SciPy's", "layer norm", "GELU", "sum", "einsum"],
)
def test_a_textbook_kernel_passes_in_the_worst_fair_order(formula, kernel, shape, dtype):
    for seed in range(5):
        x = 2 * normal(*shape, dtype=dtype, seed=seed)
        assert assert_close(kernel(x.astype(np.result_type(x, "float32"))).astype(dtype), formula, inputs=[x]) < 0.8


def test_a_formula_that_leaves_numpy_s_sight_or_changes_its_input_still_judges():
    def in_place(x):
        x -= x.max(-1, keepdims=True)
        return softmax(x)

    x = 3 * normal(16, 2048)
    for formula in (row_by_row, in_place):
        assert_close(softmax(x, serial), formula, inputs=[x])
        assert "wrong" in refusal(softmax(x, lambda e: serial(e[:, :-32])), formula, inputs=[x])


@pytest.mark.parametrize("stated", [False, True])
def test_a_long_sum_that_drops_a_sixty_fourth_fails(stated):
    x = np.random.default_rng(1).random(1 << 20, np.float32)
    total = np.array([x.sum(dtype=float)])
    reference = (
        {"reference": Reference(total, terms=x.size)}
        if stated
        else {"reference": lambda x: x.sum(keepdims=True), "inputs": [x]}
    )
    assert_close(serial(x), **reference)
    assert re.search(
        r"a sum's missing tail.*1\.5\d% too small", refusal(x[: -(1 << 14)].sum(keepdims=True), **reference), re.S
    )


def test_a_tf32_product_that_drops_its_last_tile_fails_as_a_whole():
    a, b = normal(2, 16, 32768).astype(float)
    reference = Reference(a @ b.T, terms=32768, magnitude=abs(a) @ abs(b).T, compute="tfloat32")
    assert_close(np.float32(tf32(a) @ tf32(b).T), reference)
    assert "root-mean-square" in refusal(np.float32(a[:, :-32] @ b[:, :-32].T), reference)


def tf32(x):
    return (np.float32(x).view(np.int32) & -(1 << 13)).view(np.float32)


def test_truncation_is_charged_only_where_a_matrix_unit_is_used():
    value = np.full((8, 8), 1e6) + 1e4 * normal(8, 8)
    short = np.float32(value * (1 - 1.5e-3))
    assert_close(short, Reference(value, terms=1 << 20, matrix_unit=True))
    refusal(short, Reference(value, terms=1 << 20))


def test_tf32_is_named_and_passes_with_what_the_failure_says_to_write():
    a, b = normal(2, 64, 512)
    arguments = tf32(a) @ tf32(b).T, lambda a, b: a @ b.T
    said = refusal(*arguments, inputs=[a, b])
    assert "looks like lost precision" in said
    assert_close(*arguments, inputs=[a, b], tolerance=written(said))


def written(said):
    return eval(re.search(r"tolerance = (warpwatch.Tolerance\(.*?\))", said)[1], {"warpwatch": warpwatch})


def test_a_truncated_result_fails_by_its_bias_and_a_rounded_constant_does_not():
    x, half = normal(4096, dtype="float16"), number_format("float16")
    assert "towards zero" in refusal(tf32(x.astype("float32") * 0.3).astype("float16"), lambda x: x * 0.3, inputs=[x])
    for factor in (0.3, 0.50024, 0.129):
        assert_close(x * half.encode(factor), lambda x, factor=factor: x * factor, inputs=[x])


def spoil(y, place):
    y[place] = 0
    return y


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda a, b: spoil(a @ b, np.s_[:, 96:]), "a missing tail"),
        (lambda a, b: spoil(a @ b, np.s_[96:]), "a missing tail"),
        (lambda a, b: spoil((a @ b).reshape(-1), np.s_[-144:]).reshape(100, 100), "a missing tail"),
        (lambda a, b: spoil(a @ b, np.s_[16:32, 48:64]), "a wrong tile"),
        (lambda a, b: a[:, :-16] @ b[:-16], "a sum's missing tail"),
        (lambda a, b: np.cumsum((a[:, None] * b.T).astype("float16"), -1)[..., -1], "lost precision"),
    ],
    ids=["columns", "rows", "flat", "tile", "terms", "accumulator"],
)
def test_a_failure_says_what_it_looks_like(kernel, words):
    a, b = normal(100, 500, dtype="float16"), normal(500, 100, dtype="float16", seed=1)
    actual = kernel(a.astype("float32"), b.astype("float32")).astype("float16")
    assert f"it looks like {words}" in refusal(actual, np.matmul, inputs=[a, b])


def test_a_bug_of_the_size_of_tf32_s_error_is_not_offered_tf32_s_tolerance():
    x, positive = normal(64, 768), np.random.default_rng(0).random((32, 2000), "float32")
    for said in (
        refusal(softmax(x, lambda e: serial(e[:, :-1])), softmax, inputs=[x]),
        refusal(positive[:, :-1].sum(1), lambda x: x.sum(1), inputs=[positive]),
    ):
        assert re.search("missing tail|misses its tail", said) and "Tolerance(" not in said


def test_a_one_pass_variance_is_named():
    x = 1024 + normal(64, 768)
    mean = x.mean(1, keepdims=True)
    assert "variance that cancels" in refusal(
        (x - mean) / np.sqrt((x * x).mean(1, keepdims=True) - mean**2), layer_norm, inputs=[x]
    )


@pytest.mark.parametrize(
    ("reference", "options", "words"),
    [
        (lambda x: None, {"inputs": [normal(8)]}, "must return real numbers"),
        (np.abs, {"inputs": normal(8)}, "inputs=\\(x,\\)"),
        (normal(8), {"tolerance": 1e-3}, "is a warpwatch.Tolerance"),
        (normal(8), {"dtype": "bfloat16"}, "raw bits"),
        (Reference(normal(8), magnitude=normal(3)), {}, "`magnitude` has shape"),
    ],
)
def test_a_mistake_in_the_call_is_named(reference, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        assert_close(normal(8), reference, **options)


def test_an_own_tolerance_replaces_the_derived_one_and_a_tight_one_says_what_would_pass():
    x = normal(64, 300)
    coarse = softmax(x).astype("float16").astype("float32")
    assert_close(coarse, softmax, inputs=[x], tolerance=Tolerance(rtol=1e-3, atol=1e-7))
    said = refusal(softmax(x, serial), softmax, inputs=[x], tolerance=Tolerance(rtol=1e-7))
    assert "merely tight" in said and "within the derived tolerance" in said
    assert_close(softmax(x, serial), softmax, inputs=[x], tolerance=written(said))
    assert "vacuous: zeros would pass" in refusal(coarse, softmax, inputs=[x], tolerance=Tolerance(1e-2, 0.5))


@pytest.mark.parametrize("options", [{}, {"rtol": -1}, {"atol": np.inf}, {"rtol": 1e-3, "precision": "float16"}])
def test_a_tolerance_that_means_nothing_is_refused(options):
    with pytest.raises(ValueError, match="Tolerance"):
        Tolerance(**options)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x / 4,
        lambda x: np.rint(x / 4),
        lambda x: np.floor(x / 4 + 0.5).astype("int8"),
        lambda x: (x / 4).round(),
    ],
    ids=["unrounded", "rint", "floor", "round"],
)
def test_a_quantised_integer_may_fall_either_way_at_a_tie_and_nowhere_else(formula):
    x = np.float32([2, 6, -10, 402, 402.004, 5])
    for right in ([0, 1, -3, 100, 101, 1], [1, 2, -2, 101, 101, 1]):
        assert assert_close(np.int8(right), formula, inputs=[x]) == 0
    for wrong in ([0, 1, -3, 100, 100, 1], [2, 1, -3, 100, 101, 1], [0, 1, -3, 100, 101, 2]):
        assert "1 of 6" in refusal(np.int8(wrong), formula, inputs=[x], tolerance=Tolerance(rtol=0.1))
