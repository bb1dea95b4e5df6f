"""Finishes a Python project's build for a GPU that is not here: imports it, and compiles its Triton kernels."""

import base64
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from filelock import FileLock

from warpwatch.binaries import KernelCode
from warpwatch.binaries.launched import read_launched
from warpwatch.builds.build import Build, Shortfall
from warpwatch.builds.cache import MARKER, mark_finished
from warpwatch.builds.identity import files_under
from warpwatch.builds.inputs import digest
from warpwatch.builds.inventory import read_checked
from warpwatch.builds.python_code import imported_modules, imports_triton
from warpwatch.errors import explaining
from warpwatch.measure.kernel_runs import compiled_for
from warpwatch.measure.progress import Estimator, Progress, silent
from warpwatch.measure.supervisor import Supervisor
from warpwatch.project.config import Project, cache_folder
from warpwatch.records import case_of
from warpwatch.selection import case_matches
from warpwatch.text import counted
from warpwatch.worker.protocol import CaseError, CaseInfo
from warpwatch.worker.triton_kernels.compiling import LaunchedKernel
from warpwatch.worker.triton_kernels.outcome import CaseOutcome

_Outcomes = Sequence[tuple[CaseInfo, CaseOutcome]]


@dataclass(frozen=True)
class Compiling:
    """Which Triton kernels a job wants among its builds' kernels."""

    bench: str = ""  # those of the cases that match, or of all if the pattern is about kernels and matches no case
    on_device: bool = False  # in a cell that has its GPU too, which delays the first timing


EVERY_CASE = Compiling()


class CompilingWorker(Supervisor):
    """Compiling is a part of the build, and has its time limit. A test keeps its own, as it does much else."""

    progress: Progress = staticmethod(silent)

    def call_as_build(self, call: str, /, **arguments: object) -> object:
        self._timeout = self._project.settings.build_timeout
        return self.call(call, **arguments)

    def compile_case(self, info: CaseInfo) -> object:
        file, settings = self._project.file, self._project.settings
        self._timeout = (info.timeout or file.default_benchmark_timeout) if info.is_test else settings.build_timeout
        return self.call("compile_case", name=info.name, folder=str(self.build.products))


@dataclass(frozen=True)
class _Compiled:
    kernels: Sequence[KernelCode] = ()
    reason: str = ""
    shortfall: Shortfall = ""


class _FailedError(Exception):
    def __init__(self, reason: str, log: str) -> None:
        self.reason, self.log = reason, log


def with_triton_kernels(project: Project, build: Build, bench: str, start: Callable[[], CompilingWorker]) -> Build:
    """The build with those kernels among its own, or as failed. `start` makes a worker in which launches compile."""
    if not build.python and not imports_triton(project.modules):
        return build
    assert build.binaries is not None
    try:
        compiled = _cached(project, build, bench, start)
    except _FailedError as error:
        return replace(build, status="build-failed", reason=error.reason, log=build.log + error.log, cached=False)
    kernels = tuple(sorted((*build.binaries.kernels, *compiled.kernels), key=lambda kernel: kernel.name))
    binaries = replace(build.binaries, kernels=kernels)
    return replace(build, binaries=binaries, reason=compiled.reason, shortfall=compiled.shortfall)


def _cached(project: Project, build: Build, bench: str, start: Callable[[], CompilingWorker]) -> _Compiled:
    def compile_now() -> _Compiled:
        with start() as worker:
            return _compile(project, worker, bench)

    if not build.python:
        return compile_now()  # then the build's key does not say which Triton is installed
    files = [*files_under(project.suite), *(project.tests.tree / file for file in project.tests.files())]
    suite = [(str(path), digest(path.read_bytes())) for path in files if path.is_file() and path.suffix != ".pyc"]
    variables = {name: value for name, value in build.variables.items() if name != "ASV_COMMIT"}
    key = digest(build.folder, build.surroundings, variables, suite, project.tests.ids, bench)
    folder = cache_folder() / "builds" / f"triton-{key[:24]}"
    advice = "Make room, or set WARPWATCH_CACHE to another folder."
    with explaining(f"Cannot write to {folder}", advice), FileLock(f"{folder}.lock"):
        if kept := read_checked(folder / MARKER):
            (folder / MARKER).touch()
            return _Compiled([KernelCode(**kernel) for kernel in json.loads(kept["kernels"])], kept["reason"])
        compiled = compile_now()
        if not compiled.shortfall:  # its cause may be outside the source
            folder.mkdir(exist_ok=True)
            mark_finished(folder, kernels=json.dumps(list(map(asdict, compiled.kernels))), reason=compiled.reason)
        return compiled


