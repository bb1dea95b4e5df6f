"""Sends each build to a host that has its toolchain, and to another host if that one dies."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from warpwatch.builds.build import unbuilt
from warpwatch.errors import CellUnavailableError
from warpwatch.fleet.calls import HostLeftError
from warpwatch.fleet.host_job import other_compiler
from warpwatch.fleet.offer import Claim
from warpwatch.fleet.placement import Need, NoHostError, Placement
from warpwatch.fleet.registry import Host, HostDiedError, HostRegistry
from warpwatch.fleet.transfers import HeldBuild, Transfers
from warpwatch.project.cell import Cell
from warpwatch.project.source import Source

# The second try has its host to itself, so that it is not blamed for a neighbour.
MOST_DEATHS = 2
_REASONS_SHOWN = 3


@dataclass(eq=False)
class BuildTask:
    """A build that the job has asked for."""

    cell: Cell
    source: Source
    is_awaited: bool = False  # a measurement is waiting for it, so it goes before those that are built ahead
    held: HeldBuild | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Building:
    def __init__(self, registry: HostRegistry, placement: Placement, transfers: Transfers) -> None:
        self._registry, self._placement, self._transfers = registry, placement, transfers
        self._refusals: defaultdict[str, dict[Host, str]] = defaultdict(dict)
        self._compilers: dict[str, str] = {}
        self._asked: defaultdict[str, set[Host]] = defaultdict(set)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def ensure(self, task: BuildTask) -> HeldBuild:
        """Returns the task's build, making it first if it does not exist yet or was lost with its host."""
        async with task.lock:
            if task.held is None or not self._transfers.has(task.held):
                task.held = await self._build(task)
            return task.held

    def no_host(self, action: str, refusals: Mapping[Host, str]) -> str:
        reasons = {**self._registry.refused, **{host.offer.name: reason for host, reason in refusals.items()}}
        commonest = [reason for reason, _ in Counter(reasons.values()).most_common(_REASONS_SHOWN)]
        said = [f"{next(name for name in reasons if reasons[name] == reason)}: {reason}" for reason in commonest]
        return f"no host can {action} ({'; '.join(said) or 'start `warpwatch agent` on one that can'})"

    async def _build(self, task: BuildTask) -> HeldBuild:
        cell, refusals = task.cell, self._refusals[task.cell.name]
        subject = f"build {cell.name}"
        killed: list[str] = []
        while len(killed) < MOST_DEATHS:
            claim: Claim = "whole" if killed else "slot"
            need = Need(subject, claim, partial(_builders, cell, refusals), rank=lambda: 1 if task.is_awaited else 2)
            try:
                await self._choose_compiler(cell)
                async with self._placement.host_for(need) as host:
                    if host in refusals:
                        continue
                    compiler = self._compilers.get(_compiler_key(cell))
                    held = await self._transfers.build_on(host, claim, cell, task.source, compiler)
            except NoHostError:
                return HeldBuild(unbuilt(cell, task.source, "skipped", self.no_host("build it", refusals)))
            except HostDiedError:
                killed.append(host.offer.name)
                continue
            except HostLeftError:
                continue
            except CellUnavailableError as error:  # its Dockerfile cannot be read
                self._registry.check()
                return HeldBuild(unbuilt(cell, task.source, "skipped", str(error)))
            if held.build.status == "skipped":
                refusals[host] = held.build.reason
                continue
            # If no host could be asked beforehand, the first build decides which compiler the job uses.
            if (wanted := self._compilers.setdefault(_compiler_key(cell), held.build.compiler)) == held.build.compiler:
                self._placement.found(subject)
                return held
            refusals[host] = other_compiler(held.build.compiler, wanted)
        reason = f"given up: {' and '.join(killed)} died building it"
        return HeldBuild(unbuilt(cell, task.source, "build-failed", reason))

    async def _choose_compiler(self, cell: Cell) -> None:
        """Chooses one compiler for all of the cell's builds: that of the first host, by name, that has one."""
        if cell.image:
            return  # the image decides
        name = _compiler_key(cell)
        async with self._locks[name]:
            for host in self._registry.hosts:
                if name not in self._compilers and host.offer.slots and host not in self._asked[name]:
                    self._asked[name].add(host)
                    with suppress(HostDiedError, HostLeftError):
                        there = await self._transfers.cell_on(host, cell)
                        if isinstance(compiler := await self._registry.call(host, "compiler", there), str):
                            self._compilers[name] = compiler


def _compiler_key(cell: Cell) -> str:
    """Returns a key that is equal for cells that would find the same compiler on a host."""
    return repr((cell.backend, cell.compiler, cell.image, cell.env))


def _builders(cell: Cell, refusals: Mapping[Host, str], hosts: list[Host]) -> list[Host]:
    """Returns the hosts that can build the cell, preferring those whose builds can run where its device is."""
    able = [host for host in hosts if host.offer.slots and host not in refusals]
    timers = {(h.offer.machine, h.offer.libc, h.offer.cpu): h.offer for h in hosts if h.offer.device(cell)}.values()
    return [host for host in able if any(timer.runs_builds_of(host.offer, cell) for timer in timers)] or able
