"""After a comparison, gathers both sides' hardware counters and machine code for what changed, and explains it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING

from warpwatch.analysis.explanations import (
    CaseVerdicts,
    Gathered,
    cases_to_explain,
    explain_case,
    explain_kernel,
    kernels_to_explain,
)
from warpwatch.analysis.traces import Traces
from warpwatch.builds.build import Build
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.counters import Counters, count_cases
from warpwatch.measure.explaining.listings import Listings
from warpwatch.measure.progress import Progress
from warpwatch.measure.request import Request
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Comparison, Explanation, KernelRun, Result, case_of
from warpwatch.text import counted

if TYPE_CHECKING:
    from warpwatch.measure.machine import Machine, Row

_SIDES = ("base", "head")
_NOT_RUN = "With no {} GPU, nothing says which cases launch a kernel or whether they are slower. Run this on one."
_NO_LAUNCH = "Only a Kernel or an Op is profiled, since only they say what one launch is."


class Explainer:
    def __init__(self, machine: "Machine", builds: Sequence[Build], request: Request, progress: Progress) -> None:
        self._machine, self._builds, self._request, self._progress = machine, builds, request, progress
        self._cell = builds[-1].cell

    def explanations(self, rows: Sequence["Row"]) -> Iterator[Explanation]:
        """`rows` are those of the comparison."""
        if all(build.status == "ok" for build in self._builds):
            verdicts = [row for row in rows if isinstance(row, Comparison)]
            listings = [Listings(build, self._machine.runtime(build.cell)) for build in self._builds]
            yield from self._of_cases(cases_to_explain(verdicts), rows, listings)
            yield from self._of_kernels(verdicts, listings)

    def _of_cases(
        self, cases: Sequence[CaseVerdicts], rows: Sequence["Row"], listings: Sequence[Listings]
    ) -> Iterator[Explanation]:
        traces = Traces(row for row in rows if isinstance(row, KernelRun))
        checked = {case_of(row) for row in rows if isinstance(row, Result) and row.seed is not None}
        moved = [case.rows[0] for case in cases if case.is_slower_or_faster and case.rows[0].mode == "device"]
        profiled = [row for row in moved if case_of(row) in checked]
        launched = [[run for row in profiled for run in traces.of(row, side)] for side in _SIDES]
        counters = self._profile([case_of(row).name for row in profiled], launched, listings)
        is_identical = self._builds[0].is_identical_to(self._builds[1])
        for case in cases:
            row, sides = case.rows[0], []
            for side, build, its_counters, its_listings in zip(_SIDES, self._builds, counters, listings, strict=True):
                runs, launches = traces.of(row, side), its_counters.launches.get(case_of(row).name, ())
                code, notes = its_listings.of(runs) if row in profiled else ({}, [_NO_LAUNCH] * (row in moved))
                notes += [its_counters.note] if row in profiled and not launches else []
                sides.append(Gathered(arch=build.cell.arch, kernels=runs, counted=launches, listings=code, notes=notes))
            yield explain_case(case, sides[0], sides[1], self._request.edits, is_identical=is_identical)

    def _profile(
        self, names: Sequence[str], launched: Sequence[Sequence[KernelRun]], listings: Sequence[Listings]
    ) -> list[Counters]:
        """Counts both builds, and disassembles what they launch meanwhile."""
        if not names:
            return [Counters(), Counters()]
        machine, request = self._machine, self._request
        self._progress(f"{self._cell.name}: profiling {counted(len(names), 'case')} that changed")

        def count(worker: Supervisor) -> Counters:
            return count_cases(worker, machine.runtime(worker.build.cell), names, request.seed)

        try:
            with ExitStack() as stack:
                gpu, _ = stack.enter_context(machine.gpu_for(self._cell))
                workers = [stack.enter_context(machine.worker(build, request, gpu)) for build in self._builds]
                threads = stack.enter_context(ThreadPoolExecutor(2 * len(workers)))
                counting = threads.map(count, workers)
                list(threads.map(Listings.of, listings, launched))
                return list(counting)
        except CellUnavailableError as error:
            return [Counters(note=f"There are no hardware counters: {error}")] * 2

    def _of_kernels(self, verdicts: Sequence[Comparison], listings: Sequence[Listings]) -> Iterator[Explanation]:
        has_gpu = self._machine.mode(self._cell) != "compiled"
        if asked := self._request.kernels_to_explain:
            kernels = [[row for row in verdicts if row.kind == "binary" and row.case == name] for name in asked]
        else:
            kernels = kernels_to_explain(verdicts, regressed_only=has_gpu)
        names = [rows[0].case for rows in kernels if rows]
        with ThreadPoolExecutor(len(listings)) as threads:
            list(threads.map(lambda one: one.of_named(names), listings))
        for rows in filter(None, kernels):
            sides = []
            for one in listings:
                code, notes = one.of_named([rows[0].case])
                sides.append(Gathered(listings=code, notes=notes + [_NOT_RUN.format(self._cell.arch)] * (not has_gpu)))
            yield explain_kernel(rows, sides[0], sides[1], self._request.edits)
