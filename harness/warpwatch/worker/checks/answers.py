"""Judges a case's outputs, by its reference or by its own judge."""

import math
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from warpwatch.metrics import DERIVED_ERROR, ERROR, PRECISION_LOSS
from warpwatch.suite.accuracy import expectations_of
from warpwatch.suite.accuracy.formula import Stored
from warpwatch.suite.case import Skip
from warpwatch.suite.formats import Array, Format
from warpwatch.worker.checks.buffer import FINITE_POISON, NAN_POISON
from warpwatch.worker.protocol import CaseError

Call = Callable[[Mapping[str, Any]], Any]
# An exact answer has no derived tolerance, and a metric must be finite.
_LARGEST_SHARE = 1e9


class Answers(ABC):
    is_unique = True  # whether only one answer is right, so that two launches must agree

    @abstractmethod
    def readings(self, outputs: Mapping[str, Array]) -> dict[str, float]:
        """Raises if these outputs are wrong. Returns their metrics, `error` first."""

    def tolerance(self, name: str) -> Array | None:
        return None


class Referenced(Answers):
    def __init__(
        self,
        reference: Call,
        inputs: Mapping[str, Stored],
        outputs: Mapping[str, Format],
        tolerance: object,
        widen: float,
        *,
        is_hard: bool,
    ) -> None:
        self._expectations = expectations_of(reference, inputs, outputs, tolerance, widen)
        for name, expectation in self._expectations.items():
            if problem := expectation.vacuity(name):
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
    is_unique = False

    def __init__(self, judge: Call, inputs: Callable[[], Mapping[str, Any]], outputs: Mapping[str, Format]) -> None:
        self._judge, self._inputs, self._formats = judge, inputs, outputs
        self._has_been_tried = False

    def readings(self, outputs: Mapping[str, Array]) -> dict[str, float]:
        try:
            self._ask(outputs)
        except AssertionError as error:
            raise CaseError(
                "wrong", f"`judge` refuses the answer: {_words(error)}", str(error).strip().partition("\n")[2]
            ) from None
        if not self._has_been_tried and any(output.size for output in outputs.values()):
            self._has_been_tried = True
            if all(self._passes_unwritten(outputs, byte) for byte in (NAN_POISON, FINITE_POISON)):
                advice = "Have it ask for the outputs by name, and raise AssertionError at a wrong one"
                raise CaseError("wrong", f"`judge` is vacuous: outputs that were never written would pass. {advice}")
        return {ERROR.name: 0.0}

    def _ask(self, outputs: Mapping[str, Array]) -> None:
        decoded = {name: self._formats[name].decode(np.array(output)) for name, output in outputs.items()}
        if (answer := self._judge({**self._inputs(), **decoded})) is not None and not np.all(answer):
            raise AssertionError("it returned False")

    def _passes_unwritten(self, outputs: Mapping[str, Array], byte: int) -> bool:
        unwritten = {n: np.full(a.nbytes, byte, np.uint8).view(a.dtype).reshape(a.shape) for n, a in outputs.items()}
        try:
            with np.errstate(all="ignore"):
                self._ask(unwritten)
        except Exception:  # an index that is out of range is a refusal too
            return False
        return True


def _words(error: AssertionError) -> str:
    """The message's first line, or for a bare `assert` its own text."""
    return str(error).strip().partition("\n")[0] or traceback.extract_tb(error.__traceback__)[-1].line or "it raised"
