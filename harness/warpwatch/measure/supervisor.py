"""One supervised worker. After its death or a hang the next call starts another, so each costs one case."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from warpwatch.builds.build import Build
from warpwatch.builds.cache import remove_folder
from warpwatch.errors import CellUnavailableError, UsageError
from warpwatch.measure.caches import Caches
from warpwatch.measure.channel import Channel
from warpwatch.measure.findings import Findings
from warpwatch.measure.forks import Forks, packages_imported_by
from warpwatch.measure.interpreters import start_up_code, why_two_pythons
from warpwatch.measure.modules import ModuleChoice
from warpwatch.measure.tests_tree import lay_out_tests, list_with_tests
from warpwatch.project.config import Project, cache_folder
from warpwatch.runtime.commands import Command, Process, Runtime, as_module
from warpwatch.runtime.faults import check_room
from warpwatch.runtime.gpus import Gpu
from warpwatch.worker.protocol import CaseError, CaseInfo, Samples, Settings

_SHORTEST_DISCOVERY_SECONDS = 120
_EXIT_SECONDS = 2.0


class Supervisor:
    def __init__(
        self,
        project: Project,
        runtime: Runtime,
        build: Build,
        settings: Settings,
        gpu: Gpu | None = None,
        also_loads: Sequence[Build] = (),
    ) -> None:
        self.build, self.gpu = build, gpu
        self.before_case: Callable[[CaseInfo], None] = lambda info: None
        self._project, self._runtime = project, runtime
        self._folders = [*(other.products.parent for other in (build, *also_loads)), *build.uses, *build.tools]
        self._scratch = Path(tempfile.mkdtemp(dir=cache_folder() / "scratch"))
        # What a container writes is not kept, since the code in it may not be trusted.
        self._caches = Caches((self._scratch if runtime.image else build.products.parent) / "caches")
        self._findings = Findings(self._scratch) if build.cell.backend == "ptx" else None
        self._partner: Supervisor | None = None
        self.second_revision: Supervisor | None = None  # the next workers can run this one's Python code too
        self._channel: Channel | None = None
        self._is_forked = self._has_case = self._has_second = False
        self.import_seconds = 0.0
        self._must_spawn = project.file.launch_method == "spawn"
        self._is_in_fork = False  # a copy of the worker answers, and holds an isolated case
        self._last_run: CaseInfo | None = None  # in the worker itself
        self._cached: set[str] = set()  # the keys of the setup_caches that have run
        self.modules = ModuleChoice(project.suite, "")
        self._suite = project.suite
        self._discovered = False
        self.found: Sequence[CaseInfo] = ()  # what `cases` last gave of the suite
        self._listed: set[str] = set()  # the cases that any process has found in the suite
        self._timeout = self._default_timeout = project.file.default_benchmark_timeout
        self.settings = replace(settings, tests=lay_out_tests(project.tests, build, self._scratch))
        if not project.suite.is_dir():
            self.use_suite({})  # the project has only tests or programs
        self._forks = Forks(self._spawn_parent, self._installation(), packages_imported_by(project.modules))
        self._forks.is_refused = bool(start_up_code(build))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.stop(grace := 0 if kind else _EXIT_SECONDS)
        self._forks.close(grace)
        remove_folder(self._scratch)

    @property
    def has_case(self) -> bool:
        """Whether the case that was loaded last is still there. A crash unloads it, even if the worker lives on."""
        return self._has_case

    @property
    def can_isolate(self) -> bool:
        """Whether there is a worker that has only imported the suite, with its own build alone."""
        return self._discovered and not (self._last_run or self._has_second or self._must_spawn)

    def command(self, *argv: str) -> Command:
        """A command with the worker's environment, folders and GPU."""
        variables = {**self._variables(), **self.settings.variables(), "PYTHONDONTWRITEBYTECODE": "1"}
        if self._runtime.image:
            variables["CUPY_CACHE_DIR"] = str(self._scratch / "cupy")
            if self._findings:  # translated kernels then outlive one worker's container
                variables["XDG_CACHE_HOME"] = str(self._scratch / "user-cache")
        readable = [*filter(Path.is_dir, [self._project.suite]), *self._folders]
        writable = [worker._scratch for worker in (self, self._partner) if worker]
        return Command(argv, self._scratch, variables, readable, writable, self.gpu)

    @property
    def project(self) -> Project:
        return self._project

    @property
    def suite(self) -> Path:
        return self._suite

    @property
    def python(self) -> str:
        return self.build.python or self._runtime.python

    def pair_with(self, base: "Supervisor") -> None:
        """Has both sides' workers forked from one parent, or neither's.

        The forks of a parent share its addresses and its hash seed. With a parent each, that would be a side's bias.
        """
        self._partner, base._forks = base, self._forks
        self._forks.is_shared = True
        self._forks.is_refused |= bool(why_two_pythons(base.build, self.build))

    def expect_many_workers(self) -> None:
        self._forks.expects_many = True

    def renew_parent(self) -> None:
        """Call it when neither side has a worker."""
        self._forks.close()

    def start(self, *, is_fresh: bool = False) -> Channel:
        """A fresh worker is no fork and imports the whole suite, so that its memory is always the same."""
        if self._channel is None:
            own = self._installation()
            request = {"suite": str(self._suite), "cwd": str(self._scratch), "variables": self._own_variables()}
            forked = self._forks.fork(self._scratch, installation=own, **request) if not is_fresh else None
            argv = (self.python, *as_module("warpwatch.worker"), str(self._suite))
            self._channel = Channel(forked or self._runtime.spawn(self._supervised(*argv)), self._forks.learn)
            self._is_forked = forked is not None
            second = self.second_revision and self.second_revision._installation()
            self._has_second = bool(second)
            unwanted = () if is_fresh else self.modules.unwanted
            self._channel.tell("begin", {"installation": own, "second": second, "unwanted": unwanted})
        return self._channel

    def begin(self) -> None:
        """Starts a worker on importing the suite, if there is one, and does not wait for it."""
        if self._project.modules:
            self.start().tell("cases", {})

    def restart(self) -> None:
        self.stop()
        self.begin()

    def stop(self, grace: float = _EXIT_SECONDS) -> None:
        self._stop_worker(grace)

    def _stop_worker(self, grace: float = _EXIT_SECONDS) -> None:
        channel, self._channel, self._discovered, self._has_case = self._channel, None, False, False
        self._is_in_fork, self._last_run = False, None
        if channel is not None:
            channel.close(grace)

    def use_suite(self, files: Mapping[str, bytes]) -> None:
        """Takes the benchmarks from these files from now on, and not from the project's folder."""
        self.stop()
        self.modules.widen()
        self._suite, self._listed = self._scratch / "suite" / self._project.suite.name, set()
        self._cached.clear()
        for name, content in {"__init__.py": b"", **files}.items():
            (self._suite / name).parent.mkdir(parents=True, exist_ok=True)
            (self._suite / name).write_bytes(content)

    def cases(self) -> list[CaseInfo]:
        self.found = found = self._cases()
        if self._suite == self._project.suite and self.modules.has_missed(found):
            self._stop_worker()
            self.modules = ModuleChoice(self._suite, "")
            self.found = found = self._cases()
        return found

    def widen(self) -> None:
        if self.modules.widen():
            self._stop_worker()

    def _cases(self) -> list[CaseInfo]:
        self._timeout = max(self._default_timeout, _SHORTEST_DISCOVERY_SECONDS)
        listed = list_with_tests(self.settings.tests, self._list, self._stop_worker)
        found = [CaseInfo(**fields) for fields in listed]
        if not self._discovered:
            self._discovered, self.import_seconds = True, self.call("import_seconds")
        if not any(info.broken for info in found):
            names = {info.name for info in found}
            left_out = tuple(f"{module}." for module in self.modules.unwanted)
            if vanished := {name for name in self._listed - names if not name.startswith(left_out)}:
                raise UsageError(
                    f"The suite has a mistake: {min(vanished)} has another name in each process, so it cannot be "
                    "compared. Give it parameters that do not change from run to run."
                )
            self._listed = names
        return found

    def _list(self) -> Any:
        listed = self.call("cases")
        if self._is_forked and self._forks.is_refused:
            self._stop_worker()  # the parent's imports came too early for this project
            return self.call("cases")
        return listed

    def load(self, info: CaseInfo, seed: int) -> None:
        """Opens the case in the worker. Later calls are about it, and each has its timeout."""
        self.before_case(info)
        if info.setup_timeout is not None and info.cache_key not in self._cached:
            self._make_ready(replace(info, fresh_process=False))
            self._timeout = info.setup_timeout or info.timeout or self._default_timeout
            self.call("setup_cache", name=info.name)
            self._cached |= {info.cache_key} - {""}  # what has no key is prepared in each process
        self._make_ready(info)
        self._timeout = info.timeout or self._default_timeout
        self.call("load", name=info.name, seed=seed)
        self._has_case = True

    def unload(self) -> None:
        self.call("unload")
        self._leave_fork()

    def _make_ready(self, info: CaseInfo) -> None:
        """Has a process in which the case may run. An isolated one gets a fork, or failing that a worker of its own."""
        self._leave_fork()
        if info.fresh_process or (self._last_run and (info.isolated or self._last_run.isolated)):
            self._stop_worker()
            self.start(is_fresh=info.fresh_process)
        if not self._discovered:
            self._cases()
        self.start().forget_output()
        may_fork = info.isolated and not info.fresh_process and not self._must_spawn
        self._is_in_fork = may_fork and self.call("fork")
        if not self._is_in_fork:
            self._last_run = info
            self._forks.expects_many |= info.isolated and not info.fresh_process

    def _leave_fork(self) -> None:
        if self._is_in_fork:
            self._is_in_fork = self._has_case = False
            self.call("leave")

    def add_build(self, build: Build) -> None:
        self.call("add_build", folder=str(build.products))

    def sample(self, rounds: int) -> Samples:
        return Samples(**self.call("sample", rounds=rounds))

    def take_turn(self, core: int | None) -> Samples:
        return Samples(**self.call("take_turn", core=core))

    def start_shared_turn(self, core: int) -> None:
        self.start().tell("share_core", {"core": core})

    def shared_turn(self) -> Samples:
        limit, self._timeout = self._timeout, 2 * self._timeout  # it has half of a core
        try:
            return Samples(**self.call("shared_turn"))
        finally:
            self._timeout = limit

    def sample_once(self) -> Samples:
        return Samples(**self.call("sample_once"))

    def sample_host(self, rounds: int) -> Samples | None:
        fields = self.call("sample_host", rounds=rounds)
        return Samples(**fields) if fields else None

    def sample_copies(self, rounds: int, placement: int) -> Samples | None:
        fields = self.call("sample_copies", rounds=rounds, placement=placement)
        return Samples(**fields) if fields else None

    def call(self, call: str, /, **arguments: Any) -> Any:
        """Calls a method of the worker's Service, or of the case that is loaded."""
        try:
            with self._heeding_findings():
                return self.start().call(call, arguments, self._timeout)
        except CaseError as error:
            if error.scope == "suite":
                raise UsageError(f"The suite has a mistake: {error.reason}") from None
            if error.scope == "cell":
                raise CellUnavailableError(error.reason) from None
            if not error.survivable:
                self.stop(grace=0)
                self._caches.unlock()
            if error.status in ("crashed", "timeout"):
                self._has_case = False
                check_room([self._scratch])  # a full disk is no failure of the case
            raise

    def _heeding_findings(self) -> AbstractContextManager[None]:
        return self._findings.heeded() if self._findings else nullcontext()

    def _supervised(self, *argv: str) -> Command:
        """A command whose findings are read here. Any other prints them, and fails."""
        command = self.command(*argv)
        return replace(command, env={**command.env, **self._own_variables()})

    def _own_variables(self) -> dict[str, str]:
        """Those that a worker needs even when it is forked from another supervisor's parent."""
        return {**self.settings.variables(), **(self._findings.variables if self._findings else {})}

    def _variables(self) -> dict[str, str]:
        return {**self.build.variables, **self._caches.variables}

    def _installation(self) -> dict[str, Any]:
        """The fields of the worker's Installation. Of the variables, it has those that name the build or its commit."""
        marks = (str(self.build.products.parent), str(self._caches.folder))
        variables = self._variables().items()
        return {
            "products": str(self.build.products),
            "python": self.build.python,
            "variables": {name: v for name, v in variables if name == "ASV_COMMIT" or any(m in v for m in marks)},
            "folders": [str(self.build.products.parent), str(self._scratch)],
            "compiled": self._caches.compiled,
        }

    def _spawn_parent(self) -> Process:
        return self._runtime.spawn(self.command(self.python, *as_module("warpwatch.worker.parent")))
