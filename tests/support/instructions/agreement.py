"""When a result agrees with the GPU's: bit for bit, but for what the PTX ISA leaves open."""

import numpy as np

from support.instructions.operands import FLOATS, LARGEST_NEAR_ONE


def _sine_error(x, exact, ulp):
    return np.select([abs(x) <= 2 * np.pi, abs(x) <= 100 * np.pi], [2**-20.5, 2**-14.7], np.inf)


# The most that an approximate instruction may be off, from its first operand, its result and the result's last place.
# Each is from the notes on that instruction in the PTX ISA, sections 9.7.3 and 9.7.4.
_STATED_ERRORS = {
    "div.f32": lambda x, exact, ulp: 2 * ulp,
    "rcp.f32": lambda x, exact, ulp: ulp,
    "sqrt.f32": lambda x, exact, ulp: 2**-23 * exact,
    "rsqrt.f32": lambda x, exact, ulp: 2**-22.9 * exact,
    "sin.f32": _sine_error,
    "cos.f32": _sine_error,
    "lg2.f32": lambda x, exact, ulp: 2**-22 * np.where((x > 0.5) & (x < 2), 1, exact),
    "ex2.f32": lambda x, exact, ulp: 2 * ulp,
    "ex2.f16": lambda x, exact, ulp: 2**-9.9 * exact,
    "ex2.bf16": lambda x, exact, ulp: 2**-7 * exact,
    "tanh.f32": lambda x, exact, ulp: 2**-11 * exact,
    "tanh.f16": lambda x, exact, ulp: 2**-10.987,
    "tanh.bf16": lambda x, exact, ulp: 2**-8,
}
# The ISA states no error for approximations in f64. Each may differ in its last place, which with .ftz is bit 32.
_COARSE_ULPS = 2**32
# The ISA promises single precision, but in every recorded sum of a wgmma on fp8 the last 10 bits are zero.
_BITS_OF_FP8_SUMS = 13
_PAYLOAD = 2**51 - 1


def disagreements(form, operands, expected, found):
    """Returns which rows of the form have a result that does not agree."""
    wrong = [_differ(form, kind, operands, *pair) for kind, *pair in zip(form.outputs, expected, found, strict=True)]
    return np.flatnonzero(np.any(wrong, axis=0))


def describe(form, operands, expected, found, row):
    given, of_gpu, emulated = (
        " ".join(f"{column[row]:x}" for column in part[:8]) for part in (operands, expected, found)
    )
    return f"{form.name}: in thread {row}, of {given} the GPU makes {of_gpu}, and the emulator {emulated}"


def _differ(form, kind, operands, expected, found):
    type_ = kind.removesuffix("x2")
    if type_ not in ("f16", "bf16", "f32", "f64") or np.array_equal(expected, found):
        return expected != found
    rows, unsigned = len(expected), f"<u{(1 + sum(FLOATS[type_])) // 8}"
    expected, found = expected.view(unsigned), found.view(unsigned)
    with np.errstate(all="ignore"):
        of_gpu, emulated = _values(expected, type_), _values(found, type_)
        agree = expected == found
        agree |= np.isnan(of_gpu) & np.isnan(emulated) & _are_alike_as_nans(form, type_, operands, expected ^ found)
        allowed = _allowed_error(form, type_, operands, of_gpu)
        agree |= (allowed > 0) & (abs(of_gpu - emulated) <= allowed) & np.isfinite(of_gpu) & (of_gpu != emulated)
    return ~agree.reshape(rows, -1).all(axis=1)


def _values(bits, type_):
    return ((bits.astype("<u4") << 16).view("<f4") if type_ == "bf16" else bits.view(f"<f{bits.itemsize}")).astype(
        float
    )


def _are_alike_as_nans(form, type_, operands, different_bits):
    """The ISA leaves a NaN's bits open, unless it is moved, or called canonical, or the payload of the one f64 NaN."""
    words = set(form.name.split()[0].split("."))
    if words & {"mov", "selp", "slct", "copysign", "NaN", "relu"} or words >= {"approx", "ftz", "f64"}:
        return False
    if type_ != "f64" or "neg" in words:
        return True
    doubles = (column.view("<f8") for kind, column in zip(form.inputs, operands, strict=True) if kind == "f64")
    return (sum(map(np.isnan, doubles)) != 1) | (different_bits & np.uint64(_PAYLOAD) == 0)


def _allowed_error(form, type_, operands, of_gpu):
    words, (exponent_bits, fraction_bits) = form.name.split()[0].split("."), FLOATS[type_]
    if form.terms:
        # Either side may lose a last place of the largest possible sum at each addition. A tensor core truncates.
        largest = form.terms * LARGEST_NEAR_ONE**2 + LARGEST_NEAR_ONE
        kept_bits = min(fraction_bits, _BITS_OF_FP8_SUMS) if words[0] == "wgmma" and "e4m3" in words else fraction_bits
        return 0 if type_ == "f64" else 2 * (form.terms + 1) * largest * 2.0**-kept_bits
    if not {"approx", "full"} & set(words):
        return 0
    ulp = 2.0 ** (np.maximum(np.floor(np.log2(abs(of_gpu))), 2 - 2 ** (exponent_bits - 1)) - fraction_bits)
    if type_ == "f64":
        return ulp * (_COARSE_ULPS if "ftz" in words else 1)
    x = _values(operands[0].view(f"<u{(1 + exponent_bits + fraction_bits) // 8}"), type_)
    # The emulator's own result is within a last place of the exact one.
    return _STATED_ERRORS[f"{words[0]}.{type_}"](x, abs(of_gpu), ulp) + ulp
