"""What one machine does for a job: build, measure and compare. Any thread may call it."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

from warpwatch.builds.build import Build, Shortfall, unbuilt
from warpwatch.builds.builder import Builder
from warpwatch.builds.cache import using_cache
from warpwatch.builds.toolchain import Toolchain, probe_toolchain
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.compiling import EVERY_CASE, Compiling, CompilingWorker, with_triton_kernels
from warpwatch.measure.measurement import Measurement
from warpwatch.measure.modules import ModuleChoice
from warpwatch.measure.pairing.cases import compare_cases
from warpwatch.measure.pairing.verdicts import Verdicts
from warpwatch.measure.passes import Passes
from warpwatch.measure.progress import Estimator, Progress, silent
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows
from warpwatch.measure.supervisor import Supervisor
from warpwatch.measure.worker_project import for_pattern, with_time_to_interpret
from warpwatch.project.cell import VENDORS, Cell
from warpwatch.project.config import Project, cache_folder
from warpwatch.project.source import Source
from warpwatch.project.tests import Tests
from warpwatch.project.unsupported import unsupported_settings
from warpwatch.records import BuildLog, Comparison, Explanation, KernelRun, Mode, Result
from warpwatch.runtime.commands import Runtime
from warpwatch.runtime.gpus import Gpu, find_gpus, gpu_faults
from warpwatch.runtime.gpus.locks import hold_gpu, other_users
from warpwatch.runtime.local import LocalRuntime
from warpwatch.worker.protocol import Settings

Row = Result | BuildLog | Comparison | KernelRun | Explanation
_Value = TypeVar("_Value")


class Machine:
    def __init__(self, project: Project, progress: Progress = silent, compiling: Compiling | None = EVERY_CASE) -> None:
        self._project, self._progress, self._compiling = project, progress, compiling
        self._cache = cache_folder()
        self._local = LocalRuntime(project.settings.worker_memory)
        self._known: dict[Hashable, Any] = {}
        self._locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._has_containers = False
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        self._exit.enter_context(using_cache(self._cache, self._project.settings.cache_size))
        for note in unsupported_settings(self._project):
            self._progress(note)
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def interrupt(self) -> None:
        """End every program that is running, so that the threads which wait for them return."""
        self._local.close()
        if self._has_containers:
            from warpwatch.runtime.containers import stop_all

            stop_all()

    @cached_property
    def gpus(self) -> list[Gpu]:
        if not (found := find_gpus()):
            for fault in gpu_faults():
                self._progress(fault)
        return found

    def mode(self, cell: Cell) -> Mode:
        return cell.mode(has_gpu=cell.backend in VENDORS and bool(self._gpus_for(cell)))

    def runtime(self, cell: Cell) -> Runtime:
        if (image := cell.image) is None:
            return self._local
        from warpwatch.runtime.containers import open_runtime

        self._has_containers = True
        return self._once(("runtime", repr(image)), lambda: open_runtime(image, self._progress))

    def toolchain(self, cell: Cell) -> Toolchain:
        return self._once(("toolchain", repr(cell)), lambda: probe_toolchain(cell, self.runtime(cell), self._cache))

    def build(self, cell: Cell, source: Source) -> Build:
        try:
            parts = (self._project, cell, self.runtime(cell), lambda: self.toolchain(cell), self._cache)
            builder = self._once(("builder", repr(cell)), lambda: Builder(*parts))
            starting = f"{cell.name}: building {source.label}"
            build = builder.build(source, lambda why: self._progress(f"{starting}, as {why}" if why else starting))
            for note in build.binaries.notes if build.binaries else ():
                self._progress(f"{cell.name}: {note}")
            for note in build.notes:
                self._once(("note", cell.name, note), partial(self._progress, f"{cell.name}: {note}"))
            return self._with_triton_kernels(build) if build.status == "ok" and cell.backend in VENDORS else build
        except CellUnavailableError as error:
            return unbuilt(cell, source, "skipped", str(error))

    def measure(self, builds: Sequence[Build], request: Request) -> Iterator[Row]:
        """Yields the rows of one build, or of a base and a head with their verdicts, each as it comes."""
        builds = self._as_measured(builds)
        for build in builds:
            yield from self._rows(build, request).of_build()
        if builds[-1].shortfall == "some" and self.mode(builds[-1].cell) == "compiled":
            yield self._rows(builds[-1], request).unusable_device(builds[-1].reason)
        if not builds[1:]:
            yield from self._cases(builds[0], request)
            return
        rows = []
        for row in self._compare(builds[0], builds[1], request):
            rows.append(row)
            yield row
        if request.explain:
            from warpwatch.measure.explaining import Explainer  # the profilers' readers are slow to import

            yield from Explainer(self, builds, request, self._progress).explanations(rows)

    def _with_triton_kernels(self, build: Build) -> Build:
        cell, compiling = build.cell, self._compiling
        has_gpu = self.mode(cell) == "device"
        if compiling is None or (has_gpu and not compiling.on_device):
            return build

        project = for_pattern(self._project, compiling.bench)
        if has_gpu:  # tests that are sized for a GPU would take far longer on the CPU than they then do there
            project = replace(project, tests=Tests())

        def start() -> CompilingWorker:
            settings = Settings(cell.name, cell.backend, cell.arch, "compiled")
            worker = CompilingWorker(project, self.runtime(cell), build, settings)
            worker.progress = self._progress
            return worker

        finished = with_triton_kernels(project, build, compiling.bench, start)
        # The GPU will show whatever is wrong, and for each case.
        return replace(build, binaries=finished.binaries) if has_gpu else finished

    def _as_measured(self, builds: Sequence[Build]) -> Sequence[Build]:
        """With no GPU, the head answers for a shortfall. A base may just be older than the suite."""
        statuses: dict[Shortfall, Any] = {"all": "skipped", "suite": "build-failed"}
        head = builds[-1]
        if head.shortfall not in statuses or self.mode(head.cell) != "compiled":
            return builds
        return [
            replace(one, status=statuses[one.shortfall]) if one.shortfall == head.shortfall else one for one in builds
        ]

    def _compare(self, base: Build, head: Build, request: Request) -> Iterator[Row]:
        """Compares two builds. Where the base cannot be paired, the head is still checked."""
        base_rows, head_rows = self._rows(base, request), self._rows(head, request)
        yield from Verdicts(base_rows, head_rows, request, ()).of_builds()
        if request.kernels_to_explain:
            return
        same_gpu = head_rows.mode != "device" or any(gpu.runs(base.cell.arch) for gpu in self._gpus_for(head.cell))
        if base.status != "ok" or base_rows.mode != head_rows.mode or not same_gpu:
            yield from self._cases(head, request)
        elif head.status == "ok" and head_rows.mode != "compiled":
            try:
                yield from self._compare_cases(base, head, request)
            except CellUnavailableError as error:
                yield head_rows.unusable_device(str(error))

    @contextmanager
    def gpu_for(self, cell: Cell) -> Iterator[tuple[Gpu | None, str]]:
        """Holds a GPU if the cell has one, and says who else is using it."""
        if self.mode(cell) != "device":
            yield None, ""
            return
        with hold_gpu(self._gpus_for(cell), self._progress) as gpu:
            if caveat := other_users(gpu):
                self._progress(f"{cell.name}: {caveat}")
            yield gpu, caveat

    def worker(self, build: Build, request: Request, gpu: Gpu | None, *also_loads: Build) -> Supervisor:
        cell = build.cell
        settings = Settings(cell.name, cell.backend, cell.arch, self.mode(cell), request.warm, request.timer)
        project = for_pattern(self._project, request.bench)
        project = with_time_to_interpret(project, build) if settings.mode == "emulated" else project
        parts = (project, self.runtime(cell), build, settings, gpu, also_loads)
        if self._project.settings.programs:
            from warpwatch.measure.programs import ProgramSupervisor  # its readers are slow to import

            worker: Supervisor = ProgramSupervisor(request.bench, *parts)
        else:
            worker = Supervisor(*parts)
        worker.modules = ModuleChoice(project.suite, request.bench)
        return worker

    def _cases(self, build: Build, request: Request) -> Iterator[Row]:
        if build.status != "ok" or self.mode(build.cell) == "compiled":
            return
        try:
            with self.gpu_for(build.cell) as (gpu, caveat), self.worker(build, request, gpu) as worker:
                self._progress(f"{build.cell.name}: measuring{_after_listing(worker)}")
                measurement = Measurement(worker, self._rows(build, request, gpu, caveat), request)
                rows = measurement.results(Estimator(self._progress, build.cell.name, "cases"))
                yield from self._with_predictions(rows, worker, [build], request)
        except CellUnavailableError as error:
            yield self._rows(build, request).unusable_device(str(error))

    def _compare_cases(self, base: Build, head: Build, request: Request) -> Iterator[Row]:
        with (
            self.gpu_for(head.cell) as (gpu, caveat),
            self.worker(base, request, gpu) as base_worker,
            self.worker(head, request, gpu, base) as head_worker,
        ):
            self._progress(f"{head.cell.name}: comparing{_after_listing(head_worker)}")
            passes = Passes(base_worker), Passes(head_worker)
            request = passes[0].seeded(request)
            base_rows, head_rows = (self._rows(build, request, gpu, caveat) for build in (base, head))
            verdicts = Verdicts(base_rows, head_rows, request, self._project.settings.thresholds)
            advance = Estimator(self._progress, head.cell.name, "cases")
            rows = compare_cases(base_worker, head_worker, verdicts, passes, request, advance)
            yield from self._with_predictions(rows, head_worker, [base, head], request)

    def _with_predictions(
        self, rows: Iterator[Row], worker: Supervisor, builds: Sequence[Build], request: Request
    ) -> Iterator[Row]:
        if (
            builds[-1].cell.backend != "ptx"
            or request.quick
            or not (request.predicts and self._project.settings.predict)
        ):
            return rows
        from warpwatch.measure.predicting import Predictor  # the model is slow to import

        sides = [self._rows(build, request) for build in builds]
        return Predictor(self, sides, request, worker, self._progress).after(rows)

    def _rows(self, build: Build, request: Request, gpu: Gpu | None = None, caveat: str = "") -> Rows:
        return Rows(build, self.mode(build.cell), request, gpu, caveat)

    def _gpus_for(self, cell: Cell) -> list[Gpu]:
        return [gpu for gpu in self.gpus if cell.runs_on(gpu)]

    def _once(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        """Makes each thing once for all threads, and remembers it too if the cell turns out to be unavailable."""
        with self._lock:
            lock = self._locks[key]
        with lock:
            if key not in self._known:
                try:
                    self._known[key] = make()
                except CellUnavailableError as error:
                    self._known[key] = error
        known: _Value | CellUnavailableError = self._known[key]
        if isinstance(known, CellUnavailableError):
            raise known
        return known


def _after_listing(worker: Supervisor) -> str:
    return ", once pytest has collected the tests" if worker.settings.tests else ""
