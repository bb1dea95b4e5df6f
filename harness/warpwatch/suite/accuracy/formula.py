"""A benchmark's reference: its answers in float64, and what it gives when it is computed as a kernel would."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from warpwatch.suite.accuracy.bounds import TYPICAL_ROUNDING, rows_of
from warpwatch.suite.accuracy.disturbing import disturbed
from warpwatch.suite.accuracy.placement import as_type, copy_of, decoded, module_of, size_of
from warpwatch.suite.accuracy.tracing import Trace, Traced
from warpwatch.suite.case import SuiteError
from warpwatch.suite.formats import Array, Format, number_format
from warpwatch.suite.tolerance import Reference

FLOAT32, FLOAT64 = number_format("float32"), number_format("float64")
# Kernels widen 8-bit floats before they compute with them.
_COARSEST = number_format("float16")
FEW_ELEMENTS, _FEW_ROWS = 64, 16
_CHEAP = 1 << 18  # input elements, up to which each draw rounds them anew
_TIE_ROUNDINGS = 8

# Has a framework compute in that type, and note in the trace what it does.
Watch = Callable[[Trace, Format], AbstractContextManager[Any]]


class Stored(NamedTuple):
    """An input as the kernel gets it."""

    array: Array
    format: Format


@dataclass(frozen=True)
class Deviations:
    """How far the formula moved, in each of a few draws."""

    draws: list[dict[str, Array]]  # the answers of each
    trace: Trace
    roundoff: float  # the largest that the inputs were disturbed by
    arithmetic: Format


class Formula:
    """`as_it_stands` has the answers in the kernel's own types, where the reference can be run in those."""

    cancels = False  # a fair kernel may take differences where the formula has an exact zero, as for a gradient

    def __init__(
        self,
        reference: Callable[[Mapping[str, Any]], Any],
        inputs: Mapping[str, Stored],
        outputs: Mapping[str, Format],
        as_it_stands: Mapping[str, Any] | None = None,
        watch: Watch | None = None,
    ) -> None:
        self._reference, self.inputs, self.outputs = reference, inputs, outputs
        self.as_it_stands, self._watch = as_it_stands or {}, watch
        self._floats = {name: given for name, given in inputs.items() if not given.format.is_integer}
        with watch(Trace(), FLOAT64) if watch else nullcontext():
            self.answers = self._evaluate({})
        self._deviations: dict[Format | None, Deviations] = {}

    def deviations(self, precision: Format | None) -> Deviations:
        if precision not in self._deviations:
            self._deviations[precision] = self._measure(precision)
        return self._deviations[precision]

    def at_ties(self, name: str, precision: Format | None) -> list[Array]:
        """The answer if every rounding that is within a kernel's error of a tie goes down, and if it goes up."""
        width = 4 * precision.roundoff if precision else _TIE_ROUNDINGS * self._arithmetic.roundoff
        exact = {key: decoded(*given) for key, given in self._floats.items()}
        answers = (self._traced(exact, Trace(draw=draw, tie_width=width), FLOAT64) for draw in (0, 1))
        own = [decoded(self.as_it_stands[name], self.outputs[name])] if self.as_it_stands else []
        return [*(_plain(answer[name]) for answer in answers if answer), *own]

    @cached_property
    def _arithmetic(self) -> Format:
        formats = [*self.outputs.values(), *(given.format for given in self._floats.values())]
        return FLOAT64 if FLOAT64 in formats else FLOAT32

    def _measure(self, precision: Format | None) -> Deviations:
        levels = {name: _level(given, precision) for name, given in self._floats.items()}
        roundoff = max((level.roundoff for level in levels.values()), default=self._arithmetic.roundoff)
        shapes = [np.shape(answer) for answer in self.answers.values() if not isinstance(answer, Reference)]
        is_cheap = sum(size_of(given.array) for given in self._floats.values()) <= _CHEAP
        traces: list[Trace] = []
        draws, inputs = [], {}
        while not traces or len(traces) < _draws_needed(shapes, traces[0]):
            draw = len(traces)
            if not draw or (is_cheap and not draw % 2):
                inputs = {n: disturbed(*given, levels[n], self._arithmetic, draw) for n, given in self._floats.items()}
            traces.append(Trace(TYPICAL_ROUNDING * roundoff, draw))
            answers = self._traced(inputs, traces[-1], self._arithmetic) or self._untraced(inputs, traces[-1])
            draws.append({name: _plain(answer) for name, answer in answers.items()})
        return Deviations([one for one in draws if one], traces[0], roundoff, self._arithmetic)

    def _traced(self, floats: Mapping[str, Array], trace: Trace, arithmetic: Format) -> dict[str, Any]:
        if self._watch:
            with self._watch(trace, arithmetic):
                return self._attempt({name: copy_of(array) for name, array in floats.items()})
        if any(module_of(array) is not np for array in floats.values()):
            return {}
        answers = self._attempt({name: trace.follow(array.copy()) for name, array in floats.items()})
        is_float = (answer for name, answer in answers.items() if not self.outputs[name].is_integer)
        if not all(isinstance(_value(answer), Traced) for answer in is_float):
            self._assume_sums(trace)
        return answers

    def _untraced(self, floats: Mapping[str, Array], trace: Trace) -> dict[str, Any]:
        """For a formula that takes only plain arrays, or only float64."""
        self._assume_sums(trace)
        as_given = self._attempt({name: copy_of(array) for name, array in floats.items()})
        return as_given or self._attempt({name: copy_of(as_type(array, "float64")) for name, array in floats.items()})

    def _assume_sums(self, trace: Trace) -> None:
        """Where the formula has left NumPy, its sums may be as long as the shapes allow."""
        smallest = max(1, min(size_of(_value(answer)) for answer in self.answers.values()))
        lengths = [n for given in self._floats.values() for n in (*given.array.shape, size_of(given.array) // smallest)]
        trace.unseen, trace.has_reduction = max([trace.unseen, *lengths]), True

    def _attempt(self, floats: Mapping[str, Array]) -> dict[str, Any]:
        """The answers for other inputs. It has worked on the real ones, so a failure says only that it cannot vary."""
        try:
            with np.errstate(all="ignore"):
                answers = self._evaluate(floats)
        except Exception:
            return {}
        is_alike = all(np.shape(_value(answers[name])) == np.shape(_value(a)) for name, a in self.answers.items())
        return answers if is_alike else {}

    def _evaluate(self, floats: Mapping[str, Array]) -> dict[str, Any]:
        others = (name for name in self.inputs if name not in floats)
        exact = {name: decoded(copy_of(self.inputs[name].array), self.inputs[name].format) for name in others}
        given = self._reference({**exact, **floats})
        if not isinstance(given, Mapping) and len(self.outputs) == 1:
            given = dict.fromkeys(self.outputs, given)
        if not isinstance(given, Mapping) or given.keys() != self.outputs.keys():
            raise SuiteError(f"`reference` must return a dict with an entry for each of {', '.join(self.outputs)}")
        if missing := [name for name, answer in given.items() if not _is_real(_plain(answer))]:
            raise SuiteError(f"`reference` must return real numbers for {missing[0]}, not {given[missing[0]]!r:.60}")
        return dict(given)


def _value(answer: Any) -> Any:
    return answer.value if isinstance(answer, Reference) else answer


def _plain(answer: Any) -> Any:
    return np.asarray(_value(answer)) if module_of(answer) is np else answer


def _is_real(array: Any) -> bool:
    return module_of(array) is not np or array.dtype.kind in "fiub"


def _draws_needed(shapes: list[tuple[int, ...]], first: Trace) -> int:
    """One draw tells the size of the errors where there are many elements to pool, and few elements need more."""
    if any(np.prod(shape) < FEW_ELEMENTS for shape in shapes):
        return 4
    return 2 if first.has_reduction and any(rows_of(shape)[0] < _FEW_ROWS for shape in shapes) else 1


def _level(given: Stored, precision: Format | None) -> Format:
    own = given.format if given.format.storage.itemsize > 1 else _COARSEST
    return precision if precision and precision.roundoff > own.roundoff else own
