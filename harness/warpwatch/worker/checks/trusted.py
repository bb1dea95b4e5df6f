"""Outputs that have been judged right before, on the same inputs, and so need no reference."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from warpwatch.suite.formats import Array
from warpwatch.worker.checks.buffers import Buffers


class TrustedAnswers:
    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self.readings: dict[str, dict[str, float]] = {}  # by digest

    def digest(self, outputs: Mapping[str, Array]) -> str:
        return _digest(outputs.values(), self.of_inputs)

    @cached_property
    def of_inputs(self) -> str:
        """A suite may draw from a generator that the seed does not reach."""
        scalars = [value for value in self._buffers.others.values() if isinstance(value, int | float | np.generic)]
        return _digest((given.array for given in self._buffers.stored().values()), repr(scalars))


def _digest(arrays: Iterable[Array], start: str) -> str:
    hashed = hashlib.sha256(start.encode())
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()
