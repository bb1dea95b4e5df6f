"""After a comparison, gathers both sides' hardware counters and machine code for what changed, and explains it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING

from warpwatch.analysis.explanation_parts import Gathered
from warpwatch.analysis.explanations import CaseVerdicts, cases_to_explain, explain_case
from warpwatch.analysis.kernel_explanations import ChangedKernel, changed_kernels, explain_kernel, one_of_each_template
from warpwatch.analysis.traces import Traces
from warpwatch.builds.build import Build
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.counters import Counters, count_cases
from warpwatch.measure.explaining.listings import Listings
from warpwatch.measure.progress import Progress
from warpwatch.measure.request import Request
from warpwatch.measure.rows import about_kernel
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import CaseKey, Comparison, Explanation, KernelRun, Result, case_of
from warpwatch.selection import case_matches
from warpwatch.text import counted

if TYPE_CHECKING:
    from warpwatch.measure.machine import Machine, Row

_SIDES = ("base", "head")
_NOT_RUN = "With no {} GPU, nothing says which cases launch a kernel or whether they are slower. Run this on one."
_NOT_NAMED = "--bench names none of the kernels that changed, so all of them are shown."
_NO_LAUNCH = "Only a Kernel or an Op is profiled, since only they say what one launch is."


class Explainer:
    def __init__(self, machine: "Machine", builds: Sequence[Build], request: Request, progress: Progress) -> None:
        self._machine, self._builds, self._request, self._progress = machine, builds, request, progress
        self._cell = builds[-1].cell

    def explanations(self, rows: Sequence["Row"]) -> Iterator[Explanation]:
        """`rows` are those of the comparison."""
        if all(build.status == "ok" for build in self._builds):
            predicted = {case_of(row) for row in rows if isinstance(row, Explanation)}
            verdicts = [row for row in rows if isinstance(row, Comparison) and case_of(row) not in predicted]
            listings = [Listings(build, self._machine.runtime(build.cell)) for build in self._builds]
            yield from self._of_cases(cases_to_explain(verdicts), rows, listings)
            yield from self._of_kernels(listings)

    def _of_cases(
        self, cases: Sequence[CaseVerdicts], rows: Sequence["Row"], listings: Sequence[Listings]
    ) -> Iterator[Explanation]:
        traces = Traces(row for row in rows if isinstance(row, KernelRun))
        seeds = {case_of(row): row.seed for row in rows if isinstance(row, Result) and row.seed is not None}
        moved = [case.rows[0] for case in cases if case.is_slower_or_faster and case.rows[0].mode == "device"]
        profiled = [row for row in moved if case_of(row) in seeds]
        launched = [[run for row in profiled for run in traces.of(row, side)] for side in _SIDES]
        # The comparison may have taken the base's earlier seed, and the profile must be of the inputs that were timed.
        request = self._request.seeded(seeds[case_of(profiled[0])] if profiled else None)
        counters = self._profile(request, [case_of(row).name for row in profiled], launched, listings)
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
        self,
        request: Request,
        names: Sequence[str],
        launched: Sequence[Sequence[KernelRun]],
        listings: Sequence[Listings],
    ) -> list[Counters]:
        """Counts both builds, and disassembles what they launch meanwhile."""
        if not names:
            return [Counters(), Counters()]
        machine = self._machine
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

    def _of_kernels(self, listings: Sequence[Listings]) -> Iterator[Explanation]:
        base, head = self._builds
        kernels = self._chosen(changed_kernels(*(b.binaries.kernels if b.binaries else () for b in self._builds)))
        codes = [[one.base for one in kernels if one.base], [one.head for one in kernels]]
        with ThreadPoolExecutor(len(listings)) as threads:
            list(threads.map(Listings.of_compiled, listings, codes))
        about = {"base": base.commit, "head": head.commit, "dirty": head.dirty, "cell": head.cell.name}
        not_run = [_NOT_RUN.format(self._cell.arch)] * (self._machine.mode(self._cell) == "compiled")
        if not_run and self._request.bench and not any(map(self._is_named, kernels)):
            not_run.append(_NOT_NAMED)
        for one in kernels:
            sides = one.base, one.head
            found = (each.of_compiled([code] if code else []) for each, code in zip(listings, sides, strict=True))
            old, new = (Gathered(listings=code, notes=notes + not_run) for code, notes in found)
            columns = {**about, **about_kernel(one.head.name), **self._request.run_columns}
            yield explain_kernel(one, old, new, self._request.edits, columns)

    def _chosen(self, kernels: Sequence[ChangedKernel]) -> list[ChangedKernel]:
        """Where cases run they say what matters, so there a kernel is explained by itself only if it regressed."""
        request = self._request
        if request.kernels_to_explain:
            return [one for one in kernels if one.head.name in request.kernels_to_explain]
        if self._machine.mode(self._cell) != "compiled":
            return one_of_each_template(one for one in kernels if one.has_spilled)
        return one_of_each_template(list(filter(self._is_named, kernels)) or kernels)

    def _is_named(self, one: ChangedKernel) -> bool:
        return case_matches(CaseKey("binary", "binary", one.head.name), self._request.bench)
