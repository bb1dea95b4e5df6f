"""One supervised worker. After a crash or a hang the next call starts another, so each costs one case."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from warpwatch.builds.build import Build
from warpwatch.builds.cache import remove_folder
from warpwatch.errors import CellUnavailableError, UsageError
from warpwatch.measure.channel import Channel
from warpwatch.measure.tests_tree import lay_out_tests
from warpwatch.project.config import Project, cache_folder
from warpwatch.runtime.commands import Command, Runtime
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
        self._folders = [*(other.products.parent for other in (build, *also_loads)), *build.uses]
        self._scratch = Path(tempfile.mkdtemp(dir=cache_folder() / "scratch"))
        self._channel: Channel | None = None
        self._suite = project.suite
        self._discovered = False
        self._listed: set[str] = set()  # the cases that any process has found in the suite
        self._timeout = self._default_timeout = project.file.default_benchmark_timeout
        self.settings = replace(settings, tests=lay_out_tests(project.tests, build, self._scratch))
        if not project.suite.is_dir():
            self.use_suite({})  # the project has only tests or programs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.stop(grace=0 if kind else _EXIT_SECONDS)
        remove_folder(self._scratch)

    @property
    def is_running(self) -> bool:
        return self._channel is not None

    @property
    def has_case(self) -> bool:
        """Whether the case that was loaded last is still there. A crash unloads it, even if the worker lives on."""
        return self._channel is not None

    def command(self, *argv: str) -> Command:
        """A command with the worker's environment, folders and GPU."""
        variables = {**self.build.variables, **self.settings.variables(), "PYTHONDONTWRITEBYTECODE": "1"}
        if self._runtime.image:
            variables["CUPY_CACHE_DIR"] = str(self._scratch / "cupy")
        readable = [*filter(Path.is_dir, [self._project.suite]), *self._folders]
        return Command(argv, self._scratch, variables, readable, [self._scratch], self.gpu)

    @property
    def python(self) -> str:
        return self.build.python or self._runtime.python

    def start(self) -> Channel:
        if self._channel is None:
            command = self.command(self.python, "-P", "-m", "warpwatch.worker", str(self._suite))
            self._channel = Channel(self._runtime.spawn(command))
        return self._channel

    def restart(self) -> None:
        self.stop()
        self.start()

    def stop(self, grace: float = _EXIT_SECONDS) -> None:
        channel, self._channel, self._discovered = self._channel, None, False
        if channel is not None:
            channel.close(grace)

    def use_suite(self, files: Mapping[str, bytes]) -> None:
        """Takes the benchmarks from these files from now on, and not from the project's folder."""
        self.stop()
        self._suite, self._listed = self._scratch / "suite" / self._project.suite.name, set()
        for name, content in {"__init__.py": b"", **files}.items():
            (self._suite / name).parent.mkdir(parents=True, exist_ok=True)
            (self._suite / name).write_bytes(content)

    def cases(self) -> list[CaseInfo]:
        self._timeout = max(self._default_timeout, _SHORTEST_DISCOVERY_SECONDS)
        found = [CaseInfo(**fields) for fields in self.call("cases")]
        self._discovered = True
        if not any(info.broken for info in found):
            names = {info.name for info in found}
            if vanished := self._listed - names:
                raise UsageError(
                    f"The suite has a mistake: {min(vanished)} has another name in each process, so it cannot be "
                    "compared. Give it parameters that do not change from run to run."
                )
            self._listed = names
        return found

    def load(self, info: CaseInfo, seed: int) -> None:
        """Opens the case in the worker. Later calls are about it, and each has its timeout."""
        self.before_case(info)
        if info.fresh_process:
            self.stop()
        if not self._discovered:
            self.cases()
        self.start().forget_output()
        if info.setup_timeout is not None:
            self._timeout = info.setup_timeout or info.timeout or self._default_timeout
            self.call("setup_cache", name=info.name)
        self._timeout = info.timeout or self._default_timeout
        self.call("load", name=info.name, seed=seed)

    def add_build(self, build: Build) -> None:
        self.call("add_build", folder=str(build.products))

    def sample(self, rounds: int) -> Samples:
        return Samples(**self.call("sample", rounds=rounds))

    def call(self, call: str, /, **arguments: Any) -> Any:
        """Calls a method of the worker's Service, or of the case that is loaded."""
        try:
            return self.start().call(call, arguments, self._timeout)
        except CaseError as error:
            if error.scope == "suite":
                raise UsageError(f"The suite has a mistake: {error.reason}") from None
            if error.scope == "cell":
                raise CellUnavailableError(error.reason) from None
            if error.status in ("crashed", "timeout"):
                self.stop(grace=0)  # even after a mere exception, its GPU context may be ruined
                check_room([self._scratch])  # a full disk is no failure of the case
            raise
