"""What a compiled cell's worker tells its supervisor of one case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from warpwatch.worker.triton_kernels.compiling import LaunchedKernel


@dataclass(frozen=True, kw_only=True)
class CaseOutcome:
    kernels: Sequence[LaunchedKernel]
    # "package": a kernel does not compile or fit, or the Python around it would fail on a GPU too. "suite": the
    # benchmark's own code would. "error": it raised what may come of CPU tensors, or of results that are not computed.
    trouble: Literal["", "package", "suite", "error", "skip"] = ""
    reason: str = ""
    detail: str = ""
