"""The bounds of a Reference, from the number of terms, their size and the types."""

from collections.abc import Sequence

import numpy as np

from warpwatch.suite.accuracy.bounds import FAIR_BIAS, TERMS_A_TRUNCATION, TYPICAL_ROUNDING, Bounds, sample_of, sampled
from warpwatch.suite.case import SuiteError
from warpwatch.suite.formats import Format, number_format
from warpwatch.suite.tolerance import Reference

_SMALLEST_TILE = 64


def stated_bounds(reference: Reference, output: Format, inputs: Sequence[Format], precision: Format | None) -> Bounds:
    value = np.asarray(reference.value, np.float64, order="C")
    sample = sample_of(value.shape)
    for name, given in (("terms", reference.terms), ("magnitude", reference.magnitude)):
        if any(n not in (1, full) for n, full in zip(np.shape(given)[::-1], value.shape[::-1], strict=False)):
            raise SuiteError(f"`{name}` has shape {np.shape(given)}, which does not fit the answer's {value.shape}")
    if reference.exact:
        value = value if output.is_integer else output.decode(output.encode(value))
        nothing = dict.fromkeys(("element", "rms", "bias", "noise", "ideal"), np.zeros(()))
        return Bounds(value=value, sample=sample, **nothing, is_exact=True, may_be_negligible=reference.negligible)  # type: ignore[arg-type]
    accumulate = number_format(reference.accumulate or ("float64" if output.name == "float64" else "float32"))
    # The reference's own float64 roundings count as well.
    roundoff = accumulate.roundoff + 2.0**-53
    compute = number_format(reference.compute) if reference.compute is not None else precision
    factors = 4 * compute.roundoff if compute else 0.0
    truncating = _uses_matrix_unit(reference, output, inputs, compute, value.size) / TERMS_A_TRUNCATION
    terms, size = np.asarray(reference.terms, np.float64), np.abs(value)
    magnitude = size if reference.magnitude is None else np.maximum(np.abs(reference.magnitude), size)
    with np.errstate(all="ignore"):
        # Independent roundings grow as the root of their number, and truncations linearly. Neither can pass the
        # worst case of one rounding a term.
        roundings = np.minimum(terms, 4 * np.sqrt(terms) + truncating * terms) + 3
        element = np.asarray(
            (roundings * roundoff + factors) * magnitude + 2 * output.roundoff * size + output.underflow
        )
        # Where the answer is not finite, only the same non-finite value passes.
        element[~np.isfinite(element)] = 0.0

        terms, size, magnitude, most = (sampled(a, value.shape, sample) for a in (terms, size, magnitude, element))
        root = np.sqrt(np.maximum(terms, 1))
        # Partial sums are about as large as the answer and the root of the terms' squares, and seldom as their sum.
        partial = np.minimum(magnitude, size + 2 * magnitude / root)
        truncated = 2 * truncating * terms * roundoff * partial
        summed = (4 * root * np.maximum(partial, magnitude / 16) + 3 * magnitude) * roundoff + truncated
        arithmetic = summed + factors * partial + output.underflow
        return Bounds(
            value=value,
            element=element,
            sample=sample,
            rms=np.minimum(most, arithmetic + 1.3 * output.roundoff * size),
            bias=arithmetic + FAIR_BIAS * output.roundoff * size,
            noise=np.zeros(()),
            ideal=(0.4 * root + 2) * min(roundoff, 2.0**-24) * partial
            + truncated / 2
            + TYPICAL_ROUNDING * (output.roundoff * size + output.underflow),
            may_be_negligible=reference.negligible,
            shares_roundings=False,
        )


def _uses_matrix_unit(
    reference: Reference, output: Format, inputs: Sequence[Format], compute: Format | None, size: int
) -> bool:
    """One multiplies two narrow operands into a tile. Without the inputs, the output's type stands for theirs."""
    if reference.matrix_unit is not None:
        return reference.matrix_unit
    narrow = [one for one in inputs or (output, output) if not one.is_integer and one.storage.itemsize < 4]
    is_quantised = bool(narrow) and any(one.is_integer and one.storage.itemsize < 4 for one in inputs)
    return size >= _SMALLEST_TILE and (compute is not None or len(narrow) >= 2 or is_quantised)
