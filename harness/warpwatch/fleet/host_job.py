"""One job's state on one host. The client calls its methods, which use the same Machine as a local job does."""

import os
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from warpwatch.builds.build import Build, unbuilt
from warpwatch.builds.cache import MARKER, damaged_files, mark_finished, remove_folder, using_cache
from warpwatch.errors import CellUnavailableError
from warpwatch.fleet import moving
from warpwatch.fleet.calls import HostLeftError
from warpwatch.fleet.listings import Blobs, Piece
from warpwatch.fleet.offer import Claim, Load, Offer
from warpwatch.measure.machine import Machine, Row
from warpwatch.measure.progress import Progress
from warpwatch.measure.request import Request
from warpwatch.measure.supervisor import Supervisor
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project, cache_folder
from warpwatch.project.source import Source
from warpwatch.project.tests import Tests
from warpwatch.records import Status
from warpwatch.runtime.gpus import Gpu
from warpwatch.worker.protocol import CaseError, CaseInfo

# Sends an event to the client, and returns once the scheduler has it.
SendEvent = Callable[[Mapping[str, str]], None]


@dataclass(frozen=True)
class Attempt:
    """One try at a measurement."""

    name: str
    claim: Claim
    given_up: Mapping[str, tuple[Status, str]]  # cases that are not to be run, with their status and reason


class LoadLimiter:
    """Admits the tasks of all jobs on this host in order of arrival, as far as the host's Load allows."""

    def __init__(self, offer: Offer) -> None:
        self._load = Load(offer)
        self._queue: list[object] = []
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, claim: Claim) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            self._changed.wait_for(lambda: self._queue[0] is ticket and self._load.admits(claim))
            self._queue.pop(0)
            self._load.take(claim)
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._load.release()
                self._changed.notify_all()


class ReportingMachine(Machine):
    """A Machine that calls the measuring thread's `before_case` before each case starts."""

    def __init__(self, project: Project, progress: Progress) -> None:
        super().__init__(project, progress)
        self.thread = threading.local()

    def worker(self, build: Build, request: Request, gpu: Gpu | None, *also_loads: Build) -> Supervisor:
        supervisor = super().worker(build, request, gpu, *also_loads)
        supervisor.before_case = self.thread.before_case
        return supervisor

    def interrupt_programs(self) -> None:
        """Kills this job's local programs but not its containers, which can only be stopped for all jobs at once."""
        self._local.close()


