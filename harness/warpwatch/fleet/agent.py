"""`warpwatch agent`: a Dask worker that keeps a HostJob for each job that uses this host."""

import asyncio
import logging
import pickle
import signal
import tempfile
import threading
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import dask.config
from distributed import Scheduler, Worker
from distributed.core import Status

from warpwatch.errors import CellUnavailableError, MachineError, UsageError
from warpwatch.fleet.calls import NAME, HostFaultError, HostLeftError
from warpwatch.fleet.connection import LOOPBACK, Connection, is_loopback
from warpwatch.fleet.host_job import HostJob, LoadLimiter
from warpwatch.fleet.offer import Offer
from warpwatch.measure.progress import Progress
from warpwatch.runtime.secrets import redact

_POLL_SECONDS = 0.2
_EVENT_SECONDS = 30.0
_HEARTBEAT_TIMEOUT = "60s"
# The LoadLimiter decides what runs, so Dask only needs a thread for each task that may wait there.
_THREADS = 256
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # it would wake 100 times a second beside a timing
    "distributed.worker.use-file-locking": False,
    "distributed.admin.tick.interval": "500ms",
}


class Agent:
    def __init__(self, offer: Offer, host_job_type: type[HostJob] = HostJob) -> None:
        self.offer, self._host_job_type = offer, host_job_type
        self._limiter = LoadLimiter(offer)
        self._jobs: dict[str, HostJob] = {}
        self._calls: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._is_leaving = False

    async def work(self, connection: Connection, host: str | None, stop: asyncio.Event, progress: Progress) -> None:
        """Joins the fleet, and works until `stop` is set or the scheduler goes. `host` is the address to listen on."""
        self._loop = asyncio.get_running_loop()
        with tempfile.TemporaryDirectory(prefix="warpwatch-agent-") as folder:
            self._worker = worker = Worker(
                connection.address,
                host=host,
                protocol=connection.protocol,
                security=connection.security(),
                dashboard_address=f"{LOOPBACK}:0",
                local_directory=folder,
                nthreads=_THREADS,
                executor=ThreadPoolExecutor(_THREADS),  # Dask's own starts them all, and each wakes once a second
                memory_limit=0,
                death_timeout=connection.timeout,
                startup_information={NAME: lambda _: self.offer.advertisement()},
                metrics={NAME: lambda _: list(self._calls)},
            )
            worker.extensions[NAME] = self
            try:
                await worker
            except (OSError, RuntimeError) as error:
                raise _failure_to_join(connection, host, error) from None
            progress(f"{self.offer.name} has joined {connection.address} with {self.offer}")
            while not stop.is_set() and worker.status == Status.running:
                # Dask forgets a client's tasks when the client goes, even by kill -9.
                await self._end([job for job in self._jobs.copy() if job not in worker.state.tasks])
                await asyncio.sleep(_POLL_SECONDS)
            self._is_leaving = True
            await self._publish({"left": self.offer.identity})
            while self._jobs:
                await self._end(list(self._jobs))
                await asyncio.sleep(_POLL_SECONDS)
            await worker.close()
        progress(f"{self.offer.name} has left" + ("" if stop.is_set() else ", having lost the scheduler"))

    def perform(self, identity: str, job: str, payload: bytes) -> bytes:
        """Runs a client's call in one of Dask's threads, and returns its pickled result or error."""
        with self._lock:
            self._calls[job] += 1
        outcome: tuple[Any, Exception | None]
        try:
            outcome = self._call(identity, job, *pickle.loads(payload)), None
        except (HostLeftError, KeyboardInterrupt) as error:  # the second is how an interrupted Machine refuses
            outcome = None, HostLeftError(str(error) or "its agent was stopped")
        except OSError as error:
            outcome = None, HostFaultError(redact(str(error)))
        except UsageError as error:
            # A full disk here is no reason to end the whole job.
            is_fault = isinstance(error, MachineError) or isinstance(error.__cause__ or error.__context__, OSError)
            kind = HostFaultError if is_fault else UsageError
            outcome = None, kind(redact(str(error)))
        finally:
            with self._lock:
                self._calls -= Counter([job])
        return pickle.dumps(outcome)

    def _call(self, identity: str, job: str, method: str, arguments: tuple[Any, ...]) -> Any:
        with self._lock:
            if self._is_leaving or identity != self.offer.identity:
                raise HostLeftError
            if method == "open":
                self._jobs[job] = self._host_job_type(self._limiter, partial(self._send_event, job), *arguments)
                return None
            if (host_job := self._jobs.get(job)) is None:
                raise HostLeftError
        try:
            return getattr(host_job, method)(*arguments)
        finally:
            if host_job.is_ending:  # a program that we killed ourselves has not failed
                raise HostLeftError

    async def _end(self, jobs: list[str]) -> None:
        """Interrupts the tasks of these jobs, and cleans up after each job whose tasks have all returned."""
        for job in jobs:
            host_job = self._jobs[job]
            with self._lock:
                alone = all(other.is_ending for other in self._jobs.values() if other is not host_job)
                host_job.interrupt(containers_too=alone)
                if self._calls[job]:
                    continue
                del self._jobs[job]
            with suppress(OSError):  # what cannot be tidied now is tidied after the next job
                await asyncio.to_thread(host_job.close)

    def _send_event(self, job: str, message: Mapping[str, str]) -> None:
        event = {**message, "job": job, "host": self.offer.name}
        asyncio.run_coroutine_threadsafe(self._publish(event), self._loop).result()

    async def _publish(self, event: Mapping[str, str]) -> None:
        """Sends an event to the clients. Unlike the worker's own log_event, it waits until the scheduler has it."""
        if self._worker.status == Status.running:
            with suppress(OSError, RuntimeError):  # with no scheduler, there is nobody to tell
                await asyncio.wait_for(self._worker.scheduler.log_event(topic=NAME, msg=event), _EVENT_SECONDS)


