"""An integer output must be exact, but where it was rounded from a number at a tie, it may fall either way."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from warpwatch.suite.accuracy.diagnosis import diagnose_integers
from warpwatch.suite.accuracy.expectation import Expectation, Judgement
from warpwatch.suite.accuracy.formula import Formula
from warpwatch.suite.accuracy.mismatch import describe_mismatch
from warpwatch.suite.accuracy.placement import fetched
from warpwatch.suite.formats import Array, Format
from warpwatch.suite.tolerance import Reference


class IntegerExpectation(Expectation):
    """The reference may round the answer itself or leave that undone. `slack` gives the error before the rounding."""

    def __init__(self, formula: Formula, name: str, precision: Format | None, slack: Callable[[], Array]) -> None:
        self._formula, self._name, self._precision, self._slack = formula, name, precision, slack
        answer = formula.answers[name]
        self._is_exact = isinstance(answer, Reference) and answer.exact
        self._given = np.asarray(answer.value if isinstance(answer, Reference) else fetched(answer), order="C")
        self.value = np.rint(self._given) if self._given.dtype.kind == "f" else self._given
        self.tolerance = np.broadcast_to(0.0, self.value.shape)

    def _judge(self, stored: Array, name: str) -> Judgement:
        stored = fetched(stored)
        wrong = stored != self.value
        if wrong.any() and not self._is_exact:
            low, high = self._at_ties
            wrong &= ~((low <= stored) & (stored <= high))
        if not wrong.any():
            return Judgement(0.0)
        shares = np.where(wrong, np.inf, 0.0).reshape(-1)
        summary, detail = describe_mismatch(name, stored, self.value, self.tolerance, shares)
        found = diagnose_integers(stored, self.value, np.asarray(wrong))
        summary = f"{summary}; it looks like {found.name}" if found.name else summary
        return Judgement(np.inf, summary, f"{detail}\n{found.advice}".strip())

    @cached_property
    def _at_ties(self) -> tuple[Array, Array]:
        """The least and the greatest right value of each element."""
        if np.array_equal(self._given, self.value, equal_nan=self._given.dtype.kind == "f"):
            answers = [self.value, *map(fetched, self._formula.at_ties(self._name, self._precision))]
            return np.minimum.reduce(answers), np.maximum.reduce(answers)
        reach = 0.5 + fetched(self._slack())
        return np.ceil(self._given - reach), np.floor(self._given + reach)