class HostJob:
    machine_type = ReportingMachine

    def __init__(self, limiter: LoadLimiter, send_event: SendEvent, cache_size: int) -> None:
        self._limiter, self._send_event = limiter, send_event
        self._exit = ExitStack()
        self._exit.enter_context(using_cache(cache_folder(), cache_size))
        self._blobs = Blobs(Path(tempfile.mkdtemp(dir=cache_folder() / "scratch")))
        self._exit.callback(remove_folder, self._blobs.folder)
        self._repository = self._blobs.folder / "repository"
        self._archives: dict[Path | None, Path] = {}
        self._started: ReportingMachine | None = None
        self.is_ending = False

    def interrupt(self, *, containers_too: bool) -> None:
        self.is_ending = True
        if machine := self._started:
            (machine.interrupt if containers_too else machine.interrupt_programs)()

    def close(self) -> None:
        self._exit.close()

    def receive(self, pieces: Sequence[Piece]) -> None:
        self._blobs.receive(pieces)

    def piece(self, blob: str, offset: int) -> Piece:
        return self._blobs.piece(blob, offset)

    def folder_of(self, listing: Source) -> Path:
        """Writes the listed files into the cache and returns their folder, whose path must be the same in every job."""
        folder = cache_folder() / "builds" / f"files-{listing.digest[:24]}"
        with FileLock(f"{folder}.lock"):
            if damaged_files(folder):
                remove_folder(folder)
                self._blobs.source(listing).copy_to(folder / "files")
                mark_finished(folder)
            (folder / MARKER).touch()
        return folder / "files"

    def add_history(self, listing: Source) -> None:
        """Adds the listed files to the job's git repository, each atomically, since builds may be reading it."""
        for file in listing.files:
            (target := self._repository / file.path).parent.mkdir(parents=True, exist_ok=True)
            os.link(self._blobs.folder / file.blob, staged := self._blobs.folder / "staged")
            staged.replace(target)
            staged.unlink(missing_ok=True)  # a rename onto the same file leaves both names

    def start(self, project: Project, settings: Source, suite: Source, tests: Source, suite_name: str) -> None:
        """Starts the job's Machine, with the project's paths changed from the client's to this host's copies."""
        file = project.file.model_copy(update={"benchmark_dir": str(self.folder_of(suite) / suite_name)})
        project = replace(project, path=self.folder_of(settings) / project.path.name, file=file)
        if project.tests.ids:
            project = replace(project, tests=Tests(self.folder_of(tests), project.tests.ids))
        machine = self.machine_type(project, lambda message: self._send_event({"progress": message}))
        self._started = self._exit.enter_context(machine)

    def compiler(self, cell: Cell) -> str | CellUnavailableError:
        """Returns the name and version of the cell's compiler. It skips the queue, since builds wait for the answer."""
        try:
            return self._machine.toolchain(cell).compiler
        except CellUnavailableError as error:
            return error

    def build(
        self, claim: Claim, cell: Cell, listing: Source, compiler: str | None, may_move: bool
    ) -> tuple[Build, bool]:
        """Returns the build and whether it can move to another host. It is skipped if this host lacks `compiler`."""
        with self._holding(claim):
            with suppress(CellUnavailableError):  # the builder knows whether it needs a compiler at all
                if compiler is not None and (ours := self._machine.toolchain(cell).compiler) != compiler:
                    return unbuilt(cell, listing, "skipped", other_compiler(ours, compiler)), False
            repository = self._repository if self._repository.exists() else None
            build = self._machine.build(cell, replace(self._blobs.source(listing), repository=repository))
            if (can_move := moving.can_move(build)) and may_move:
                self._pack(build)  # now, or another host's GPU would wait for whatever this host does next
            return build, can_move

    def archive_of(self, build: Build) -> tuple[str, int]:
        """Packs the build if that has not been done, and returns the archive's blob name and size."""
        if build.folder not in self._archives:
            with self._holding("slot"):
                self._pack(build)
        archive = self._archives[build.folder]
        return archive.name, archive.stat().st_size

    def unpack(self, claim: Claim, blob: str) -> Path:
        archive, folder = self._blobs.folder / blob, self._blobs.folder / f"{blob}.build"
        with self._holding(claim):
            moving.unpack(archive, folder)
        archive.unlink()
        return folder

    def measure(self, attempt: Attempt, builds: Sequence[Build], request: Request) -> list[Row]:
        """Measures one build or compares two, and returns all the rows at once, so that a retry repeats none."""
        told = ""

        def before_case(info: CaseInfo) -> None:
            nonlocal told
            if self.is_ending:
                raise HostLeftError
            if info.name in attempt.given_up:
                raise CaseError(*attempt.given_up[info.name])
            if told != info.name:
                told = info.name
                self._send_event({"attempt": attempt.name, "case": info.name})

        with self._holding(attempt.claim):
            self._machine.thread.before_case = before_case
            return list(self._machine.measure(builds, request))

    @property
    def _machine(self) -> ReportingMachine:
        assert self._started is not None, "the client sends the project first"
        return self._started

    def _pack(self, build: Build) -> None:
        if build.folder not in self._archives:
            moving.pack(build, archive := self._blobs.folder / uuid.uuid4().hex)
            self._archives[build.folder] = archive

    @contextmanager
    def _holding(self, claim: Claim) -> Iterator[None]:
        with self._limiter.holding(claim):
            if self.is_ending:
                raise HostLeftError
            yield


def other_compiler(found: str, wanted: str) -> str:
    return f"it has {found or 'no compiler'}, and this job builds with {wanted or 'none'}"
