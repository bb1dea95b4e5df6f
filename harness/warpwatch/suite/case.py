"""One set of a benchmark's parameters, and the work that it does."""

import ast
import copy
import itertools
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

HARD_INPUTS = ("shifted", "wide", "repeated")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class Skip(NotImplementedError):
    """Raise from any method of a benchmark to skip the case, with the reason. Stock asv skips it too."""


class AbsentError(Skip):
    """The build lacks what the case launches. That skips an older commit, and counts against a newer one."""


class SuiteError(ValueError):
    """A benchmark's parts do not fit together. The message says how, so no traceback is shown."""


class Case:
    """Parameters, read back as attributes: `Case(m=1, k=4096).k`.

    `timed=False` makes a case that is only checked. `emulate` overrides the choice, made from the case's work,
    of whether it is small enough for an emulated cell.
    """

    def __init__(self, *, timed: bool = True, emulate: bool | None = None, **params: Any) -> None:
        self.timed = timed
        self.emulate = emulate
        self._params = params
        self._hard_inputs = ""  # the kind, in a copy that `hard_inputs` has made

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._params:
            raise AttributeError(f"this case has no parameter {name!r}")
        return self._params[name]

    def get(self, name: str, default: Any = None) -> Any:
        """A parameter that only some cases give."""
        return self._params.get(name, default)

    def __repr__(self) -> str:
        words = [f"{name}={_label(value)}" for name, value in self._params.items()]
        return ", ".join([*words, f"inputs={self._hard_inputs}"] if self._hard_inputs else words)


def grid(**axes: Any) -> list[Case]:
    """A Case for each combination of the values, the last name changing fastest. A lone value needs no list."""
    lists = [list(a) if isinstance(a, Iterable) and not isinstance(a, str | bytes) else [a] for a in axes.values()]
    if empty := [name for name, values in zip(axes, lists, strict=True) if not values]:
        raise ValueError(f"grid: {empty[0]} has no value, so there would be no case. Give it one")
    return [Case(**dict(zip(axes, values, strict=True))) for values in itertools.product(*lists)]


def with_hard_inputs(cases: Iterable[Case], setting: bool | Sequence[str]) -> list[Case]:
    """The cases, and then an untimed copy of each for each kind of input that the setting names."""
    kinds = HARD_INPUTS if setting is True else [setting] if isinstance(setting, str) else setting or ()
    if unknown := next((kind for kind in kinds if kind not in HARD_INPUTS), None):
        raise ValueError(
            f"hard_inputs: {unknown!r} is no kind of input. Write True, or a list of {', '.join(HARD_INPUTS)}"
        )
    listed = list(cases)
    for case, kind in itertools.product([case for case in listed if isinstance(case, Case)], kinds):
        listed.append(hard := copy.copy(case))
        hard.timed, hard._hard_inputs = False, kind
    return listed


def _label(value: Any, *, nested: bool = False) -> str:
    """A parameter's value in words that are the same in every process, since they name the case's history."""
    if isinstance(value, set | frozenset) and not all(isinstance(member, int | float) for member in value):
        return "{" + ", ".join(sorted(_label(member, nested=True) for member in value)) + "}"
    text = str(getattr(value, "__name__", value))
    if not _ADDRESS.search(text):
        return text
    if isinstance(value, list | tuple):
        return "(" + ", ".join(_label(member, nested=nested) for member in value) + ")"
    if text == object.__repr__(value):
        public = {} if nested else {n: v for n, v in getattr(value, "__dict__", {}).items() if not n.startswith("_")}
        return f"{type(value).__name__}({', '.join(f'{n}={_label(v, nested=True)}' for n, v in public.items())})"
    return _ADDRESS.sub("", text)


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
