"""Hands each waiting task a host that can take it now, or tells it in time that there is none."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass

from warpwatch.errors import CellUnavailableError
from warpwatch.fleet.offer import Claim
from warpwatch.fleet.registry import Host, HostRegistry
from warpwatch.measure.progress import Progress

# Long enough for a finished build's measurement to ask for the host that has just become free.
_SETTLE_SECONDS = 0.005
_POLL_SECONDS = 0.25


class NoHostError(Exception):
    """The wait has passed, and no host suits the task."""


@dataclass(frozen=True, kw_only=True)
class Need:
    subject: str  # for people; tasks with the same one share a wait
    claim: Claim
    choose: Callable[[list[Host]], Collection[Host]]  # those that suit, asked again whenever the fleet changes
    rank: Callable[[], int] = lambda: 0  # the lowest goes first
    favourites: Collection[Host] = ()


@dataclass(eq=False)
class _Waiter:
    need: Need
    granted: asyncio.Future[Host]
    suitable: frozenset[Host] | None = None


class Placement:
    def __init__(self, registry: HostRegistry, wait: float, progress: Progress) -> None:
        self._registry, self._wait, self._progress = registry, wait, progress
        self._waiters: list[_Waiter] = []
        self._deadlines: dict[str, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        registry.on_change = self._fleet_changed

    @asynccontextmanager
    async def host_for(self, need: Need) -> AsyncIterator[Host]:
        waiter = _Waiter(need, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        self._dispatch_in(_SETTLE_SECONDS)
        try:
            yield await waiter.granted
        finally:
            granted = waiter.granted
            if granted.done() and not granted.cancelled() and not granted.exception():
                asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._release, granted.result())

    def _release(self, host: Host) -> None:
        host.load.release()
        self._dispatch_in(_SETTLE_SECONDS)

    def _fleet_changed(self) -> None:
        for waiter in self._waiters:
            waiter.suitable = None
        self._dispatch_in(_SETTLE_SECONDS)

    def _dispatch_in(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._timer is None or self._timer.when() > loop.time() + seconds:
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_later(seconds, self._dispatch)

    def _dispatch(self) -> None:
        self._timer = None
        free = {host for host in self._registry.hosts if not host.load.is_full}
        for waiter in sorted(self._waiters, key=lambda waiter: waiter.need.rank()):
            need = waiter.need
            if waiter.granted.done():
                continue
            if waiter.suitable is None:
                waiter.suitable = frozenset(need.choose(self._registry.hosts))
            if not waiter.suitable:
                self._strand(waiter)
            elif candidates := free & waiter.suitable:
                best = min(candidates, key=lambda host: _cost(host, need))
                if admitted := best.load.admits(need.claim):
                    best.load.take(need.claim)
                    waiter.granted.set_result(best)
                # A host that is waited for takes nothing later, or builds would keep a timing out for ever.
                if not admitted or best.load.is_full:
                    free.remove(best)
        self._waiters = [waiter for waiter in self._waiters if not waiter.granted.done()]

    def _strand(self, waiter: _Waiter) -> None:
        try:
            self._registry.check()
        except CellUnavailableError as error:
            waiter.granted.set_exception(error)
            return
        subject = waiter.need.subject
        if subject not in self._deadlines:
            self._deadlines[subject] = time.monotonic() + self._wait
            self._progress(f"Waiting up to {self._wait:g} s for a host that can {subject}")
        if time.monotonic() >= self._deadlines[subject]:
            waiter.granted.set_exception(NoHostError())
        else:
            self._dispatch_in(_POLL_SECONDS)

    def found(self, subject: str) -> None:
        """A host has done such a task, so if none is left later, that is a new wait."""
        self._deadlines.pop(subject, None)


def _cost(host: Host, need: Need) -> tuple[bool, bool, bool, bool, int, str]:
    """Best is a host that can start at once, that no other job is using, and that need be sent nothing."""
    keeps_a_gpu_idle = need.claim != "gpu" and bool(host.offer.gpus)
    waits = not host.load.admits(need.claim)
    return waits, host.is_shared, host not in need.favourites, keeps_a_gpu_idle, host.load.tasks, host.offer.name
