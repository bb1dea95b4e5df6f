"""Forks workers from a parent that has imported the slow packages, where that changes nothing but the wait."""

import os
import re
import signal
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from warpwatch.builds.cache import remove_folder
from warpwatch.measure.channel import Channel
from warpwatch.runtime.commands import Completed, Process
from warpwatch.worker.preloading import PACKAGES, SLOW_PACKAGES, Preloaded
from warpwatch.worker.protocol import CaseError

_IMPORT_SECONDS = 300
_END_SECONDS = 60
_AT_TOP = re.compile(rb"^(?:import|from) +(torch|triton)\b", re.MULTILINE)
# Compiled libraries read these as they are loaded, which Python does not see.
_READ_AT_LOAD = re.compile(
    r"\w+_NUM_THREADS|(G?OMP|MKL|OPENBLAS|ATEN|ONEDNN|DNNL|NPY|(PY)?TORCH|TRITON|CUDA|CUPY|HIP|HSA|ROC\w*)_\w+"
    r"|KMP_(AFFINITY|BLOCKTIME)"
)


def packages_imported_by(files: Iterable[Path]) -> list[str]:
    """A first guess at what a worker will import, so that even the first can be forked."""
    found: set[bytes] = set()
    for file in files:
        with suppress(OSError):
            found.update(_AT_TOP.findall(file.read_bytes()))
    return sorted(name.decode() for name in found)


def _package_of(module: str) -> str:
    return module.partition(".")[0]


class Forks:
    """The parent of one supervisor's workers, or of both supervisors' in a comparison."""

    def __init__(self, spawn: Callable[[], Process], installation: Mapping[str, Any], modules: Iterable[str]) -> None:
        """`spawn` starts a parent with the Python of that installation."""
        self._spawn, self._installation = spawn, installation
        self.is_shared = False
        self.expects_many = False  # then even the worker's own imports are worth a parent
        self.is_refused = False  # workers are started afresh from now on
        self._complete: set[str] = set()  # the packages of which one more module makes the parent unfit to fork
        self._wanted = dict.fromkeys(modules)  # in the order in which workers imported them
        self._variables: set[str] = set()  # that the project sets
        self._names: set[str] = set()  # of the project's top-level modules
        self._parent: tuple[Process, Channel] | None = None
        self._loaded: set[str] = set()
        self._read: set[str] = set()  # the variables that those modules read as they were imported
        self._sought: set[str] = set()  # and the modules that they looked for
        self._ended = Completed(0, "")  # how the last parent ended
        self._workers: list[ForkedProcess] = []

    def learn(self, imported: Iterable[str] = (), variables: Iterable[str] = (), names: Iterable[str] = ()) -> None:
        """Takes a worker's news. A package that is loaded early would miss the project's variables and modules."""
        self._wanted |= {name: None for name in imported if _package_of(name) not in self._complete}
        self._variables.update(variables)
        self._names.update(names)
        self.is_refused |= any(map(_READ_AT_LOAD.fullmatch, self._variables))
        self.is_refused |= bool(self._variables & self._read or self._names & self._sought)

    def fork(self, folder: Path, **request: Any) -> "ForkedProcess | None":
        """Returns None if a worker has to be started afresh. Its pipes go in `folder`, which the parent can see."""
        self._workers = [worker for worker in self._workers if not worker.has_ended]
        try:
            if not self._workers:  # the two of a pair must have the same parent, in the same state
                self._prepare()
            if self._parent and not self.is_refused:
                self._workers.append(ForkedProcess(self, folder, request))
                return self._workers[-1]
        except (CaseError, OSError):  # a fresh worker may do, and otherwise fails in words that are about the case
            self.is_refused = True
            self.close()
        return None

    def close(self, grace: float = 0.0) -> None:
        """Ends the workers and their parent. The next fork has a new one."""
        for worker in self._workers:
            worker.stop(grace)
        if self._parent:
            self._end_parent()

    def call(self, name: str, timeout: float, **arguments: Any) -> Any:
        assert self._parent
        return self._parent[1].call(name, arguments, timeout)

    def end(self, keeper: int, grace: float) -> Completed:
        if self._parent:
            try:
                return Completed(self.call("end", grace + _END_SECONDS, keeper=keeper, grace=grace), "")
            except CaseError:
                # Two workers of one parent share a limit on memory. The second try gives each its own.
                self.is_refused |= self.is_shared
                self._end_parent()
        return replace(self._ended, exit_code=-signal.SIGKILL)

    def _end_parent(self) -> None:
        assert self._parent
        (process, _), self._parent = self._parent, None
        self._ended = process.stop()

    def _prepare(self) -> None:
        """Has a parent with all the wanted modules, unless none is worth it."""
        if self.is_refused or ("torch" in self._wanted and "torch" not in self._loaded):
            self.close()  # on ROCm, PyTorch must come before CuPy
        if self.is_refused or not (self.expects_many or any(name in self._wanted for name in SLOW_PACKAGES)):
            return
        if not self._parent:
            process = self._spawn()
            self._parent, self._loaded = (process, Channel(process)), set()
            self._sought.update(self.call("begin", _IMPORT_SECONDS, installation=self._installation))
            self.learn()
        wanted = sorted(self._wanted, key=lambda name: (PACKAGES.index(_package_of(name)), "." in name))
        if not (missing := [name for name in wanted if name not in self._loaded]):
            return
        preloaded = Preloaded(**self.call("preload", _IMPORT_SECONDS, modules=missing))
        self._loaded.update(missing)
        self._read.update(preloaded.variables)
        self._sought.update(preloaded.names)
        self.learn()
        if preloaded.unforkable:
            self._complete.add(package := _package_of(preloaded.unforkable))
            for name in missing[missing.index(preloaded.unforkable) :]:
                if _package_of(name) == package:
                    del self._wanted[name]
            self.close()
            self._prepare()


class ForkedProcess:
    """A worker whose streams are named pipes, which also reach into a container."""

    def __init__(self, forks: Forks, folder: Path, request: Mapping[str, Any]) -> None:
        self._forks = forks
        self._completed: Completed | None = None
        self._streams: list[int] = []
        place = Path(tempfile.mkdtemp(dir=folder))
        try:
            pipes = [str(place / name) for name in ("in", "out", "err")]
            # Opened in these ways, none waits for its other end.
            for pipe, how in zip(pipes, (os.O_RDWR, *[os.O_RDONLY | os.O_NONBLOCK] * 2), strict=True):
                os.mkfifo(pipe)
                self._streams.append(os.open(pipe, how))
            self._keeper: int = forks.call("fork", _END_SECONDS, pipes=pipes, **request)
        except BaseException:
            self._close()
            raise
        finally:
            remove_folder(place)
        self._stdin, self.stdout, self.stderr = self._streams

    @property
    def has_ended(self) -> bool:
        return self._completed is not None

    def write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._stdin, data) :]

    def stop(self, grace: float = 0.0) -> Completed:
        if self._completed is None:
            self._completed = Completed(-signal.SIGKILL, "")
            os.close(self._streams.pop(0))
            try:
                self._completed = self._forks.end(self._keeper, grace)
            finally:
                self._close()
        return self._completed

    def _close(self) -> None:
        while self._streams:
            os.close(self._streams.pop())
