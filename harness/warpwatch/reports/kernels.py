"""The kernels behind a comparison's changes: those that each changed case launches, and then the other binaries'."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from warpwatch.analysis.kernel_changes import binary_lines, template_of
from warpwatch.analysis.traces import Traces
from warpwatch.metrics import is_launch_cost
from warpwatch.records import Comparison, case_of
from warpwatch.text import counted


class KernelLines(NamedTuple):
    cell: str
    name: str  # of the case; empty for the cell's other kernels
    lines: Sequence[str]


def changed_cases(verdicts: Sequence[Comparison]) -> list[Comparison]:
    """The first verdict of each case whose time, or another cost of its launch, changed."""
    changed = (row for row in verdicts if row.verdict in ("worse", "better") and (row.pairs or is_launch_cost(row)))
    first: dict[object, Comparison] = {}
    for row in changed:
        first.setdefault((row.cell, case_of(row)), row)
    return list(first.values())


def launched_by(cases: Sequence[Comparison], traces: Traces) -> list[KernelLines]:
    return [KernelLines(row.cell, case_of(row).name, lines) for row in cases if (lines := traces.lines(row))]


def other_binaries(verdicts: Sequence[Comparison], traces: Traces, most: int) -> list[KernelLines]:
    """Each cell's changes that do not gate. Where cases were traced, a kernel that none launches is only counted."""

    def templates(cases: Sequence[Comparison]) -> set[str]:
        return {template_of(run.kernel) for row in cases for run in traces.of(row, "head")}

    by_cell = defaultdict(list)
    for row in verdicts:
        by_cell[row.cell].append(row)
    found = []
    for cell, rows in by_cell.items():
        cases = [row for row in rows if row.kind == "case"]
        changed = changed_cases(cases)
        launched, told = templates(cases), templates([row for row in changed if traces.of(row, "base")])
        is_traced = bool(launched) and all(traces.of(row, "head") for row in changed)
        moved = [row for row in rows if row.kind == "binary" and row.verdict != "same" and not row.gates]
        unused = {row.case for row in moved if is_traced and template_of(row.case) not in launched}
        lines = binary_lines([r for r in moved if r.case not in unused and template_of(r.case) not in told], most)
        lines += (f"{counted(len(unused), 'kernel')} that no compared case launches",) * bool(unused)
        found += [KernelLines(cell, "", lines)] if lines else []
    return found
