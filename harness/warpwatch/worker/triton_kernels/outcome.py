"""What a compiled cell's worker tells its supervisor of one case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from warpwatch.worker.triton_kernels.compiling import LaunchedKernel


@dataclass(frozen=True, kw_only=True)
class CaseOutcome:
    kernels: Sequence[LaunchedKernel]
    # "kernel": one does not compile, or does not fit. "mistake": the Python around them would fail on a GPU too.
    # "stopped": the case skipped, or went no further for want of a GPU or of its kernels' results.
    trouble: Literal["", "kernel", "mistake", "stopped"] = ""
    reason: str = ""
    detail: str = ""
