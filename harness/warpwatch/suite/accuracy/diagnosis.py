"""Says what a wrong output looks like, from where its errors lie and how large they are. It is a guess."""

import math
from typing import NamedTuple

import numpy as np

from warpwatch.suite.accuracy.bounds import Bounds
from warpwatch.suite.accuracy.whole_output import WholeOutput
from warpwatch.suite.formats import Array, Format, number_format

_TIGHT = 3.0  # times the tolerance
_FEW = 0.05  # of the elements
_SMALLEST_TILE = 4
_FEWEST_FOR_STATISTICS = 64
_TFLOAT32, _BFLOAT16, _FLOAT32 = map(number_format, ("tfloat32", "bfloat16", "float32"))


class Diagnosis(NamedTuple):
    name: str = ""
    advice: str = ""


def diagnose(
    actual: Array, bounds: Bounds, shares: Array, output: Format, whole: WholeOutput, *, passes_derived: bool
) -> Diagnosis:
    """`shares` is flat. `passes_derived` says that only the benchmark's own tolerance is against it."""
    bad, worst = (shares > 1).reshape(actual.shape), float(shares.max(initial=0))
    with np.errstate(all="ignore"):
        finite = np.isfinite(actual - bounds.value)
        value, errors = bounds.value[finite], (actual - bounds.value)[finite]
        if passes_derived:
            return _tight(value, errors, "It is within the derived tolerance: remove your own, or write")
        if worst > _TIGHT and (found := _by_place(bad)).name:
            return found
        if bounds.is_exact or (bad & ~finite).any() or not (norm := float(value @ value)):
            return Diagnosis()
        relative, gain = math.sqrt(float(errors @ errors) / norm), float(errors @ value) / norm
    if whole.bias > 1 and whole.rms <= 1 and relative < 2 * output.roundoff:
        advice = f"The errors lean {whole.direction}, as when a result is truncated and not rounded to nearest."
        return Diagnosis("lost precision", advice)
    if worst <= _TIGHT and max(whole.rms, whole.bias) <= 1 and bad.mean() < _FEW:
        return _tight(value, errors, "The output as a whole is as close as rounding allows. If it is right, write")
    is_spread = max(whole.rms, whole.bias) > 1 or bad.mean() >= _FEW
    found = (
        (_by_scale(actual, bounds, relative, gain, output) or _by_size(relative, bounds, output))
        if is_spread
        else Diagnosis()
    )
    if bounds.is_measured or relative > _TFLOAT32.roundoff:
        return found
    stated = "If it is a sum, give the formula itself as the reference, or a Reference with `terms` and `magnitude`."
    return found._replace(advice=f"{found.advice} {stated}".strip())


def diagnose_integers(actual: Array, value: Array, bad: Array) -> Diagnosis:
    if (found := _by_place(bad)).name:
        return found
    if np.abs(actual[bad].astype(np.float64) - value[bad]).max() == 1:
        advice = (
            "Each is off by one, and not at a tie: the kernel truncates, or scales in a narrow type. If it is meant to "
            "scale in one, name that type as the `precision` of a warpwatch.Tolerance."
        )
        return Diagnosis("lost precision", advice)
    return Diagnosis(
        advice="If several answers are right, as with ties in a sort, write `judge` in place of `reference`."
    )


def _by_place(bad: Array) -> Diagnosis:
    """A tail is the end of one axis, and a tile is a few aligned blocks."""
    count = np.count_nonzero(bad)
    hits = [np.flatnonzero(bad.any(axis=tuple(set(range(bad.ndim)) - {axis}))) for axis in range(bad.ndim)]
    narrowed = [(axis, hit) for axis, hit in enumerate(hits) if hit.size < bad.shape[axis]]
    if not count or not narrowed or 2 * count > bad.size:
        return Diagnosis()
    tails = [
        (axis, n - hit[0])
        for axis, hit in narrowed
        if hit[-1] == (n := bad.shape[axis]) - 1 and 2 * hit.size > n - hit[0]
    ]
    for axis, length in tails:
        if (len(narrowed) == 1 and 2 * length <= bad.shape[axis]) or count * 2 > length * bad.size / bad.shape[axis]:
            where = f"The last {length} of {bad.shape[axis]} along axis {axis} are wrong"
            return Diagnosis("a missing tail", f"{where}: check the bounds of the last block, and round its count up.")
    # A flat kernel's tail ends the last row.
    if bad.flat[-1] and 10 * count > 9 * (length := bad.size - int(bad.argmax())):
        return Diagnosis("a missing tail", f"The last {length} elements are wrong: round the count of blocks up.")
    runs = [np.split(hit, np.flatnonzero(np.diff(hit) > 1) + 1) for _, hit in narrowed]
    is_blocked = any(all(run.size >= _SMALLEST_TILE for run in own) for own in runs)
    if is_blocked and 8 * count >= math.prod(hit.size for hit in hits):
        return Diagnosis(
            "a wrong tile", "Whole blocks are wrong and the rest is right: check a tile's offset and stride."
        )
    return Diagnosis()


