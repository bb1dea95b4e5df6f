"""What a benchmark can say about how close its answer must be. By default that is measured from the plain formula."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any


@dataclass(frozen=True)
class Reference:
    """The float64 answer for one output. Each element is a sum of `terms` terms, whose sizes add up to `magnitude`.

    `accumulate` is the type of the running sum: by default float32, or float64 for a float64 output. `compute` is a
    narrower type to which each term's factors are rounded, if any. `exact` demands the correctly rounded answer.
    `negligible` says that the answer is smaller than its rounding error on purpose, so that zeros may pass.
    `matrix_unit` says whether one makes the sum; by default, if the types and the shapes are a matrix product's.
    """

    value: Any
    _: KW_ONLY
    terms: Any = 1
    magnitude: Any = None
    accumulate: Any = None
    compute: Any = None
    exact: bool = False
    negligible: bool = False
    matrix_unit: bool | None = None


@dataclass(frozen=True)
class Tolerance:
    """Each element may be off by `atol + rtol * abs(answer)`, in place of the derived tolerance.

    Or name a `precision`, such as "tfloat32", to which the kernel rounds on purpose: the tolerance is derived for that.
    """

    rtol: float | None = None
    atol: float | None = None
    _: KW_ONLY
    precision: str | None = None

    def __post_init__(self) -> None:
        given = [number for number in (self.rtol, self.atol) if number is not None]
        if bool(given) == (self.precision is not None):
            raise ValueError('Tolerance takes rtol and atol, or else a precision such as "tfloat32"')
        if not all(isinstance(number, Real) and 0 <= float(number) < math.inf for number in given):
            raise ValueError(f"Tolerance needs finite numbers of 0 or more, not rtol={self.rtol!r}, atol={self.atol!r}")

    def __str__(self) -> str:
        if self.precision is not None:
            return f"Tolerance(precision={self.precision!r})"
        return f"Tolerance(rtol={self.rtol or 0:g}, atol={self.atol or 0:g})"


def described(setting: object) -> str:
    """A benchmark's `tolerance` in words. Anything but Tolerances is an attribute with a purpose of its own."""
    if isinstance(setting, Mapping) and all(isinstance(one, Tolerance) for one in setting.values()):
        return ", ".join(f"{one} for {key}" for key, one in setting.items())
    return str(setting) if isinstance(setting, Tolerance) else ""
