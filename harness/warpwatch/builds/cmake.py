"""Gives CMake a cell's compiler and architecture, and explains why it cannot use a cell."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from warpwatch.binaries import Binaries
from warpwatch.cores import job_cores
from warpwatch.project.cell import Cell
from warpwatch.selection import plain_arch

TOOLCHAIN_FILE = Path(__file__).with_name("rocm.cmake")
# Left to itself CMake would find some compiler, and build for a GPU that is not the cell's.
_NO_COMPILER = "/no-{}-compiler-in-this-cell"
_BACKENDS = {"CUDA": "cuda", "HIP": "rocm"}


def cmake_variables(cell: Cell, toolchain: Mapping[str, str]) -> dict[str, str]:
    # In a kept tree, an install would pass over a file whose date is within a second of the last commit's.
    variables = {"CMAKE_BUILD_PARALLEL_LEVEL": str(job_cores()), "CMAKE_INSTALL_ALWAYS": "1"}
    if cell.backend == "host":
        given = {} if cell.image else os.environ
        return variables | {"CMAKE_BUILD_TYPE": {**given, **cell.env}.get("CMAKE_BUILD_TYPE", "Release")}
    variables |= {"CMAKE_BUILD_TYPE": "Release", **{f"{name}CXX": _NO_COMPILER.format(name) for name in _BACKENDS}}
    compiler = toolchain.get("GPUCXX", "")
    if cell.backend in ("cuda", "ptx"):
        # CMake before 3.26 refuses the name 90a, so the flags carry the architecture.
        target = toolchain.get("GPUFLAGS", "").split()[:1]
        inherited = [] if cell.image else shlex.split(os.environ.get("CUDAFLAGS", ""))
        variables |= {
            "CUDACXX": toolchain.get("CUDACXX", compiler) if cell.backend == "ptx" else compiler,
            "CUDAARCHS": "OFF",
            "CUDAFLAGS": shlex.join([*inherited, *target, *cell.flags]),
        }
    elif cell.backend == "rocm":
        del variables["HIPCXX"]
        variables |= {
            "CMAKE_TOOLCHAIN_FILE": str(TOOLCHAIN_FILE),
            "WARPWATCH_HIPCC": compiler,
            "WARPWATCH_TOOLCHAIN_FILE": "" if cell.image else os.environ.get("CMAKE_TOOLCHAIN_FILE", ""),
            "HIPFLAGS": shlex.join(cell.flags),
        }
    return variables | dict(cell.env)


def cmake_refusal(cell: Cell, log: str) -> str:
    """Returns the reason if the log shows that CMake cannot use this cell, whatever the commit, and otherwise ""."""
    if "CMake Error" not in log:
        return ""
    errors = log[log.index("CMake Error") :]
    for language, backend in _BACKENDS.items():
        if _NO_COMPILER.format(language) not in errors:
            continue
        if cell.backend == "emulator":
            return (
                f"CMake cannot use the emulator as its {language} compiler: it accepts only the vendors' own. "
                + ('Use backend = "ptx" for CUDA. ' if language == "CUDA" else "")
                + "Compile with $GPUCXX $GPUFLAGS when WARPWATCH_BACKEND is emulator, or leave this cell out"
            )
        return (
            f"the project enables {language}, which needs a {backend} cell. "
            "Choose the language by WARPWATCH_BACKEND, or leave this cell out"
        )
    if re.search("not contain the HIP runtime CMake package", errors):
        return "CMake does not find ROCm's hip-lang package: install ROCm's development files, or a newer CMake"
    return ""


def wrong_architecture(cell: Cell, log: str, binaries: Binaries) -> str:
    """Returns the reason if a CMake project compiled only for architectures other than the cell's, and otherwise ""."""
    built = sorted({kernel.arch.partition(":")[0] for kernel in binaries.kernels})
    wanted = cell.arch.partition(":")[0]
    if "-- Configuring done" not in log or not built or cell.backend not in _BACKENDS.values():
        return ""
    if plain_arch(wanted) in map(plain_arch, built):
        return ""
    return (
        f"CMake compiled for {', '.join(built)} and not for {wanted}: "
        "let the project keep the cell's CMAKE_HIP_ARCHITECTURES or CMAKE_CUDA_FLAGS, and not set its own"
    )
