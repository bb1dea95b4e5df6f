import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpwatch.suite.formats import number_format

FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]


@pytest.mark.parametrize(
    ("name", "code", "value"),
    [
        ("float8_e4m3fn", 0x7E, 448),
        ("float8_e4m3fn", 0x01, 2**-9),
        ("float8_e4m3fn", 0xB8, -1),
        ("float8_e5m2", 0x7B, 57344),
        ("float8_e5m2", 0xFC, -np.inf),
        ("float8_e4m3fnuz", 0x7F, 240),
        ("float8_e5m2fnuz", 0x01, 2**-17),
        ("bfloat16", 0x4049, 3.140625),
    ],
)
def test_known_codes(name, code, value):
    number = number_format(name)
    assert number.decode(np.array([code], number.storage)) == [value]
    assert number.encode([value]) == [code]


@pytest.mark.parametrize("name", [*FLOAT8, "bfloat16"])
def test_every_code_survives_a_round_trip(name):
    number = number_format(name)
    codes = np.arange(256**number.storage.itemsize).astype(number.storage)
    values = number.decode(codes)
    np.testing.assert_array_equal(number.decode(number.encode(values)), values)


@pytest.mark.parametrize("name", [*FLOAT8, "bfloat16"])
@given(value=st.floats(-200, 200))
def test_rounding_is_within_the_formats_roundoff(name, value):
    number = number_format(name)
    (rounded,) = number.decode(number.encode([value]))
    assert abs(rounded - value) <= number.roundoff * abs(value) + number.underflow


def test_ties_go_to_even():
    e4m3, bfloat = number_format("float8_e4m3fn"), number_format("bfloat16")
    assert e4m3.decode(e4m3.encode([17, 19, 1e9])).tolist() == [16, 20, 448]
    assert bfloat.decode(bfloat.encode([257, 259, 257 + 2**-30])).tolist() == [256, 260, 258]


def test_an_unknown_type_lists_the_known_ones():
    with pytest.raises(TypeError, match="bfloat16"):
        number_format("bf16")