def run_agent(connection: Connection, offer: Offer, progress: Progress, *, serve: bool, host: str | None) -> None:
    """Runs an agent until a signal stops it or its scheduler goes. With `serve`, it starts the scheduler too."""
    if host:
        connection.check_host(host)
    if {connection.host, host} & {"0.0.0.0", "::"}:
        raise UsageError("The others must be able to reach this address. Give one of this host's own, not a wildcard.")
    if not host and (serve or is_loopback(connection.host)):
        host = connection.host

    async def main() -> None:
        stop = asyncio.Event()
        async with AsyncExitStack() as stack:
            if serve:
                stack.push_async_callback((await _start_scheduler(connection)).close)

            def joined(message: str) -> None:
                # Until now there was nothing to clean up, and a signal simply ended the wait.
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                        asyncio.get_running_loop().add_signal_handler(number, stop.set)
                progress(message)

            await Agent(offer).work(connection, host, stop, joined)

    configure_dask()
    asyncio.run(main())


def configure_dask() -> None:
    """Applies our Dask settings and silences its log, which would repeat our news of a lost host as tracebacks."""
    dask.config.set(_SETTINGS)
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("distributed", "tornado"):
            logger = logging.getLogger(name)
            logger.handlers, logger.propagate = [logging.NullHandler()], False


async def _start_scheduler(connection: Connection) -> Scheduler:
    scheduler = Scheduler(
        host=connection.host,
        port=connection.port,
        protocol=connection.protocol,
        security=connection.security(),
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
        worker_ttl=_HEARTBEAT_TIMEOUT,  # type: ignore[arg-type]
    )
    try:
        await scheduler
    except (OSError, RuntimeError) as error:
        raise UsageError(
            f"Cannot serve at {connection.address}: {error.__cause__ or error}. "
            "Give an address of this host and a free port, or leave out --serve to join the scheduler that is there."
        ) from None
    return scheduler


def _failure_to_join(connection: Connection, host: str | None, error: Exception) -> Exception:
    cause = error.__cause__
    if isinstance(cause, OSError) and cause.errno and not isinstance(cause, ConnectionError):
        return UsageError(f"Cannot listen on {host or 'this host'}: {cause.strerror}. Give its address with --host.")
    return CellUnavailableError(connection.unreachable(error))
