"""Seeded operands. A kind is a PTX type, a name in `_SMALL`, or a register full of one style, such as `whole.f16`."""

import random
from functools import cache

import numpy as np

# The bits of each float's exponent and of its fraction.
FLOATS = {"e4m3": (4, 3), "e5m2": (5, 2), "f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
FLOATS["tf32"] = FLOATS["f32"]
LARGEST_NEAR_ONE = 2
_SMALL = {
    "pred": [0, 1],
    "few": [0, 1, 2, 3],
    "lane": list(range(32)),
    "offset": [*range(-6, 7), -33, -32, -16, 16, 32, 33],
    "amount": [*range(67), *[0, 1, 15, 16, 31, 32, 33, 63, 64] * 3, 128, 255, 256, 257, 2**31, -1],
    "byte": [*range(67), *[0, 1, 31, 32, 33, 63, 64] * 3, 128, 200, 255],
}


def bits_in(kind):
    """The width of the register that holds it."""
    if kind in _SMALL or "." in kind:
        return 64 if kind.endswith("f64") else 32
    element = kind.removesuffix("x2")
    return max(16, _width(element) * (1 if element == kind else 2))


@cache
def column(kind, position, seed, count):
    """`seed` is the run's and the block's. In block 0, the first 64 rows hold every pair of the chief edge values."""
    draw = random.Random(f"{kind} {position} {seed}").getrandbits
    if kind in _SMALL:
        values = [_pick(draw, _SMALL[kind]) % 2**32 for _ in range(count)]
    else:
        style, _, element = kind.removesuffix("x2").rpartition(".")
        make, width = {"": _mixed, "whole": _whole, "near_one": _near_one, "random": _random}[style], _width(element)
        values = [sum(make(draw, element) << at for at in range(0, bits_in(kind), width)) for _ in range(count)]
        for row in range(0 if style or seed[1] else min(64, count)):
            values[row] = (
                values[row] >> width << width | _edges(element)[(row // 8, row, row + row // 8)[position % 3] % 8]
            )
    return np.array(values, f"<u{bits_in(kind) // 8}")


def _width(element):
    return 1 + sum(FLOATS[element]) if element in FLOATS else int(element[1:])


def _pick(draw, choices):
    return choices[draw(30) % len(choices)]


@cache
def _edges(element):
    top = 1 << _width(element) - 1
    if element not in FLOATS:
        near_limits = [
            sign * 2**power + step
            for power in (7, 8, 15, 16, 23, 24, 31, 32)
            for step in (-1, 0, 1)
            for sign in (1, -1)
        ]
        return [value % (2 * top) for value in (0, 1, -1, top, top - 1, top + 1, 2, -2, *near_limits)]
    exponent_bits, fraction_bits = FLOATS[element]
    unit = 1 << fraction_bits
    one, infinity = (2 ** (exponent_bits - 1) - 1) * unit, top - unit
    chief = [0, top, one - 1, unit, infinity, top + infinity, infinity + unit // 2 + 1, top + 1]
    others = [0, 1, unit - 1, unit, unit + 1, infinity - 1, infinity, infinity + 1, top - 1, one + unit // 2]
    powers = (-149, -126, -25, -24, -14, -10, -1, 0, 1, 7, 8, 9, 15, 16, 23, 31, 32, 63, 64, 126, 127, 128)
    others += [
        one + power * unit + step for power in powers for step in (-1, 0, 1) if 0 < one + power * unit < infinity
    ]
    return chief + others + [top + value for value in others]


def _random(draw, element):
    return draw(_width(element))


def _mixed(draw, element):
    """An edge value, random bits, or a value of ordinary size. Trailing zeros make ties in rounding common."""
    choice, width = draw(3), _width(element)
    if choice < 2:
        return _pick(draw, _edges(element))
    if choice < 4:
        return draw(width)
    if element not in FLOATS:
        zeros = draw(8) % width * draw(1)
        return (draw(width) >> zeros << zeros >> draw(8) % width) * _pick(draw, (1, -1)) % 2**width
    exponent_bits, fraction_bits = FLOATS[element]
    bias, zeros = 2 ** (exponent_bits - 1) - 1, draw(8) % (fraction_bits + 1) * draw(1)
    reach = min(bias, 4 if choice < 7 else 40)
    return _float(draw, element, draw(16) % (2 * reach + 1) - reach, draw(fraction_bits) >> zeros << zeros)


def _whole(draw, element):
    """1, 2, 3 or 4 with either sign, so that sums are exact. A tf32 has noise in the bits that do not count."""
    exponent, half = _pick(draw, ((0, 0), (1, 0), (1, 1), (2, 0)))
    return _float(draw, element, exponent, half << FLOATS[element][1] - 1) | (draw(13) if element == "tf32" else 0)


def _near_one(draw, element):
    return _float(draw, element, -draw(1), draw(FLOATS[element][1]))


def _float(draw, element, exponent, fraction):
    exponent_bits, fraction_bits = FLOATS[element]
    return (draw(1) << exponent_bits | 2 ** (exponent_bits - 1) - 1 + exponent) << fraction_bits | fraction
