"""Arrays that let us watch a NumPy formula's sums and roundings, and do them as a fair kernel might."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from warpwatch.suite.accuracy.placement import module_of, size_of
from warpwatch.suite.formats import Array

_PRODUCTS = {"dot", "vdot", "inner", "tensordot", "einsum", "convolve", "correlate"}
_SERIAL = (np.add, np.multiply, np.logaddexp)
# Where each rounding to an integer changes its answer: at the halves, or at the integers.
_TIES = {np.rint: 0.5, np.floor: 0.0, np.ceil: 0.0, np.trunc: 0.0}
LONGEST_SERIAL_SUM = 1 << 15  # no fair kernel gives one thread more terms
_FEW = 64
_MANY_ROWS = 256  # of which a quarter show what a serial sum loses
_SIGNS = 65_521


@dataclass
class Trace:
    """One evaluation: how it is to be disturbed, and what was seen in it."""

    term_roundoff: float = 0.0  # with this, sums are moved by what other orders and rounded terms would cost
    draw: int = 0  # draws 0 and 1 move each sum in opposite directions, and so on
    tie_width: float = 0.0  # with this, what lies so near a tie is rounded down in draw 0, and up in draw 1

    longest: int = 1  # of the sums
    longest_product: int = 0
    unseen: int = 0  # the longest sum that it may have made out of our sight
    has_reduction: bool = False
    has_rounding: bool = False
    factors: set[float] = field(default_factory=set)  # the constants that it multiplies or divides by

    def note_factors(self, operands: Iterable[Any]) -> None:
        if len(self.factors) < _FEW:
            self.factors |= {float(one) for one in operands if isinstance(one, int | float | np.integer | np.floating)}

    def follow(self, array: Array) -> Array:
        return array.view(self._array_type)

    @cached_property
    def _array_type(self) -> "type[Traced]":
        return type("Traced", (Traced,), {"evaluation": self})


class Traced(np.ndarray[Any, Any]):
    evaluation: ClassVar[Trace]  # NumPy has a method named `trace`

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        trace, out = self.evaluation, options.get("out")
        plain, options = _plain(inputs), {name: _plain(option) for name, option in options.items()}
        if ufunc in _TIES and method == "__call__":
            trace.has_rounding = True
            is_nudged = trace.tie_width and np.asarray(plain[0]).dtype.kind == "f"
            plain = (across_ties(trace, np.asarray(plain[0]), _TIES[ufunc]),) if is_nudged else plain
        if ufunc in (np.multiply, np.divide):
            trace.note_factors(inputs)
        result = getattr(ufunc, method)(*plain, **options)
        trace.has_reduction |= method != "__call__" and method != "outer"
        if ufunc is np.matmul:
            result = _product(trace, result, np.shape(plain[0])[-1], lambda: np.matmul(*map(np.square, plain)))
        elif method == "reduce" and ufunc in _SERIAL and np.size(result):
            trace.longest = max(trace.longest, terms := np.size(plain[0]) // np.size(result))
            if (
                ufunc is np.add
                and options.keys() <= {"axis", "dtype", "keepdims", "where"}
                and options.get("where", True) is True
            ):
                result = _sum(trace, np.asarray(plain[0]), result, terms, options.get("axis", 0))
        elif method == "accumulate" and ufunc in _SERIAL:
            trace.longest = max(trace.longest, np.shape(plain[0])[options.get("axis", 0)])
        return (out[0] if len(out) == 1 else out) if out else self._followed(result)

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, options: Any) -> Any:
        result = super().__array_function__(function, types, arguments, options)
        operands = [one for one in _plain(arguments) if isinstance(one, np.ndarray)]
        if function.__name__ in _PRODUCTS and np.size(result) and "out" not in options:
            terms = _terms(arguments[0], operands, np.size(result))
            squared = (
                [np.square(one) if isinstance(one, np.ndarray) else one for one in _plain(arguments)]
                if np.size(result) < _FEW
                else ()
            )
            result = _product(self.evaluation, _plain(result), terms, lambda: function(*squared, **options))
        elif function.__module__.startswith(("numpy.linalg", "numpy.fft")) and operands:
            self.evaluation.has_reduction = True
            self.evaluation.unseen = max(self.evaluation.unseen, *operands[0].shape, 1)
        return self._followed(result)

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other) if out is None else np.dot(self, other, out)

    def _followed(self, result: Any) -> Any:
        if isinstance(result, np.floating) or (type(result) is np.ndarray and result.dtype.kind == "f"):
            return np.asarray(result).view(type(self))
        return type(result)(map(self._followed, result)) if type(result) in (tuple, list) else result


def _plain(given: Any) -> Any:
    if type(given) in (tuple, list):
        return type(given)(map(_plain, given))
    return given.view(np.ndarray) if isinstance(given, Traced) else given


def _terms(first: Any, operands: list[Array], size: int) -> int:
    """How many terms each element of a product has: by einsum's letters, or else as if it were one of two matrices."""
    if isinstance(first, str) and "..." not in first:
        named = zip(first.replace(" ", "").partition("->")[0].split(","), operands, strict=False)
        lengths = {letter: n for letters, one in named for letter, n in zip(letters, one.shape, strict=False)}
        return max(1, math.prod(lengths.values()) // size)
    return max(1, round(math.sqrt(math.prod(one.size for one in operands[:2]) / size)))


def _sum(trace: Trace, terms: Array, result: Any, count: int, axis: Any) -> Any:
    if not trace.term_roundoff or terms.dtype.kind != "f" or count < 2 or _is_count(result):
        return result
    axes = np.atleast_1d(range(terms.ndim) if axis is None else axis).tolist()
    rows = np.moveaxis(terms, axes, range(-len(axes), 0)).reshape(-1, count)
    if not trace.draw:
        # One term after another is the worst fair order, and loses small terms in a way that no model of noise does.
        some = slice(None, None, 1 if len(rows) < _MANY_ROWS else 4)
        runs = (rows[some, start : start + LONGEST_SERIAL_SUM] for start in range(0, count, LONGEST_SERIAL_SUM))
        result = np.array(result, order="C")
        result.reshape(-1)[some] = sum(np.add.accumulate(run, 1)[:, -1] for run in runs)
    spread = np.sqrt(np.einsum("ij,ij->i", rows, rows)).reshape(np.shape(result))
    return _moved(trace, result, count, spread, trace.term_roundoff * spread)


def _product(trace: Trace, result: Any, terms: int, of_squares: Callable[[], Any]) -> Any:
    trace.has_reduction = True
    trace.longest, trace.longest_product = max(trace.longest, terms), max(trace.longest_product, terms)
    if not trace.term_roundoff or np.asarray(result).dtype.kind != "f" or not np.size(result):
        return result
    if np.size(result) < _FEW:
        spread = np.sqrt(of_squares())
        return _moved(trace, result, terms, spread, trace.term_roundoff * spread)
    # Among many elements, the others of its row tell how large an element's terms are.
    spread = np.sqrt(np.einsum("...i,...i->...", result, result) / result.shape[-1])[..., None]
    return _moved(trace, result, terms, spread, 0.0)


def _moved(trace: Trace, result: Any, terms: int, spread: Any, of_terms: Any) -> Any:
    """Adds the typical error of a serial sum, whose partial sums are about as large as its result or its spread."""
    result = np.asarray(result)
    spread, of_terms = (np.nan_to_num(one, nan=0, posinf=0) for one in (spread, of_terms))
    per_size = 0.3 * math.sqrt(terms) * float(np.finfo(result.dtype).eps) / 2
    noise = np.abs(result) * per_size
    noise += (spread * per_size + of_terms).astype(result.dtype)
    noise *= np.resize(_signs(trace.draw // 2), result.shape)
    return np.where(np.isfinite(result), result - noise if trace.draw % 2 else result + noise, result)


def _is_count(result: Any) -> bool:
    """A sum of ones is exact in any order, and the formula may use it as a length."""
    return bool(np.all((np.abs(result) < 1 << 16) & (np.rint(result) == result)))


@cache
def _signs(seed: int) -> Array:
    return np.asarray(np.random.default_rng(seed).integers(2, size=_SIGNS) * 2 - 1, np.float32)


def across_ties(trace: Trace, values: Any, tie: float) -> Any:
    """Moves the floats that lie near a tie to one side of it."""
    if not size_of(values):
        return values
    xp = module_of(values)
    sizes = xp.abs(xp.nan_to_num(values, posinf=0, neginf=0))
    # A zero point that is subtracted leaves an error that does not shrink with the value.
    width = trace.tie_width * (1 + math.sqrt(trace.longest - 1) / 4) * (sizes + sizes.mean() / 4)
    nearest = xp.round(values - tie) + tie
    is_tied = (xp.abs(values - nearest) <= width) & (values != 0)
    return xp.where(is_tied, nearest + (0.25 if trace.draw else -0.25), values)
