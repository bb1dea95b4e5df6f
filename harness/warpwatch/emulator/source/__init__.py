"""Turns preprocessed CUDA or HIP into plain C++. Lines do not move, so errors point at the user's source."""

from warpwatch.emulator.architectures import Architecture
from warpwatch.emulator.source import (
    arithmetic,
    convergence,
    dialect,
    hip_release,
    kernels,
    launches,
    local_variables,
    lockstep,
    shared_memory,
    shifts,
    statements,
    symbols,
)
from warpwatch.emulator.source.unit import Unit


def rewrite(preprocessed: str, architecture: Architecture, *, has_ext_vectors: bool, in_full: bool = True) -> str:
    """Without `in_full`, it leaves out the steps that must understand statements and declarations."""
    unit = Unit(preprocessed)
    functions = kernels.device_functions(unit)
    hip_release.rewrite(unit, functions, architecture)
    kernels.rewrite(unit, functions)
    launches.rewrite(unit, functions)
    definitions = statements.definitions(unit, functions) if in_full else []
    declared = [(end, found if in_full else []) for end, found in symbols.device_variables(unit, functions)]
    outside = [variable for _, variables in declared for variable in variables]
    symbols.rewrite(unit, declared)
    local_variables.rewrite(unit, definitions)
    arithmetic.rewrite(unit, definitions, outside)
    if not architecture.is_amd:  # AMD's shifts wrap their counts, as the host's do.
        shifts.rewrite(unit, definitions)
    convergence.rewrite(unit, functions, lockstep.meetings(unit, definitions, outside) if architecture.is_amd else [])
    shared_memory.rewrite(unit)
    dialect.rewrite(unit, functions, has_ext_vectors=has_ext_vectors)
    return unit.edited()
