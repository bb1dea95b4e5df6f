"""A suite's Kernels and Ops as accuracy tests, one for each case and cell. A crash costs one test."""

import secrets
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import pytest

from warpwatch.builds.build import Build
from warpwatch.errors import CellUnavailableError, UsageError
from warpwatch.measure.choices import choose_cells
from warpwatch.measure.machine import Machine
from warpwatch.measure.pairing.one_process import check_build
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows
from warpwatch.measure.supervisor import Supervisor
from warpwatch.project.cell import HOST, Cell
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.config import Project, load_project
from warpwatch.project.tests import Tests
from warpwatch.records import Result
from warpwatch.worker.protocol import CaseError, CaseInfo

_SUITES = pytest.StashKey[dict[Path, "Suite | None"]]()


def suite_of(path: Path, config: pytest.Config, root: Path) -> "Suite | None":
    suites = config.stash.setdefault(_SUITES, {})
    if root not in suites:
        suites[root] = None
        try:
            suites[root] = Suite(replace(load_project(root), tests=Tests()), config)  # pytest collects those itself
        except UsageError as error:
            config.issue_config_time_warning(pytest.PytestWarning(f"No Kernel is collected. {error}"), stacklevel=2)
    suite = suites[root]
    return suite if suite and path.resolve().is_relative_to(suite.project.suite) else None


class Suite:
    """The working tree's builds, and the one worker that is running."""

    def __init__(self, project: Project, config: pytest.Config) -> None:
        self.project, self._config = project, config
        seed = config.getoption("warpwatch_seed")
        self._request = Request(seed=secrets.randbits(32) if seed is None else seed)
        self._builds: dict[str, Build] = {}
        self._open: dict[str, tuple[Supervisor, Rows]] = {}
        self._worker = ExitStack()

    @cached_property
    def machine(self) -> Machine:
        machine = Machine(self.project).__enter__()
        self._config.add_cleanup(machine.__exit__)
        self._config.add_cleanup(self.stop_worker)
        return machine

    @cached_property
    def cells(self) -> list[Cell]:
        return choose_cells(self.project, self._config.getoption("warpwatch_cell"))

    @cached_property
    def cases(self) -> list[CaseInfo]:
        """Lists the cases with no build, unless the suite imports what only a build provides."""
        with tempfile.TemporaryDirectory() as empty:
            unbuilt = Build(cell=HOST, commit="", dirty=True, status="ok", folder=Path(empty))
            with self.machine.worker(unbuilt, Request(), None) as worker:
                cases = Supervisor.cases(worker)
        if any(info.broken for info in cases):
            for build in (build for cell in self.cells if (build := self.build(cell)).status == "ok"):
                with self.machine.worker(build, Request(), None) as worker:
                    return Supervisor.cases(worker)
        return cases

    def build(self, cell: Cell) -> Build:
        if cell.name not in self._builds:
            source = source_of(self.project, open_repository(self.project), None)
            self._builds[cell.name] = self.machine.build(cell, source)
        return self._builds[cell.name]

    def check(self, build: Build, wanted: CaseInfo) -> Result:
        cell = build.cell
        if cell.name not in self._open:
            self.stop_worker()
            gpu, _ = self._worker.enter_context(self.machine.gpu_for(cell))
            worker = self._worker.enter_context(self.machine.worker(build, self._request, gpu))
            self._open[cell.name] = worker, Rows(build, self.machine.mode(cell), self._request, gpu)
        worker, rows = self._open[cell.name]
        # Waivers are by cell, so the case is described again here.
        info = next((info for info in Supervisor.cases(worker) if info.name == wanted.name), wanted)
        return check_build(worker, rows, info, self._request.seed, load=True)[0]

    def stop_worker(self) -> None:
        self._open.clear()
        self._worker.close()


class UnimportedModule(pytest.Module):
    def collect(self) -> list[pytest.Item]:
        return []


class KernelFile(pytest.File):
    def __init__(self, *, suite: Suite, **options: Any) -> None:
        super().__init__(**options)
        self._suite = suite

    def collect(self) -> Iterator[pytest.Item]:
        suite = self._suite
        module = ".".join(self.path.resolve().relative_to(suite.project.suite).with_suffix("").parts)
        try:
            cells, cases = suite.cells, suite.cases
        except (UsageError, CaseError) as error:
            raise self.CollectError(str(error)) from None
        for cell in cells:
            for info in cases:
                home, name = _module_and_rest(info.benchmark, suite.project.suite)
                is_here = info.checked and home == module.removesuffix("__init__").rstrip(".")
                if is_here or (info.broken and info.benchmark == module):
                    # In the characters that -k accepts.
                    words = [cell.name, *filter(None, info.case.replace("=", ":").split(", "))]
                    name = f"{name}[{'-'.join(words).replace(' ', '')}]"
                    yield KernelItem.from_parent(self, name=name, suite=suite, cell=cell, info=info)

    def teardown(self) -> None:
        self._suite.stop_worker()  # so that the GPU is free for other tests


def _module_and_rest(benchmark: str, suite: Path) -> tuple[str, str]:
    """Splits a name after the module that the suite has a file for. The rest has a dot if it is a backward pass."""
    words = benchmark.split(".")
    count = 0
    while count + 1 < len(words) and (
        (path := suite.joinpath(*words[: count + 1])).is_dir() or path.with_suffix(".py").is_file()
    ):
        count += 1
    return ".".join(words[:count]), ".".join(words[count:])


class KernelItem(pytest.Item):
    def __init__(self, *, suite: Suite, cell: Cell, info: CaseInfo, **options: Any) -> None:
        super().__init__(**options)
        self._suite, self._cell, self._info = suite, cell, info
        self.add_marker("kernel")

    def runtest(self) -> None:
        try:
            build = self._suite.build(self._cell)
            self._require_runnable(build)
            row = self._suite.check(build, self._info)
        except CellUnavailableError as error:
            self._unmeasured(str(error), "device")
        except (CaseError, UsageError) as error:
            pytest.fail(str(error), pytrace=False)
        self.user_properties += [("cell", row.cell), ("mode", row.mode), ("share_of_tolerance", row.value)]
        if row.status == "skipped":
            pytest.skip(row.reason)
        if row.status == "expected-failure":
            pytest.xfail(row.waiver)
        if row.status != "ok":
            again = f"pytest {shlex.quote(self.nodeid)} --warpwatch-seed {row.seed}"
            pytest.fail(f"{row.status}: {row.reason}\n{row.detail}\nor: {again}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _require_runnable(self, build: Build) -> None:
        if build.status == "build-failed":
            pytest.fail(f"build-failed: {build.reason}\n{build.log[-4000:]}", pytrace=False)
        if build.status == "skipped":
            self._unmeasured(build.reason, "build", "device")
        if self._suite.machine.mode(self._cell) == "compiled":
            self._unmeasured(f"compiled, not run: no {self._cell.arch} GPU here", "device")

    def _unmeasured(self, reason: str, *failing_requirements: str) -> NoReturn:
        if self._cell.require in failing_requirements:
            pytest.fail(f"the matrix requires a {self._cell.require}: {reason}", pytrace=False)
        pytest.skip(reason)
