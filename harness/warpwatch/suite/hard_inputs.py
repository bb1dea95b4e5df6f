"""Random inputs on which more bugs show than on standard normal ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from warpwatch.suite.arrays import Input, Output
from warpwatch.suite.case import Skip
from warpwatch.suite.formats import Array, number_format

Arrays = Callable[[np.random.Generator], Mapping[str, Any]]


def hard_arrays(arrays: Arrays, kind: str, seed: Any) -> Mapping[str, Any]:
    """Calls `arrays` with a generator whose largest draw is of that kind. What is computed from a draw stays true."""
    plain = _Generator(seed)
    fraction_bits = min(filter(None, map(_fraction_bits, arrays(plain).values())), default=23)
    if not plain.sizes:
        raise Skip("`hard_inputs` changes what `rng.standard_normal`, `normal`, `random` or `uniform` draws: use one")
    hard = _Generator(seed)
    hard.kind, hard.chosen = kind, plain.sizes.index(max(plain.sizes))
    # A one-pass variance in that type loses most of its bits at this mean, and the values keep half of theirs.
    hard.shift = 2.0 ** (min(max(fraction_bits, 7), 40) / 2 - 1.5)
    return arrays(hard)


def _fraction_bits(described: Any) -> int | None:
    if isinstance(described, Output):
        return None if described.initial is None else number_format(described.dtype).fraction_bits
    if isinstance(described, Input):
        return number_format(described.dtype or np.asarray(described.values).dtype).fraction_bits
    return number_format(described.dtype).fraction_bits if isinstance(described, np.ndarray) else None


class _Generator(np.random.Generator):
    kind, chosen, shift = "", -1, 0.0

    def __init__(self, seed: Any) -> None:
        super().__init__(np.random.PCG64(seed))
        self.sizes: list[int] = []

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        drawn = super().standard_normal(size, dtype, out)
        if self._is_chosen(drawn):
            if self.kind == "shifted":
                drawn += self.shift
            elif self.kind == "wide":
                drawn *= self._scales(drawn.shape, -3, 1.5) * 10 ** super().uniform(-1, 0.5, drawn.shape)
            else:
                drawn[...] = np.rint(2 * drawn) / 2
                self._fill_first_row(drawn, 1.5)
        return drawn

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * self.standard_normal(size or np.broadcast(loc, scale).shape or None)

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        """A uniform draw stays inside its range."""
        drawn = super().random(size, dtype, out)
        if self._is_chosen(drawn):
            if self.kind == "shifted":
                drawn[...] = 0.75 + (drawn - 0.5) / max(self.shift, 4)
            elif self.kind == "wide":
                drawn *= self._scales(drawn.shape, -3, 0)
            else:
                drawn[...] = (np.floor(8 * drawn) + 0.5) / 8
                self._fill_first_row(drawn, 0.75)
        return drawn

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random(size or np.broadcast(low, high).shape or None)

    def _is_chosen(self, drawn: Any) -> bool:
        if np.ndim(drawn):
            self.sizes.append(drawn.size)
        return bool(np.ndim(drawn)) and len(self.sizes) - 1 == self.chosen

    def _scales(self, shape: tuple[int, ...], low: float, high: float) -> Array:
        """A power of ten for each row, or for each element of a vector."""
        return np.asarray(10 ** super().uniform(low, high, (*shape[:-1], 1) if shape[1:] else shape))

    @staticmethod
    def _fill_first_row(drawn: Array, value: float) -> None:
        if drawn.ndim > 1 and drawn.size > drawn.shape[-1]:
            drawn[(0,) * (drawn.ndim - 1)] = value
