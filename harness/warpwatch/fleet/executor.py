"""The Executor of a fleet. Its bookkeeping runs in one thread, on the same event loop as Dask's client."""

import asyncio
import tempfile
import threading
import warnings
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from warpwatch.builds.build import Build
from warpwatch.builds.cache import remove_folder, using_cache
from warpwatch.errors import UsageError
from warpwatch.fleet.agent import configure_dask
from warpwatch.fleet.building import Building, BuildTask
from warpwatch.fleet.connection import Connection
from warpwatch.fleet.measuring import Measuring
from warpwatch.fleet.placement import Placement
from warpwatch.fleet.registry import HostRegistry
from warpwatch.fleet.transfers import Transfers
from warpwatch.measure.executor import Emit, Executor
from warpwatch.measure.progress import Progress, silent
from warpwatch.measure.request import Request
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project, cache_folder
from warpwatch.project.source import Source

_Value = TypeVar("_Value")


class FleetExecutor(Executor):
    """Runs a job on a fleet. Builds start as soon as they are requested, those that a measurement awaits first."""

    builds_ahead = 7  # enough for every commit that a bisection could choose in its next three steps
    builds_delay_timing = False

    def __init__(self, project: Project, connection: Connection, progress: Progress = silent) -> None:
        super().__init__(project, progress)
        self._connection = connection
        self._build_tasks: dict[Future[Build], BuildTask] = {}
        self._tasks: list[Future[Any]] = []

    def __enter__(self) -> Self:
        if self.project.settings.prebuilt:
            raise UsageError("warpwatch.prebuilt names a folder that a fleet cannot see. Leave out one or --scheduler.")
        configure_dask()
        warnings.filterwarnings("ignore", "Sending large graph")
        with ExitStack() as stack:
            stack.enter_context(using_cache(cache_folder(), self.project.settings.cache_size))
            folder = Path(tempfile.mkdtemp(dir=cache_folder() / "scratch"))
            stack.callback(remove_folder, folder)
            registry = HostRegistry(self._connection, self.progress)
            placement = Placement(registry, self._connection.wait, self.progress)
            with _passing_files():
                transfers = Transfers(self.project, registry, folder)
            self._building = Building(registry, placement, transfers)
            self._measuring = Measuring(self.project, registry, placement, transfers, self._building)
            self._start_loop(stack)
            self._submit(registry.connect()).result()
            stack.callback(lambda: self._submit(registry.close()).result())
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        for task in self._tasks:
            task.cancel()
        self._exit.close()

    def _start_build(self, cell: Cell, source: Source) -> Future[Build]:
        async def build() -> Build:
            return (await self._building.ensure(task)).build

        task = BuildTask(cell, source)
        self._build_tasks[future := self._submit(build())] = task
        return future

    def measure(self, builds: Sequence[Future[Build]], request: Request, emit: Emit) -> Future[None]:
        async def emit_rows() -> None:
            for row in await self._measuring.rows([self._build_tasks[build] for build in builds], request):
                emit(row)

        return self._submit(emit_rows())

    def _submit(self, work: Coroutine[Any, Any, _Value]) -> Future[_Value]:
        self._tasks.append(future := asyncio.run_coroutine_threadsafe(_with_advice(work), self._loop))
        return future

    def _start_loop(self, stack: ExitStack) -> None:
        self._loop, stop = asyncio.new_event_loop(), asyncio.Event()

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(stop.wait())

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._loop.call_soon_threadsafe, stop.set)


async def _with_advice(work: Coroutine[Any, Any, _Value]) -> _Value:
    with _passing_files():
        return await work


@contextmanager
def _passing_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "If the disk is full, make room, or set WARPWATCH_CACHE to another."
        raise UsageError(f"Cannot pass files to the fleet: {error}. {advice}") from error
