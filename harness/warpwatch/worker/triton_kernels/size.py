"""Which launches are too large to interpret. Steps are counted, not seconds, so that every machine agrees."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpwatch.suite.case import Skip

MOST_STEPS = 250_000
_ELEMENTS_A_STEP = 4096  # NumPy takes about as long over so many as Python takes to start an operation
_any_size = [False]


@contextmanager
def any_size(wanted: bool) -> Iterator[None]:
    """While it lasts, and if `wanted`, no launch is too large."""
    _any_size.append(wanted)
    try:
        yield
    finally:
        _any_size.pop()


class Steps:
    """Counts the operations of one launch."""

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self.taken = 0.0

    def add(self, elements: int) -> None:
        self.taken += 1 + elements / _ELEMENTS_A_STEP

    def check(self, to_come: float = 0.0) -> None:
        if self.taken + to_come > MOST_STEPS and not _any_size[-1]:
            raise Skip(f"too large to emulate: {self._kernel} needs a smaller case, or Case(emulate=True)")
