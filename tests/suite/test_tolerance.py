import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpwatch import ExpectFailure, Reference, Widen, assert_close
from warpwatch.suite.formats import number_format


def dot_products(seed, terms, dtype):
    number = number_format(dtype)
    x, w = (number.decode(number.encode(v)) for v in np.random.default_rng(seed).normal(size=(2, 64, terms)))
    return x * w, Reference((x * w).sum(1), terms=terms, magnitude=np.abs(x * w).sum(1))


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "bfloat16", "float16", "float32", "float64"])
@given(seed=st.integers(0, 2**32), terms=st.integers(1, 3000))
def test_a_right_sum_passes_in_either_order(dtype, seed, terms):
    products, reference = dot_products(seed, terms, dtype)
    products = products.astype(np.float64 if dtype == "float64" else np.float32)
    for total in (products.cumsum(1)[:, -1], products[:, ::-1].sum(1)):
        assert assert_close(number_format(dtype).encode(total), reference, dtype=dtype) <= 0.75


@pytest.mark.parametrize(
    ("dtype", "narrower"), [("float16", "float16"), ("float32", "float16"), ("float64", "float32")]
)
def test_a_sum_in_a_narrower_type_fails(dtype, narrower):
    products, reference = dot_products(1, 512, dtype)
    with pytest.raises(AssertionError, match="elements are wrong"):
        assert_close(products.astype(narrower).cumsum(1)[:, -1].astype(dtype), reference)


def test_one_dropped_term_in_thousands_fails():
    products, reference = dot_products(2, 4096, "float16")
    with pytest.raises(AssertionError):
        assert_close(products[:, 1:].sum(1).astype(np.float16), reference)


def test_a_failure_shows_the_worst_element_and_where_the_bad_ones_lie():
    expected = np.arange(1.0, 201).reshape(10, 20)
    actual = expected.astype(np.float32)
    actual[:, 16:] += 1
    actual[3, 17] = np.nan
    with pytest.raises(AssertionError) as failure:
        assert_close(actual, expected)
    for words in ("output[3, 17] is nan, not 78", "40 of 200", "axis 1 (length 20): wrong at 16-19", "1 are NaN"):
        assert words in str(failure.value)


@pytest.mark.parametrize(
    ("actual", "expected", "passes"),
    [
        (np.nan, np.nan, True),
        (np.inf, np.inf, True),
        (np.inf, 1e6, True),
        (-np.inf, 1e6, False),
        (np.inf, 6e4, False),
        (-np.inf, np.inf, False),
        (np.nan, 1, False),
        (1, np.nan, False),
        (65504, np.inf, False),
    ],
)
def test_the_rule_for_nan_and_infinity(actual, expected, passes):
    arguments = np.array([actual, 2], np.float16), np.array([expected, 2.0])
    if passes:
        assert assert_close(*arguments) == 0
    else:
        with pytest.raises(AssertionError, match="1 of 2"):
            assert_close(*arguments)


def test_integers_and_exact_answers_allow_nothing():
    large = np.array([2**60, 1])
    assert assert_close(large, large) == 0
    with pytest.raises(AssertionError):
        assert_close(large + np.array([1, 0]), large)
    assert assert_close(np.float16([2048]), Reference([2049], exact=True)) == 0
    with pytest.raises(AssertionError):
        assert_close(np.float16([2050]), Reference([2049], exact=True))


@pytest.mark.parametrize("size", [100, 200_000])
@pytest.mark.parametrize(("offset", "magnitude", "useless"), [(0, 1e9, "zeros"), (1000, 1e8, "a shuffled answer")])
def test_a_vacuous_tolerance_is_refused(size, offset, magnitude, useless):
    values = offset + np.random.default_rng(0).normal(size=size)
    with pytest.raises(AssertionError, match=f"vacuous: {useless} would pass"):
        assert_close(values.astype(np.float32), Reference(values, magnitude=magnitude))


@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_constant_answer_is_not_vacuous(value):
    assert assert_close(np.full(100_000, value, np.float32), np.full(100_000, value)) == 0


def test_a_waiver_needs_a_reason_and_a_cell():
    with pytest.raises(ValueError, match="reason"):
        Widen(2, cell="*/gfx908", reason=" ")
    with pytest.raises(ValueError, match="one architecture"):
        ExpectFailure(cell="*", reason="lazy")
