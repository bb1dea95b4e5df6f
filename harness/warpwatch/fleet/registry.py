"""The client's view of the fleet: which hosts there are, calls to them, and noticing when one has gone."""

import asyncio
import pickle
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.comm.core import CommClosedError
from pydantic import TypeAdapter

import warpwatch
from warpwatch.errors import CellUnavailableError
from warpwatch.fleet.calls import NAME, HostFaultError, HostLeftError, perform
from warpwatch.fleet.connection import Connection
from warpwatch.fleet.offer import Load, Offer
from warpwatch.measure.progress import Progress
from warpwatch.project.cell import Cell

_POLL_SECONDS = 1.0
_SCHEDULER_SECONDS = 60.0
# A host's last events come by another connection than the news that it has gone.
_LATE_EVENTS_SECONDS = 0.3
_OFFER = TypeAdapter(Offer)


class HostDiedError(Exception):
    """The host vanished without announcing it, and the task may have been the cause."""


@dataclass(eq=False)
class Host:
    address: str
    offer: Offer
    load: Load
    gone: asyncio.Future[None]
    left: bool = False
    is_shared: bool = False  # whether another job was at work there, at its last heartbeat
    opening: Future[bytes] | None = field(default=None, repr=False)


class HostRegistry:
    """Tracks the hosts, and calls a chosen one. Dask's own queues would blame every queued task for a host's death."""

    def __init__(self, connection: Connection, progress: Progress) -> None:
        self.job = f"{NAME}-job-{uuid.uuid4().hex}"
        self.hosts: list[Host] = []  # those that are still there, sorted by name
        self.refused: dict[str, str] = {}
        self.faults: dict[Host, str] = {}  # the hosts that are left out because their machines failed
        self.cases: dict[str, str] = {}  # the case that each attempt has reached
        self.on_change: Callable[[], None] = lambda: None
        self._connection, self._progress = connection, progress
        self._known: dict[str, Host] = {}
        self._scheduler_lost = False

    async def connect(self) -> None:
        connection = self._connection
        try:
            options = {"security": connection.security(), "timeout": connection.timeout, "set_as_default": False}
            self._client = await Client(connection.address, asynchronous=True, **options)  # type: ignore[no-untyped-call]
            self._client.subscribe_topic(NAME, self._on_event)
            await self._refresh_hosts()
        except OSError as error:
            raise CellUnavailableError(connection.unreachable(error)) from None
        self._polling = asyncio.create_task(self._poll_scheduler())

    async def close(self) -> None:
        self._polling.cancel()
        with suppress(OSError):
            await asyncio.wait_for(self._client.close(), 5)

    def check(self) -> None:
        if self._scheduler_lost:
            raise CellUnavailableError(
                f"The scheduler at {self._connection.address} has gone. What was measured is stored. "
                "Start it and its agents again, and repeat the command."
            )

    def has_had(self, cell: Cell) -> bool:
        """Says whether any host has had the cell's device during this job, even one that has since gone."""
        return any(host.offer.device(cell) for host in self._known.values())

    async def call(self, host: Host, method: str, *arguments: object) -> Any:
        """Calls a method of the job's HostJob on that host, and returns its result."""
        if not host.gone.done():
            # The agent keeps the HostJob for as long as Dask knows the task that opened it.
            job_key = f"{self.job}-{host.offer.identity}"
            key = job_key if method == "open" else f"{NAME}-{method}-{uuid.uuid4().hex}"
            call = host.offer.identity, job_key, pickle.dumps((method, arguments))
            future = self._client.submit(perform, *call, key=key, workers=[host.address])
            host.opening = host.opening or future
            # We never cancel this task, since Dask fetches several results in one request.
            answer = asyncio.create_task(_answer(future))
            either: list[asyncio.Future[Any]] = [answer, host.gone]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if answer.done() and (reply := answer.result()) is not None:
                return self._unpack_reply(host, reply)
            with suppress(OSError):
                if not self._scheduler_lost:
                    await future.cancel()
            await asyncio.shield(host.gone)
            await asyncio.sleep(_LATE_EVENTS_SECONDS)
        self.check()
        raise HostLeftError if host.left else HostDiedError

    def _unpack_reply(self, host: Host, reply: bytes) -> Any:
        value, error = pickle.loads(reply)
        if isinstance(error, HostFaultError):
            self.faults.setdefault(host, str(error))
        if isinstance(error, HostLeftError):
            self.refused[host.offer.name] = str(error)
            self._remove(host, f"is left out: {error}", left=True)
        if error:
            raise error
        return value

    def _on_event(self, event: tuple[float, dict[str, str]]) -> None:
        message = event[1]
        if host := self._known.get(message.get("left", "")):
            self._remove(host, "has left", left=True)
        if not message.get("job", "").startswith(self.job):
            return
        if "case" in message:
            self.cases[message["attempt"]] = message["case"]
        else:
            self._progress(f"[{message['host']}] {message['progress']}")

    async def _poll_scheduler(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if self._client.status != "running":
                    break
                await asyncio.wait_for(self._refresh_hosts(), _SCHEDULER_SECONDS)
            except OSError:
                break
        self._scheduler_lost = True
        for host in list(self.hosts):
            self._remove(host, "", left=True)
        self.on_change()

    async def _refresh_hosts(self) -> None:
        workers = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        present = set()
        for address, worker in workers.items():
            if (advertisement := worker.get(NAME)) is None:
                continue  # some other Dask worker
            if (version := advertisement["version"]) != warpwatch.__version__:
                reason = f"it has Warpwatch {version}, and this is {warpwatch.__version__}: install the same on both"
                if address not in self.refused:
                    self._progress(f"The host at {address} is refused: {reason}")
                self.refused[address] = reason
                continue
            offer = _OFFER.validate_json(advertisement["offer"])
            if offer.identity not in self._known:
                self._add(Host(address, offer, Load(offer), asyncio.get_running_loop().create_future()))
            working = worker["metrics"].get(NAME, ())
            self._known[offer.identity].is_shared = any(not job.startswith(self.job) for job in working)
            present.add(offer.identity)
        for host in [host for host in self.hosts if host.offer.identity not in present]:
            self._remove(host, "has died or is cut off. Its unfinished work is done again", left=False)

    def _add(self, host: Host) -> None:
        self._known[host.offer.identity] = host
        self.hosts = sorted([*self.hosts, host], key=lambda each: (each.offer.name, each.address))
        self.on_change()

    def _remove(self, host: Host, news: str, *, left: bool) -> None:
        host.left |= left
        if not host.gone.done():
            host.gone.set_result(None)
            self.hosts = [each for each in self.hosts if each is not host]
            self.on_change()
            if news:
                self._progress(f"{host.offer.name} {news}")


async def _answer(future: Future[bytes]) -> bytes | None:
    """Returns the call's reply, or None if the host or the scheduler has gone."""
    try:
        reply: bytes = await future
    except (CancelledError, KilledWorker, ConnectionError, CommClosedError):
        return None
    return reply
