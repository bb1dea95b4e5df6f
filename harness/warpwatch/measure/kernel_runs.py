"""Joins the kernels of a trace to what the build's machine code says of them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from warpwatch.binaries import Binaries
from warpwatch.binaries.names import demangle
from warpwatch.records import KernelRun
from warpwatch.worker.protocol import Trace, TracedKernel


def kernel_runs(trace: Trace, binaries: Binaries | None, **about: Any) -> Iterator[KernelRun]:
    """One row for each kernel and shape, in the order of their first launches."""
    names = demangle(kernel.name for kernel in trace.kernels)
    codes = {code.name: code for code in binaries.kernels} if binaries else {}
    alike: defaultdict[tuple[Any, ...], list[TracedKernel]] = defaultdict(list)
    for kernel in trace.kernels:
        alike[names[kernel.name], tuple(kernel.grid), tuple(kernel.block), kernel.shared_memory].append(kernel)
    for (name, grid, block, _), kernels in alike.items():
        first, code = kernels[0], codes.get(name)
        read: dict[str, Any] = {n: code.metrics.get(n) for n in ("spills", "code_size")} if code else {}
        yield KernelRun(
            **about,
            **{field: getattr(first, field) for field in ("occupancy", "registers", "shared_memory", "scratch")},
            **read,
            kernel=name,
            launches=len(kernels),
            seconds=None if first.seconds is None else sum(kernel.seconds or 0.0 for kernel in kernels),
            grid=grid,
            block=block,
            code_hash=code.code_hash if code else "",
        )
