"""The accuracy check as an assertion, for tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from warpwatch.suite.accuracy import expectations_of
from warpwatch.suite.accuracy.formula import Stored
from warpwatch.suite.formats import number_format
from warpwatch.suite.tolerance import Reference, Tolerance


def assert_close(
    actual: Any, reference: Any, *, dtype: Any = None, inputs: Sequence[Any] = (), tolerance: Tolerance | None = None
) -> float:
    """Assert that an array is within the derived tolerance, and return the share of it that was used.

    `actual` is a NumPy, CuPy or PyTorch array. `dtype` names its format when it holds raw bits. `reference` is a
    Reference, an array, or a NumPy formula of the arrays `inputs`, from which the tolerance is measured.
    """
    __tracebackhide__ = True
    stored, output = on_host(actual, dtype)
    if not isinstance(inputs, tuple | list):
        raise TypeError("`inputs` is a tuple of the formula's arguments, as in inputs=(x,)")
    if tolerance is not None and not isinstance(tolerance, Tolerance):
        raise TypeError(f"`tolerance` is a warpwatch.Tolerance, as in Tolerance(rtol=1e-3, atol=0), not {tolerance!r}")
    if inputs and not callable(reference):
        raise TypeError("`inputs` are for a reference that is a function of them: pass the function, not its result")
    answer = reference if callable(reference) or isinstance(reference, Reference) else Reference(reference)

    def formula(given: Any) -> Any:
        return answer(*(given[str(place)] for place in range(len(inputs)))) if callable(answer) else answer

    given = {str(place): on_host(array) for place, array in enumerate(inputs)}
    (expectation,) = expectations_of(formula, given, {"output": output}, tolerance).values()
    if problem := expectation.vacuity("the output"):
        raise AssertionError(problem)
    judgement = expectation.judge(stored)
    if judgement.share > 1:
        raise AssertionError(f"{judgement.summary}\n{judgement.detail}")
    return judgement.share


def on_host(array: Any, dtype: Any = None) -> Stored:
    if hasattr(array, "detach"):
        output = number_format(dtype or str(array.dtype).removeprefix("torch."))
        tensor = array.detach().cpu()
        return Stored(output.encode(tensor.double().numpy()) if tensor.is_floating_point() else tensor.numpy(), output)
    stored = np.asarray(array.get() if hasattr(array, "get") else array)
    output = number_format(dtype or stored.dtype)
    if stored.itemsize != output.storage.itemsize:
        raise TypeError(f"`dtype` names the type of raw bits, and a {stored.dtype} array cannot hold {output.name}'s")
    return Stored(stored.view(output.storage), output)
