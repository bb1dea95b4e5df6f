"""A tolerance for each element, derived from the types, the number of terms and their size."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from warpwatch.suite.formats import Array, Format, number_format
from warpwatch.suite.mismatch import describe_mismatch

# With fewer elements a shuffle can land inside the tolerance by chance.
_FEWEST_TO_SHUFFLE = 8
_VACUITY_SAMPLE = 1 << 16
_CHUNK = 1 << 16  # elements judged at a time, so that the temporaries stay in cache


@dataclass(frozen=True)
class Reference:
    """The float64 answer for one output. Each element is a sum of `terms` terms, whose sizes add up to `magnitude`.

    `accumulate` is the type of the running sum: by default float32, or float64 for a float64 output. `compute` is a
    narrower type to which each term's factors are rounded, if any. `exact` demands the correctly rounded answer.
    `negligible` says that the answer is smaller than its rounding error on purpose, so that zeros may pass.
    """

    value: Any
    _: KW_ONLY
    terms: Any = 1
    magnitude: Any = None
    accumulate: Any = None
    compute: Any = None
    exact: bool = False
    negligible: bool = False


@dataclass(frozen=True)
class Judgement:
    share: float  # of the tolerance, at the worst element; above 1 fails
    summary: str = ""
    detail: str = ""


class Expectation:
    """A reference made ready to judge outputs of one format."""

    def __init__(self, reference: Reference, output: Format, widen: float = 1.0) -> None:
        self._output = output
        self._negligible = reference.negligible
        self.value: Array = np.asarray(reference.value, None if output.is_integer else np.float64, order="C")
        if reference.exact and not output.is_integer:
            self.value = output.decode(output.encode(self.value))
        exact = reference.exact or output.is_integer
        allowed = np.zeros(()) if exact else widen * _tolerance(reference, self.value, output)
        self.tolerance: Array = np.broadcast_to(allowed, self.value.shape)

    def judge(self, stored: Array, name: str = "output") -> Judgement:
        if stored.shape != self.value.shape:
            raise ValueError(f"{name} has shape {stored.shape}, but its reference has shape {self.value.shape}")
        flat, value, tolerance = stored.reshape(-1), self.value.reshape(-1), self.tolerance.reshape(-1)
        shares = np.empty(flat.size)
        for start in range(0, flat.size, _CHUNK):
            part = slice(start, start + _CHUNK)
            shares[part] = self._shares(self._output.decode(flat[part]), value[part], tolerance[part])
        worst = float(shares.max(initial=0.0))
        if worst <= 1:
            return Judgement(worst)
        actual = self._output.decode(stored)
        return Judgement(worst, *describe_mismatch(name, actual, self.value, self.tolerance, shares))

    def vacuity(self) -> str:
        """Says which useless answer would pass, if one would."""
        if self._negligible:
            return ""
        size = self.value.size
        rng = np.random.default_rng(0)
        # A sample nearly always settles it; only a suspect is examined whole.
        sample = rng.integers(size, size=_VACUITY_SAMPLE) if size > _VACUITY_SAMPLE else None
        if sample is not None and not self._useless_answer(sample, rng, trust_constant=False):
            return ""
        return self._useless_answer(np.arange(size), rng, trust_constant=True)

    def _useless_answer(self, indices: Array, rng: np.random.Generator, *, trust_constant: bool) -> str:
        value, tolerance = self.value.reshape(-1)[indices], self.tolerance.reshape(-1)[indices]
        answers = {"zeros": np.zeros_like(value)}
        if value.size >= _FEWEST_TO_SHUFFLE:
            answers["a shuffled answer"] = rng.permutation(value)
        for words, answer in answers.items():
            is_right = np.allclose(answer, value, rtol=2 * self._output.roundoff, atol=0, equal_nan=True)
            if not (is_right and trust_constant) and self._shares(answer, value, tolerance).max(initial=0) <= 1:
                return words
        return ""

    def _shares(self, actual: Array, value: Array, tolerance: Array) -> Array:
        if self._output.is_integer:
            return np.where(actual == value, 0.0, np.inf)
        with np.errstate(all="ignore"):
            shares: Array = np.abs(actual - value) / tolerance
            unsettled = ~np.isfinite(shares)
            if unsettled.any():
                overflows = np.isinf(actual) & (np.sign(actual) * value + tolerance > self._output.largest)
                agrees = (actual == value) | (np.isnan(actual) & np.isnan(value)) | overflows
                shares[unsettled] = np.where(agrees, 0.0, np.inf)[unsettled]
        return shares


def _tolerance(reference: Reference, value: Array, output: Format) -> Array:
    accumulate = number_format(reference.accumulate or ("float64" if output.name == "float64" else "float32"))
    terms = np.asarray(reference.terms, np.float64)
    # Independent roundings grow as the root of their number. Matrix units truncate, once for 16 terms, which grows
    # linearly. Neither can pass the worst case of one rounding a term.
    roundings = np.minimum(terms, 4 * np.sqrt(terms) + terms / 16) + 3
    # The reference's own float64 roundings count as well.
    per_magnitude = roundings * (accumulate.roundoff + 2.0**-53)
    if reference.compute is not None:
        per_magnitude = per_magnitude + 4 * number_format(reference.compute).roundoff
    size = np.abs(value)
    magnitude = size if reference.magnitude is None else np.maximum(np.abs(reference.magnitude), size)
    with np.errstate(invalid="ignore"):
        allowed = np.asarray(per_magnitude * magnitude + 2 * output.roundoff * size + output.underflow)
    # Where the answer is not finite, only the same non-finite value passes.
    allowed[~np.isfinite(allowed)] = 0.0
    return allowed


def vacuity_message(name: str, useless_answer: str) -> str:
    return (
        f"the tolerance of {name} is vacuous: {useless_answer} would pass. Use inputs that cancel less, "
        "a wider type, or smaller `terms` and `magnitude`"
    )


def assert_close(actual: Any, reference: Reference | Any, *, dtype: Any = None) -> float:
    """Assert that an array is within the derived tolerance, and return the share of it that was used.

    `actual` is a NumPy, CuPy or PyTorch array. `dtype` names its format when it holds raw bits.
    """
    __tracebackhide__ = True
    stored, output = _on_host(actual, dtype)
    expectation = Expectation(reference if isinstance(reference, Reference) else Reference(reference), output)
    if useless_answer := expectation.vacuity():
        raise AssertionError(vacuity_message("the output", useless_answer))
    judgement = expectation.judge(stored)
    if judgement.share > 1:
        raise AssertionError(f"{judgement.summary}\n{judgement.detail}")
    return judgement.share


def _on_host(array: Any, dtype: Any) -> tuple[Array, Format]:
    if hasattr(array, "detach"):
        output = number_format(dtype or str(array.dtype).removeprefix("torch."))
        tensor = array.detach().cpu()
        is_float = tensor.is_floating_point()
        return (output.encode(tensor.double().numpy()) if is_float else tensor.numpy()), output
    stored = np.asarray(array.get() if hasattr(array, "get") else array)
    output = number_format(dtype or stored.dtype)
    return stored.view(output.storage), output
