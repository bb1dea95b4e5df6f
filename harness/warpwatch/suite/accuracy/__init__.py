"""Turns a reference into an expectation for each output."""

from collections.abc import Callable, Mapping
from typing import Any

from warpwatch.errors import suggestion
from warpwatch.suite.accuracy.bounds import Bounds
from warpwatch.suite.accuracy.expectation import Expectation, FloatExpectation
from warpwatch.suite.accuracy.formula import Formula, Stored
from warpwatch.suite.accuracy.integers import IntegerExpectation
from warpwatch.suite.accuracy.measured import measured_bounds
from warpwatch.suite.accuracy.stated import stated_bounds
from warpwatch.suite.case import SuiteError
from warpwatch.suite.formats import Format, number_format
from warpwatch.suite.tolerance import Reference, Tolerance, described


def expectations_of(
    reference: Callable[[Mapping[str, Any]], Any],
    inputs: Mapping[str, Stored],
    outputs: Mapping[str, Format],
    tolerance: object = None,
    widen: float = 1.0,
) -> dict[str, Expectation]:
    """`reference` maps the inputs to the answers. `tolerance` is a Tolerance, or a dict of them by output or type."""
    return expectations_from(Formula(reference, inputs, outputs), tolerance, widen)


def expectations_from(formula: Formula, tolerance: object, widen: float) -> dict[str, Expectation]:
    chosen = {name: _chosen(tolerance, name, formula.outputs) for name in formula.answers}
    return {name: expectation_of(formula, name, own, widen) for name, own in chosen.items()}


def expectations_within(
    bounds: Mapping[str, Bounds], outputs: Mapping[str, Format], tolerance: object, widen: float
) -> dict[str, Expectation]:
    """The float expectations again, from the bounds that they had with that tolerance."""
    chosen = {name: _chosen(tolerance, name, outputs) for name in bounds}
    stated = {name: own for name, own in chosen.items() if own and own.precision is None}
    return {name: FloatExpectation(each, outputs[name], stated.get(name), widen) for name, each in bounds.items()}


def expectation_of(formula: Formula, name: str, own: Tolerance | None, widen: float = 1.0) -> Expectation:
    answer, output = formula.answers[name], formula.outputs[name]
    precision = number_format(own.precision) if own and own.precision is not None else None
    if precision and precision.is_integer:
        raise SuiteError(f"Tolerance needs a floating-point precision, not {precision.name}")
    own = None if precision else own

    def bounds() -> Bounds:
        if isinstance(answer, Reference):
            return stated_bounds(answer, output, [given.format for given in formula.inputs.values()], precision)
        return measured_bounds(formula, name, precision)

    if output.is_integer and not own:
        return IntegerExpectation(formula, name, precision, lambda: widen * bounds().element)
    return FloatExpectation(bounds(), output, own, widen)


def _chosen(tolerance: object, name: str, outputs: Mapping[str, Format]) -> Tolerance | None:
    if isinstance(tolerance, Tolerance):
        # A tolerance that is written for floats must not let an index be off by one.
        is_for_floats = tolerance.precision is None and (tolerance.atol or 0) < 1
        return None if outputs[name].is_integer and is_for_floats else tolerance
    if not isinstance(tolerance, Mapping) or not described(tolerance):
        return None
    by_type = {}
    for key in tolerance.keys() - outputs.keys():
        try:
            by_type[number_format(key).name] = tolerance[key]
        except TypeError:
            raise SuiteError(f"tolerance: {key!r} is no output and no type.{suggestion(str(key), outputs)}") from None
    chosen: Tolerance | None = tolerance.get(name) or by_type.get(outputs[name].name)
    return chosen
