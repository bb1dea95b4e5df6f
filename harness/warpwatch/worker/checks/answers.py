"""Judges a case's outputs, by its reference or by its own judge."""

import math
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from warpwatch.metrics import DERIVED_ERROR, ERROR, PRECISION_LOSS
from warpwatch.suite.accuracy.expectation import Expectation
from warpwatch.suite.accuracy.placement import module_of
from warpwatch.suite.case import Skip
from warpwatch.suite.formats import Array
from warpwatch.worker.checks.buffer import FINITE_POISON, NAN_POISON
from warpwatch.worker.protocol import CaseError

# An exact answer has no derived tolerance, and a metric must be finite.
_LARGEST_SHARE = 1e9


class Answers(ABC):
    @abstractmethod
    def readings(self, outputs: Mapping[str, Array]) -> dict[str, float]:
        """Raises if these outputs are wrong. Returns their metrics, `error` first."""

    def tolerance(self, name: str) -> Array | None:
        return None


class Referenced(Answers):
    def __init__(
        self, expectations: Mapping[str, Expectation], may_be_vacuous: Collection[str] = (), *, is_hard: bool = False
    ) -> None:
        self._expectations = expectations
        for name, expectation in expectations.items():
            if name not in may_be_vacuous and (problem := expectation.vacuity(name)):
                # Hard inputs can make an operation so ill-conditioned that no kernel could be told from another.
                raise (
                    Skip(f"on these inputs the tolerance of {name} is vacuous")
                    if is_hard
                    else CaseError("wrong", problem)
                )

    def readings(self, outputs: Mapping[str, Array]) -> dict[str, float]:
        worst = {ERROR.name: 0.0}
        for name, output in outputs.items():
            found = self._expectations[name].judge(output, name)
            if found.share > 1:
                raise CaseError(
                    "wrong", found.summary, found.detail, found.share if math.isfinite(found.share) else None
                )
            values = (
                (ERROR, found.share),
                (PRECISION_LOSS, found.precision_loss),
                (DERIVED_ERROR, found.derived_share),
            )
            worst |= {m.name: max(min(v, _LARGEST_SHARE), worst.get(m.name, 0.0)) for m, v in values if v is not None}
        return worst

    def tolerance(self, name: str) -> Array:
        return self._expectations[name].tolerance


class Judged(Answers):
    def __init__(self, judge: Callable[[Any], Any], unwritten: Callable[[Any, int], Any], advice: str) -> None:
        """`unwritten` gives outputs like these that hold only a poison, or the same ones if they are empty."""
        self._judge, self._unwritten, self._advice = judge, unwritten, advice
        self._has_been_tried = False

    def readings(self, outputs: Any) -> dict[str, float]:
        try:
            self._ask(outputs)
        except AssertionError as error:
            raise CaseError(
                "wrong", f"`judge` refuses the answer: {_words(error)}", str(error).strip().partition("\n")[2]
            ) from None
        if not self._has_been_tried:
            self._has_been_tried = True
            if all(self._passes_unwritten(outputs, byte) for byte in (NAN_POISON, FINITE_POISON)):
                reason = f"`judge` is vacuous: outputs that were never written would pass. {self._advice}"
                raise CaseError("wrong", reason)
        return {ERROR.name: 0.0}

    def _ask(self, outputs: Any) -> None:
        if (answer := self._judge(outputs)) is not None and not module_of(answer).all(answer):
            raise AssertionError("it returned False")

    def _passes_unwritten(self, outputs: Any, byte: int) -> bool:
        if (unwritten := self._unwritten(outputs, byte)) is outputs:
            return False
        try:
            with np.errstate(all="ignore"):
                self._ask(unwritten)
        except Exception:  # an index that is out of range is a refusal too
            return False
        return True


def _words(error: AssertionError) -> str:
    """The message's first line, or for a bare `assert` its own text."""
    return str(error).strip().partition("\n")[0] or traceback.extract_tb(error.__traceback__)[-1].line or "it raised"
