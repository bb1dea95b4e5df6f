"""Joins the kernels of a trace to what the build's machine code says of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from warpwatch.analysis.kernel_changes import template_of
from warpwatch.binaries import Binaries, KernelCode
from warpwatch.binaries.fingerprint import digest
from warpwatch.binaries.names import demangle
from warpwatch.records import KernelRun
from warpwatch.selection import plain_arch
from warpwatch.worker.protocol import Trace, TracedKernel

# A build adds these to tell apart one kernel's architectures, and different kernels of one name.
_SUFFIXES = re.compile(r"( \[[^][]*\])?( #\d+)?$")
_TRACED = ("registers", "shared_memory", "scratch")


def kernel_runs(trace: Trace, binaries: Binaries | None, arch: str = "", **about: Any) -> Iterator[KernelRun]:
    """One row for each kernel and shape, in the order of their first launches."""
    names = demangle(kernel.name for kernel in trace.kernels)
    codes = defaultdict(list)
    for code in binaries.kernels if binaries and trace.kernels else ():
        codes[_launched_as(code.name, about["benchmark"], about["case"])].append(code)
    alike: defaultdict[tuple[Any, ...], list[TracedKernel]] = defaultdict(list)
    for kernel in trace.kernels:
        alike[names[kernel.name], tuple(kernel.grid), tuple(kernel.block), kernel.shared_memory].append(kernel)
    for (name, grid, block, _), kernels in alike.items():
        first = kernels[0]
        possible = _possible(codes[name], first, arch)
        metrics: dict[str, Any] = {metric: _agreed(possible, metric) for metric in (*_TRACED, "spills", "code_size")}
        metrics |= {metric: value for metric in _TRACED if (value := getattr(first, metric)) is not None}
        hashes = sorted({code.code_hash for code in possible})
        yield KernelRun(
            **about,
            **metrics,
            kernel=name,
            launches=len(kernels),
            seconds=None if first.seconds is None else sum(kernel.seconds or 0.0 for kernel in kernels),
            grid=grid,
            block=block,
            occupancy=first.occupancy,
            # Where it could be any of several, a change in any of them counts as its own.
            code_hash=digest(hashes) if hashes[1:] else "".join(hashes),
        )


def compiled_for(benchmark: str, case: str) -> str:
    """What ends the name of a kernel that was compiled for this case alone, as Triton's are."""
    return f" in {benchmark} ({case})" if case else f" in {benchmark}"


def _launched_as(name: str, benchmark: str, case: str) -> str:
    """The name under which the case would launch a kernel of the binary."""
    return template_of(name) if name.endswith(compiled_for(benchmark, case)) else _SUFFIXES.sub("", name, count=1)


def _possible(namesakes: Sequence[KernelCode], traced: TracedKernel, arch: str) -> Sequence[KernelCode]:
    """The kernels of one name that may be the one that ran."""
    for_arch = [code for code in namesakes if plain_arch(code.arch) == plain_arch(arch)] or namesakes
    return [code for code in for_arch if code.metrics.get("registers") == traced.registers] or for_arch


def _agreed(codes: Sequence[KernelCode], metric: str) -> int | None:
    values = {code.metrics.get(metric) for code in codes}
    return values.pop() if len(values) == 1 else None
