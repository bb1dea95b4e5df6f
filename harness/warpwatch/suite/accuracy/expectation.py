"""Judges an output against its answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from warpwatch.suite.accuracy.bounds import Bounds
from warpwatch.suite.accuracy.diagnosis import diagnose
from warpwatch.suite.accuracy.mismatch import describe_mismatch
from warpwatch.suite.accuracy.placement import beside, decoded, fetched, largest, module_of, rounded_to, size_of, taken
from warpwatch.suite.accuracy.whole_output import WholeOutput, judge_whole
from warpwatch.suite.case import SuiteError
from warpwatch.suite.formats import Array, Format
from warpwatch.suite.tolerance import Tolerance

# With fewer elements a shuffle can land inside the tolerance by chance, and so can zeros.
_FEWEST_TO_SHUFFLE = 8
_VACUITY_SAMPLE = 1 << 16
# Row sums of like numbers are nearly equal by nature, which is no fault of a measured tolerance.
_NEARLY_EQUAL = 1 / 16
_CHUNK = 1 << 16  # elements judged at a time, so that the temporaries stay in cache
_DEVICE_CHUNK = 1 << 25  # in another framework, where each step has a cost of its own


@dataclass(frozen=True)
class Judgement:
    share: float  # of the tolerance, at the worst element or else of the whole output; above 1 fails
    summary: str = ""
    detail: str = ""
    precision_loss: float | None = None
    derived_share: float | None = None  # of the derived tolerance, where the benchmark's own takes its place


class Expectation(ABC):
    value: Array
    tolerance: Array

    def judge(self, stored: Array, name: str = "output") -> Judgement:
        if stored.shape != self.value.shape:
            raise SuiteError(f"{name} has shape {stored.shape}, but its reference has shape {self.value.shape}")
        return self._judge(stored, name)

    @abstractmethod
    def _judge(self, stored: Array, name: str) -> Judgement: ...

    def vacuity(self, name: str) -> str:
        """Says which useless answer would pass, and what to do about it; nothing if none would."""
        return ""


class FloatExpectation(Expectation):
    def __init__(self, bounds: Bounds, output: Format, own: Tolerance | None = None, widen: float = 1.0) -> None:
        self.bounds, self._output, self._own, self._widen = bounds, output, own, widen
        self.value = value = bounds.value
        xp, allowed = module_of(value), bounds.element
        if own:
            with np.errstate(invalid="ignore"):
                # The correctly rounded answer always passes, as it does against an answer in the kernel's own type.
                rounding = xp.zeros_like(value) if output.is_integer else xp.abs(rounded_to(value, output) - value)
                allowed = xp.maximum((own.atol or 0.0) + (own.rtol or 0.0) * xp.abs(value), rounding)
            allowed = xp.nan_to_num(allowed, nan=0.0, posinf=0.0)
        self.tolerance = xp.broadcast_to(allowed if widen == 1 else widen * allowed, value.shape)

    def _judge(self, stored: Array, name: str) -> Judgement:
        flat, bounds = stored.reshape(-1), self.bounds
        shares = self._all_shares(flat, self.tolerance)
        worst = largest(shares)
        whole = WholeOutput()
        if not bounds.is_exact and not self._output.is_integer:
            whole = judge_whole(self._at(flat, bounds.sample), bounds, self._output, self._widen)
        loss = None if bounds.is_exact or self._output.is_integer else whole.precision_loss
        judgement = Judgement(worst, precision_loss=loss)
        if self._own:
            derived = largest(self._all_shares(flat, module_of(flat).broadcast_to(bounds.element, stored.shape)))
            judgement, whole = replace(judgement, derived_share=max(derived, whole.rms, whole.bias)), WholeOutput()
        if max(worst, whole.rms, whole.bias) <= 1:
            return judgement
        actual, shares = fetched(decoded(stored, self._output)), fetched(shares)
        bounds = replace(bounds, value=fetched(bounds.value))
        if worst > 1:
            summary, detail = describe_mismatch(name, actual, bounds.value, fetched(self.tolerance), shares)
        else:
            worst, detail = max(whole.rms, whole.bias), ""
            what = "root-mean-square error" if whole.rms > 1 else f"bias, {whole.direction},"
            times = whole.rms if whole.rms > 1 else whole.bias
            summary = (
                f"the {what} of {name} is {times:.3g} times what rounding allows, though no one element is too far off"
            )
        is_fair = judgement.derived_share is not None and judgement.derived_share <= 1
        found = diagnose(actual, bounds, shares, self._output, whole, passes_derived=is_fair)
        summary = f"{summary}; it looks like {found.name}" if found.name else summary
        return replace(judgement, share=worst, summary=summary, detail=f"{detail}\n{found.advice}".strip())

    def vacuity(self, name: str) -> str:
        size, is_measured = size_of(self.value), self.bounds.is_measured and not self._own
        if self.bounds.may_be_negligible or (is_measured and size < _FEWEST_TO_SHUFFLE):
            return ""
        rng = np.random.default_rng(0)
        same = _NEARLY_EQUAL if is_measured else 2 * self._output.roundoff
        # A sample nearly always settles it; only a suspect is examined whole.
        if size > _VACUITY_SAMPLE and not self._useless_answer(rng.integers(size, size=_VACUITY_SAMPLE), rng, None):
            return ""
        if not (useless := self._useless_answer(np.arange(size), rng, same)):
            return ""
        if (
            is_measured
            and useless == "zeros"
            and judge_whole(np.zeros(self.bounds.sample.shape), self.bounds, self._output, self._widen).rms > 1
        ):
            return ""
        stated = "" if is_measured else ", or smaller `terms` and `magnitude`"
        advice = (
            f"Make {self._own} smaller, or remove it"
            if self._own
            else f"Use inputs that cancel less, a wider type{stated}"
        )
        return f"the tolerance of {name} is vacuous: {useless} would pass. {advice}"

    def _useless_answer(self, indices: Array, rng: np.random.Generator, same: float | None) -> str:
        """An answer that is within `same` of the right one, relatively, is not useless."""
        value, tolerance = taken(self.value, indices), taken(self.tolerance, indices)
        answers = {"zeros": np.zeros_like(value)}
        if value.size >= _FEWEST_TO_SHUFFLE:
            answers["a shuffled answer"] = rng.permutation(value)
        for words, answer in answers.items():
            passes = self._shares(answer, value, tolerance).max(initial=0) <= 1
            if passes and (same is None or not np.allclose(answer, value, rtol=same, atol=0, equal_nan=True)):
                return words
        return ""

    def _at(self, flat: Array, indices: Array) -> Array:
        return fetched(decoded(flat[beside(indices, flat)], self._output))

    def _all_shares(self, flat: Array, tolerance: Array) -> Array:
        xp, value, tolerance = module_of(flat), self.value.reshape(-1), tolerance.reshape(-1)
        shares: Array = xp.empty_like(value)
        chunk = _CHUNK if xp is np else _DEVICE_CHUNK
        for start in range(0, len(flat), chunk):
            part = slice(start, start + chunk)
            shares[part] = self._shares(decoded(flat[part], self._output), value[part], tolerance[part])
        return shares

    def _shares(self, actual: Array, value: Array, tolerance: Array) -> Array:
        xp = module_of(value)
        with np.errstate(all="ignore"):
            shares: Array = xp.abs(actual - value) / tolerance
            unsettled = ~xp.isfinite(shares)
            if unsettled.any():
                overflows = xp.isinf(actual) & (xp.sign(actual) * value + tolerance > self._output.largest)
                agrees = (actual == value) | (xp.isnan(actual) & xp.isnan(value)) | overflows
                shares = xp.where(unsettled, xp.where(agrees, 0.0, np.inf), shares)
        return shares
