"""Finds the kernels that a case launched on each side of a comparison."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from warpwatch.analysis.kernel_changes import launched_lines
from warpwatch.records import CaseKey, KernelRun, case_of


class Traces:
    """Of a case that was traced several times on one side, it keeps the last trace."""

    def __init__(self, runs: Iterable[KernelRun] = ()) -> None:
        self._runs: defaultdict[tuple[str, CaseKey], dict[str, list[KernelRun]]] = defaultdict(dict)
        for run in runs:
            trace = self._runs[_place(run)].setdefault(run.side, [])
            if any(_is_of_a_later_trace(run, earlier) for earlier in trace):
                trace.clear()
            trace.append(run)

    def of(self, row: Any, side: str) -> Sequence[KernelRun]:
        """The kernels of the case of any row, in that row's cell."""
        sides = self._runs.get((row.cell, case_of(row)), {})
        if side == "base" and (base_cell := getattr(row, "base_cell", "")):
            sides = self._runs.get((base_cell, case_of(row)), {})
        return sides.get(side, ())

    def lines(self, row: Any) -> tuple[str, ...]:
        return launched_lines(self.of(row, "base"), self.of(row, "head"))


def _place(run: KernelRun) -> tuple[str, CaseKey]:
    return run.cell, case_of(run)


def _is_of_a_later_trace(run: KernelRun, earlier: KernelRun) -> bool:
    """One trace has one row for each kernel and shape."""
    old, new = ((one.kernel, one.grid, one.block, one.shared_memory) for one in (earlier, run))
    return old == new or (earlier.run, earlier.commit) != (run.run, run.commit)
