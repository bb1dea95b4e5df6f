"""One set of a benchmark's parameters, and the work that it does."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


class Skip(NotImplementedError):
    """Raise from any method of a benchmark to skip the case, with the reason. Stock asv skips it too."""


class Case:
    """Parameters, read back as attributes: `Case(m=1, k=4096).k`.

    `timed=False` makes a case that is only checked. `emulate` overrides the choice, made from the case's work,
    of whether it is small enough for an emulated cell.
    """

    def __init__(self, *, timed: bool = True, emulate: bool | None = None, **params: Any) -> None:
        self.timed = timed
        self.emulate = emulate
        self._params = params

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._params:
            raise AttributeError(f"this case has no parameter {name!r}")
        return self._params[name]

    def get(self, name: str, default: Any = None) -> Any:
        """A parameter that only some cases give."""
        return self._params.get(name, default)

    def __repr__(self) -> str:
        return ", ".join(f"{name}={getattr(value, '__name__', value)}" for name, value in self._params.items())


@dataclass(frozen=True)
class Work:
    """What one launch must do: operations, and bytes read plus written. `dtype` chooses the peak to compare with."""

    flops: float = 0
    bytes: float = 0
    dtype: Any = "float32"


def without_quotes(axis: Sequence[str]) -> list[str]:
    """Takes the quotes off the reprs of an asv parameter's values, unless that would merge two, such as '1' and 1."""
    plain = list(axis)
    for index, text in enumerate(axis):
        if text.startswith(("'", '"', "u'")) and text.endswith(("'", '"')) and len(text) < 10_000:
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
                plain[index] = value if isinstance(value := ast.literal_eval(text), str) else text
    return plain if len(set(plain)) == len(axis) else list(axis)
