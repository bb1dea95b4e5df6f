"""Finds a benchmark's rivals, and judges their answers."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from warpwatch.suite.accuracy.placement import decoded
from warpwatch.suite.assertion import on_host
from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.formats import Array
from warpwatch.text import percent
from warpwatch.worker.checks.buffer import Buffer
from warpwatch.worker.frameworks.arrays import is_array
from warpwatch.worker.protocol import CaseError

REFERENCE = "reference"
UNCHECKED = "its answer is not checked"
# Times the tolerance. A rival is often several operations, each of which rounds.
_LEEWAY = 4


def rivals_of(benchmark: Benchmark) -> dict[str, Any]:
    methods = inspect.getmembers(benchmark, lambda member: hasattr(member, "rival"))
    return {method.rival: method for _, method in methods}


def answer_of_rival(result: Any, outputs: Mapping[str, Buffer]) -> dict[str, Array]:
    """What a Kernel's rival wrote into the outputs, or else returned in their shapes. It needs them all."""
    returned: Mapping[str, Any] = (
        result if isinstance(result, Mapping) else dict.fromkeys(outputs if len(outputs) == 1 else (), result)
    )
    answer = {}
    for name, buffer in outputs.items():
        if buffer.is_written():
            answer[name] = buffer.read()
        elif is_array(array := returned.get(name, ())) and tuple(np.shape(array)) == buffer.shape:
            given = on_host(array)
            answer[name] = given.array if given.format == buffer.format else buffer.format.encode(decoded(*given))
    return answer if len(answer) == len(outputs) else {}


def judge_rival(readings: Callable[[], object]) -> str:
    """Raises if the rival is wrong, and otherwise returns what is to be said of its answer."""
    try:
        readings()
    except CaseError as error:
        if error.status != "wrong":
            raise
        if error.share is not None and error.share <= _LEEWAY:
            return f"it is less precise than the tolerance allows, at {percent(error.share)} of it"
        advice = "If it does other work on purpose, write rival(name, checked=False)."
        detail = f"{error.detail}\n{advice}"
        raise replace(error, reason=f"the rival is wrong, so it is not timed: {error.reason}", detail=detail) from None
    return ""
