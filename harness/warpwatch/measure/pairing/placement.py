"""The bias that a kernel's address gives its time, which no number of launches averages out.

Code is fetched through the caches as data is, and how long that takes depends on where it lies.
"""

from warpwatch.worker.protocol import Trace

LARGEST_BIAS = 0.01
# For each kernel of a launch: with one copy of each side's code, and with many.
_SECONDS_OF_ONE, _SECONDS_OF_MANY = 100e-9, 30e-9


def placement_bias(seconds: float, trace: Trace, placements: int) -> float:
    """The share of a launch's time by which two sides can differ through their addresses alone."""
    kernels = max(1, len({kernel.name for kernel in trace.kernels if kernel.grid}))
    return min(LARGEST_BIAS, kernels * (_SECONDS_OF_MANY if placements > 1 else _SECONDS_OF_ONE) / seconds)
