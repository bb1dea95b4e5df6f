"""Turns preprocessed CUDA or HIP into plain C++. Lines do not move, so errors point at the user's source."""

from warpwatch.emulator.source import convergence, dialect, kernels, launches, shared_memory
from warpwatch.emulator.source.unit import Unit


def rewrite(preprocessed: str, *, has_ext_vectors: bool) -> str:
    unit = Unit(preprocessed)
    functions = kernels.device_functions(unit)
    kernels.rewrite(unit, functions)
    launches.rewrite(unit, functions)
    convergence.rewrite(unit, functions)
    shared_memory.rewrite(unit)
    dialect.rewrite(unit, functions, has_ext_vectors=has_ext_vectors)
    return unit.edited()