def _by_scale(actual: Array, bounds: Bounds, relative: float, gain: float, output: Format) -> Diagnosis | None:
    """`relative` is the root-mean-square error over the answer's, and `gain` the part of it that is a wrong scale."""
    with np.errstate(all="ignore"):
        value, errors = (
            np.nan_to_num(a.reshape(-1)[bounds.sample], posinf=0, neginf=0) for a in (bounds.value, actual)
        )
        errors -= value
        by_row = (
            np.nan_to_num((errors * value).sum(axis=1) ** 2 / (value * value).sum(axis=1)).sum() / (errors**2).sum()
        )
    check = "Check that the sum's loop covers its last terms"
    # Terms of one sign that are left out move every element the same way. Those of mixed sign add noise as well.
    is_one_way = np.mean(errors * value * gain >= 0) > 0.97 and abs(gain) > 0.5 * relative
    if is_one_way and 2 * output.roundoff < abs(gain) < 0.6:
        how = f"The whole output is {100 * abs(gain):.3g}% too {'small' if gain < 0 else 'large'}"
        if abs(gain) < _TFLOAT32.roundoff / 8:
            advice = "Check its epsilon, and that the reference has the kernel's constants: 1 - 0.999f is not 0.001."
            return Diagnosis("a constant that differs", f"{how}. {advice}")
        return Diagnosis("a sum's missing tail, or a wrong factor", f"{how}. {check}, and what it is divided by.")
    if len(value) > 1 and by_row > 0.95:
        advice = "Look for a sum that misses its tail, a variance that cancels in one pass, or a misplaced epsilon."
        return Diagnosis("a wrong statistic of each row", f"Each row is off by a factor of its own. {advice}")
    if value.size >= _FEWEST_FOR_STATISTICS and 0.5 < -gain / relative**2 < 2 and 3 / value.size**0.5 < relative < 0.75:
        return Diagnosis("a sum's missing tail", f"About {-gain:.2%} of each element's terms are absent. {check}.")
    return None


def _by_size(relative: float, bounds: Bounds, output: Format) -> Diagnosis:
    size = f"The errors are spread evenly, at {relative:.2g} of the answer's size"
    if bounds.has_product and output == _FLOAT32 and _TFLOAT32.roundoff / 8 < relative < 3 * _TFLOAT32.roundoff:
        write = 'tolerance = warpwatch.Tolerance(precision="tfloat32")'
        return Diagnosis(
            "lost precision", f"{size}, as from TF32 or float16. If the kernel is meant to use one, write {write}."
        )
    if relative < (32 * output.roundoff if output.storage.itemsize < 4 else _BFLOAT16.roundoff):
        causes = "a narrow accumulator or a formula that cancels; or else from a term or two that a sum misses"
        return Diagnosis("lost precision", f"{size}, as from {causes}.")
    return Diagnosis(advice=f"{size}. That is too much for rounding: check the formula, and the ends of its sums.")


def _tight(value: Array, errors: Array, lead: str) -> Diagnosis:
    """Offers a tolerance that passes this output twice over, with `atol` for the elements that are small."""
    sizes = np.abs(value)
    typical = math.sqrt(float(np.mean(sizes**2))) if sizes.size else 0.0
    rtol = 2 * float(np.max(np.abs(errors) / (sizes + typical), initial=0.0)) if typical else 0.0
    atol = rtol * typical or 2 * float(np.abs(errors).max(initial=0.0))
    write = f"tolerance = warpwatch.Tolerance(rtol={_rounded_up(rtol)}, atol={_rounded_up(atol)})"
    return Diagnosis("a tolerance that is merely tight", f"{lead} {write}.")


def _rounded_up(number: float) -> str:
    step = 10.0 ** math.floor(math.log10(number)) if number else 1.0
    return f"{math.ceil(number / step) * step:.0e}" if number else "0"
