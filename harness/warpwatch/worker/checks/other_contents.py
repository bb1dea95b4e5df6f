"""Other contents for a case's inputs. A launch on them comes first, so that a library which keeps its answer fails."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from warpwatch.suite.arrays import Input
from warpwatch.suite.formats import Array
from warpwatch.worker.checks.buffers import Buffers

_MOST_DRAWN = 1 << 20  # elements; beyond that, drawing them again would take as long as the rest of the check


def other_contents(buffers: Buffers, draw_again: Callable[[], Mapping[str, Any]]) -> dict[str, Array]:
    """A second draw is as valid as the first. Failing that, floats are altered in a way that keeps sign and order."""
    contents = {n: np.asarray(b.content) for n, b in buffers.inputs.items() if n not in buffers.constant}
    floats = [name for name in contents if not buffers.inputs[name].format.is_integer]
    is_small = sum(content.size for content in contents.values()) <= _MOST_DRAWN
    if contents and (is_small or not floats) and (drawn := _drawn(buffers, draw_again())):
        return {name: values for name, values in drawn.items() if name in contents}
    return {name: _altered(contents[name], buffers.inputs[name].format.fraction_bits or 0) for name in floats}


def _drawn(buffers: Buffers, described: Mapping[str, Any]) -> dict[str, Array]:
    """The inputs that differ; none if the draw does not fit the buffers, or the numbers that go with them."""
    scalars = {name: value for name, value in buffers.others.items() if isinstance(value, int | float | np.generic)}
    if any(described.get(name) != value for name, value in scalars.items()):
        return {}
    drawn = {}
    for name, buffer in (buffers.inputs | buffers.outputs).items():
        given = described.get(name)
        values = given.values if isinstance(given, Input) else given
        if name in buffers.outputs:
            if tuple(np.atleast_1d(getattr(given, "shape", ()))) != buffer.shape:
                return {}
        elif values is None or np.shape(values) != buffer.shape:
            return {}
        elif (encoded := buffer.format.encode(values)).tobytes() != np.asarray(buffer.content).tobytes():
            drawn[name] = encoded
    # Integers may be lengths or offsets, which are valid only beside all the others of their draw.
    return {} if any(buffers.inputs[name].format.is_integer for name in drawn.keys() & buffers.constant) else drawn


def _altered(content: Array, fraction_bits: int) -> Array:
    """Rounds each value towards zero, to a power of two. If that changes none, they move along by one place."""
    bits = content.view(f"u{content.itemsize}")
    coarse = np.asarray(bits >> fraction_bits << fraction_bits)
    return np.asarray(np.roll(coarse, 1) if np.array_equal(coarse, bits) else coarse).view(content.dtype)
