"""The tabulated embedding in float64: the lookup, the padding's weights, the three formulas and the builder."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpwatch import Reference

Array = NDArray[Any]

COEFFICIENTS = 6
_HORNER_ROUNDINGS = 2 * COEFFICIENTS
_ELEMENTS_AT_A_TIME = 1 << 18


@dataclass(frozen=True)
class Range:
    """Rows are `fine` wide from `lower` to `upper`, and `coarse` wide from there to `limit`."""

    lower: float
    upper: float
    limit: float
    fine: float
    coarse: float

    def row_counts(self, dtype: str) -> tuple[int, int]:
        """Fine rows, and all rows."""
        lower, upper, limit, fine, coarse = np.array(astuple(self), dtype)
        fine_rows = int((upper - lower) / fine)
        return fine_rows, fine_rows + int((np.nextafter(limit, upper) - upper) / coarse) + 1

    def knots(self, dtype: str) -> Array:
        fine_rows, rows = self.row_counts(dtype)
        fine = self.lower + self.fine * np.arange(fine_rows)
        return np.concatenate([fine, self.upper + self.coarse * np.arange(rows - fine_rows + 1)])

    def locate(self, x: Array, dtype: str) -> tuple[Array, Array, Array]:
        """Row, offset and overshoot. The row is chosen in `dtype`: on a knot, a rounding decides it."""
        lower, upper, limit, fine, coarse = np.array(astuple(self), dtype)
        is_fine = x < upper
        start, stride = np.where(is_fine, lower, upper), np.where(is_fine, fine, coarse)
        within = np.clip(np.nan_to_num(x).astype(dtype), lower, np.nextafter(limit, upper))
        steps = np.trunc((within - start) / stride).astype(np.float64)
        inside = np.clip(x, float(lower), float(limit))
        row = steps.astype(np.intp) + np.where(is_fine, 0, self.row_counts(dtype)[0])
        return row, inside - (steps * stride + start), x - inside


def build(span: Range, dtype: str, samples: Array) -> Reference:
    """The table through samples[knot, channel] = (f, f′, f″)."""
    fine_rows, rows = span.row_counts(dtype)
    s = np.where(np.arange(rows) < fine_rows, span.fine, span.coarse)[:, None]

    def quintic(f: Array, minus: int) -> Array:
        (f0, d0, c0), (f1, d1, c1) = np.moveaxis(f[:-1], -1, 0), np.moveaxis(f[1:], -1, 0)
        a = f1 + minus * (f0 + d0 * s + c0 * s * s / 2)
        b = (d1 + minus * (d0 + c0 * s)) * s
        c = (c1 + minus * c0) * s * s
        cubic, quartic = 10 * a + minus * 4 * b + c / 2, 7 * b + minus * (15 * a + c)
        highest = 6 * a + minus * 3 * b + c / 2
        return np.stack([f0, d0, c0 / 2, cubic / s**3, quartic / s**4, highest / s**5], axis=-1)

    return Reference(quintic(samples, -1), terms=16, magnitude=quintic(np.abs(samples), 1), accumulate="float64")


def weights(em_x: Array, em: Array, is_sorted: bool) -> Array:
    slots = em_x.shape[1]
    if not is_sorted or slots == 0:
        return np.ones(em_x.shape)
    is_padding = (em_x == em_x[:, -1:]) & ~em[..., 1:].any(axis=-1)
    first = np.where(is_padding.any(axis=1), is_padding.argmax(axis=1), slots)[:, None]
    slot = np.arange(slots)
    return np.where(slot < first, 1.0, np.where(slot == first, slots - first, 0.0))


@dataclass(frozen=True)
class _Factors:
    """Of some atoms, each [atoms, slots, channels]: w·G, w·G′ and h."""

    value: Array
    slope: Array
    h: Array | float


@dataclass(frozen=True)
class Embedding:
    """The inputs that the three operations share."""

    span: Range
    dtype: str
    table: Array
    em_x: Array
    em: Array
    two_embed: Array | None = None
    is_sorted: bool = True

    def forward(self) -> Reference:
        def formula(g: _Factors, em: Array) -> list[Array]:
            return [em.swapaxes(1, 2) @ (g.h * g.value)]

        return self._references(formula, [self.em], [self.em_x.shape[1]])[0]

    def grad(self, dy: Array) -> dict[str, Reference]:
        def formula(g: _Factors, em: Array, dy: Array) -> list[Array]:
            q = em @ dy
            gradients = [(g.h * g.slope * q).sum(axis=2), (g.h * g.value) @ dy.swapaxes(1, 2)]
            return gradients if self.two_embed is None else [*gradients, g.value * q]

        channels = self.table.shape[1]
        references = self._references(formula, [self.em, dy], [4 * channels, channels, 4])
        return dict(zip(("dy_dem_x", "dy_dem", "dy_dtwo"), references, strict=False))

    def grad_grad(self, v_em_x: Array, v_em: Array, v_two: Array | None = None) -> Reference:
        def formula(g: _Factors, em: Array, v_em_x: Array, v_em: Array, v_two: Array | float = 0.0) -> list[Array]:
            change = g.h * g.slope * v_em_x[..., None] + g.value * v_two
            return [v_em.swapaxes(1, 2) @ (g.h * g.value) + em.swapaxes(1, 2) @ change]

        operands = [self.em, v_em_x, v_em] + ([] if v_two is None else [v_two])
        return self._references(formula, operands, [3 * self.em_x.shape[1]])[0]

    def _references(
        self, formula: Callable[..., list[Array]], operands: list[Array], terms: list[int]
    ) -> list[Reference]:
        """Every formula is a sum of products, so on its factors' sizes it gives its own magnitude."""
        atoms, slots = self.em_x.shape
        step = max(1, _ELEMENTS_AT_A_TIME // max(1, slots * self.table.shape[1]))
        by_power = np.ascontiguousarray(self.table.swapaxes(1, 2))
        bounds = self._bounds(by_power)

        def part(start: int) -> tuple[list[Array], list[Array]]:
            some = slice(start, start + step)
            factors, sizes = self._factors(some, by_power, bounds)
            values = formula(factors, *(operand[some] for operand in operands))
            return values, formula(sizes, *(np.abs(operand[some]) for operand in operands))

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            values, sizes = zip(*pool.map(part, range(0, max(atoms, 1), step)), strict=True)
        return [
            Reference(np.concatenate(value), terms=count + _HORNER_ROUNDINGS, magnitude=np.concatenate(size))
            for value, size, count in zip(zip(*values, strict=True), zip(*sizes, strict=True), terms, strict=False)
        ]

    def _bounds(self, by_power: Array) -> tuple[Array, Array]:
        """The largest terms of P and P′ in each row. The offset is off by a rounding of the knot, which moves both."""
        fine_rows, rows = self.span.row_counts(self.dtype)
        stride = np.where(np.arange(rows) < fine_rows, self.span.fine, self.span.coarse)
        size = np.abs(by_power[:rows])
        value, slope, curvature = np.moveaxis(_powers(stride, derivatives=2) @ size, 1, 0)
        reach = np.abs(self.span.knots(self.dtype)[:-1, None]) + abs(self.span.lower)
        # That is one rounding, where the tolerance counts at least those of Horner's rule.
        reach /= _HORNER_ROUNDINGS / 2
        return value + reach * slope, slope + reach * curvature

    def _factors(self, some: slice, by_power: Array, bounds: tuple[Array, Array]) -> tuple[_Factors, _Factors]:
        row, offset, overshoot = self.span.locate(self.em_x[some], self.dtype)
        w = weights(self.em_x[some], self.em[some], self.is_sorted)[..., None]
        powers = _powers(offset, derivatives=1)
        powers[..., 0, :] += overshoot[..., None] * powers[..., 1, :]
        value, slope = np.moveaxis((w[..., None] * powers) @ by_power[row], 2, 0)
        slope_size = w * bounds[1][row]
        value_size = w * bounds[0][row] + np.abs(overshoot)[..., None] * slope_size
        two = 0.0 if self.two_embed is None else self.two_embed[some]
        return _Factors(value, slope, 1 + two), _Factors(value_size, slope_size, 1 + np.abs(two))


def _powers(offset: Array, derivatives: int) -> Array:
    """[..., n, k] is the nth derivative of dᵏ."""
    powers = np.zeros((*offset.shape, derivatives + 1, COEFFICIENTS))
    powers[..., 0, 0] = 1
    for k in range(1, COEFFICIENTS):
        powers[..., 0, k] = powers[..., 0, k - 1] * offset
        powers[..., 1:, k] = k * powers[..., :-1, k - 1]
    return powers