def _compile(project: Project, worker: CompilingWorker, bench: str) -> _Compiled:
    build = worker.build
    assert build.binaries is not None
    # What nvcc or hipcc has compiled is worth reading, though the Python around it cannot be tried here.
    lack: Shortfall = "" if build.binaries.kernels else "all"
    try:
        worker.call_as_build("has_triton_kernels")
    except CaseError as error:
        return _Compiled(reason=f"the package was not imported, as no worker starts: {error.reason}", shortfall=lack)
    try:
        modules, folder = imported_modules(project.modules), build.products.parent
        imported = worker.call_as_build("import_own", modules=modules, folder=str(folder))
    except CaseError as error:
        if error.status != "skipped":
            raise _FailedError(f"the package cannot be imported: {error.reason}", error.detail) from None
        return _Compiled(reason=f"the package cannot be imported here: {error.reason}", shortfall=lack)
    if not (worker.call("has_triton_kernels") or imports_triton(project.modules, folder)):
        return _Compiled(reason="the package imports" if imported else "")
    if worker.settings.tests:
        worker.progress(f"{build.cell.name}: collecting the tests")
    try:
        listed = worker.cases()
    except CaseError as error:
        return _Compiled(reason=f"the suite cannot be listed: {error.reason}", shortfall="suite")
    matching = [info for info in listed if case_matches(case_of(info), bench)]
    # A Kernel with a library launches that, and needs a GPU for it.
    cases = [info for info in matching or listed if not info.library]
    worker.progress(f"{build.cell.name}: compiling Triton kernels")
    advance, outcomes = Estimator(worker.progress, build.cell.name, "cases"), []
    for done, info in enumerate(cases):
        advance(done, len(cases))
        outcomes.append((info, _compile_case(worker, info)))
    return _summed_up(outcomes, lack)


def _compile_case(worker: CompilingWorker, info: CaseInfo) -> CaseOutcome:
    try:
        fields = worker.compile_case(info)
    except CaseError as error:
        # The compiler aborts at some faults. A test may do much else, on tensors that hold no results.
        is_fault = error.status != "skipped" and not info.is_test
        return CaseOutcome(
            kernels=(), trouble="package" if is_fault else "skip", reason=error.reason, detail=error.detail
        )
    assert isinstance(fields, dict)
    return CaseOutcome(**{**fields, "kernels": [LaunchedKernel(**kernel) for kernel in fields["kernels"]]})


def _summed_up(outcomes: _Outcomes, lack: Shortfall) -> _Compiled:
    def having(*troubles: str) -> _Outcomes:
        return [(info, one) for info, one in outcomes if one.trouble in troubles and not info.expect_failure]

    if faults := having("package"):
        raise _FailedError(_first_of(faults), "".join(f"\n{i.name}: {o.reason}\n{o.detail}\n" for i, o in faults))
    kernels = [kernel for info, outcome in outcomes for kernel in _read(info, outcome.kernels)]
    if mistakes := having("suite"):
        return _Compiled(kernels, _first_of(mistakes), "suite")
    stopped = [(info, one) for info, one in outcomes if one.trouble and not (info.is_test and one.kernels)]
    if stopped and not kernels:
        return _Compiled(reason=f"no Triton kernel was compiled: {_first_of(stopped)}", shortfall=lack)
    launching = sum(bool(outcome.kernels) for _, outcome in outcomes)
    reason = f"Triton compiled the kernels of {counted(launching, 'case')}" if kernels else "no case launches Triton"
    if unexplained := [(info, one) for info, one in having("error") if not one.kernels and not info.is_test]:
        return _Compiled(kernels, f"{reason}; these launched none: {_first_of(unexplained)}", "some" if lack else "")
    return _Compiled(kernels, f"{reason}; stopped early: {_first_of(stopped)}" if stopped else reason)


def _first_of(outcomes: _Outcomes) -> str:
    (info, outcome), *others = outcomes
    return f"{outcome.reason}, in {info.name}" + (f" and {counted(len(others), 'more case')}" if others else "")


def _read(info: CaseInfo, launched: Sequence[LaunchedKernel]) -> Iterator[KernelCode]:
    """Names a kernel by the case that launches it, so that a new block size or a new argument continues its series."""
    seen: Counter[str] = Counter()
    for kernel in launched:
        name = f"{kernel.name}[{kernel.configuration}]" if kernel.configuration else kernel.name
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        name += compiled_for(info.benchmark, info.case)
        yield read_launched(base64.b64decode(kernel.binary), name, kernel.shared_bytes)
