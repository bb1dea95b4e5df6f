"""Gives each waiting task a host that can take it now, or an error if no suitable host appears within --wait."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass

from warpwatch.errors import CellUnavailableError, MachineError
from warpwatch.fleet.offer import Claim
from warpwatch.fleet.registry import Host, HostRegistry
from warpwatch.measure.progress import Progress

# Long enough for a finished build's measurement to ask for the host that has just become free.
_SETTLE_SECONDS = 0.005
_POLL_SECONDS = 0.25


class NoHostError(Exception):
    """The wait has passed, and no host suits the task."""


@dataclass(frozen=True)
class Need:
    subject: str  # names the task in messages; tasks with the same subject share a deadline
    claim: Claim
    choose: Callable[[list[Host]], Collection[Host]]  # picks the suitable hosts, whenever the fleet changes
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
                self._wait_or_give_up(waiter)
            elif candidates := free & waiter.suitable:
                best = min(candidates, key=lambda host: _cost(host, need))
                if admitted := best.load.admits(need.claim):
                    best.load.take(need.claim)
                    waiter.granted.set_result(best)
                # A host that a task waits for is withheld from later tasks, or builds could starve a timing.
                if not admitted or best.load.is_full:
                    free.remove(best)
        self._waiters = [waiter for waiter in self._waiters if not waiter.granted.done()]

    def _wait_or_give_up(self, waiter: _Waiter) -> None:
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
            waiter.granted.set_exception(self._why_no_host(waiter.need))
        else:
            self._dispatch_in(_POLL_SECONDS)

    def _why_no_host(self, need: Need) -> Exception:
        """A task that only a machine's fault has left undone ends the job. It must not pass for a skipped cell."""
        faults = self._registry.faults
        said = "; ".join(f"{host.offer.name}: {faults[host]}" for host in need.choose(list(faults)))
        return MachineError(f"No host is left that can {need.subject}. {said}") if said else NoHostError()

    def found(self, subject: str) -> None:
        """Records that a host has done such a task, so that a later lack of hosts gets a new deadline."""
        self._deadlines.pop(subject, None)


def _cost(host: Host, need: Need) -> tuple[bool, bool, bool, bool, int, str]:
    """Returns a sort key that prefers a host that can start at once, has no other job, and needs no files sent."""
    keeps_a_gpu_idle = need.claim != "gpu" and bool(host.offer.gpus)
    waits = not host.load.admits(need.claim)
    return waits, host.is_shared, host not in need.favourites, keeps_a_gpu_idle, host.load.tasks, host.offer.name
