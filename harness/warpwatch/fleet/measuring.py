"""Finds each measurement a host with its device, another if that one dies, and gives up on a case that kills them."""

import asyncio
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

from warpwatch.builds.build import Build
from warpwatch.errors import CellUnavailableError
from warpwatch.fleet.building import MOST_DEATHS, Building, BuildTask
from warpwatch.fleet.calls import HostLeftError
from warpwatch.fleet.host_job import Attempt
from warpwatch.fleet.offer import Claim
from warpwatch.fleet.placement import Need, NoHostError, Placement
from warpwatch.fleet.registry import Host, HostDiedError, HostRegistry
from warpwatch.fleet.transfers import BuildLostError, HeldBuild, Transfers
from warpwatch.measure.machine import Machine, Row
from warpwatch.measure.request import Request
from warpwatch.project.cell import EMULATORS, Cell
from warpwatch.project.config import Project
from warpwatch.records import Mode, Result, Status

_MOST_DEATHS_OF_A_TASK = 3 * MOST_DEATHS  # in whichever cases they fall
_CLAIMS: dict[Mode, Claim] = {"device": "gpu", "host": "whole", "emulated": "slot", "compiled": "slot"}


class _RefusalError(Exception):
    """This host cannot measure the cell, though another may."""


class _ClientMachine(Machine):
    """Writes, on the client, the rows of builds that are not run."""

    def __init__(self, project: Project, mode: Mode, reason: str) -> None:
        super().__init__(project)
        self._mode, self._reason, self.gpus = mode, reason, []

    def mode(self, cell: Cell) -> Mode:
        return cell.mode(has_gpu=self._mode == "device")

    def gpu_for(self, cell: Cell) -> NoReturn:
        raise CellUnavailableError(self._reason)


class Measuring:
    def __init__(
        self, project: Project, registry: HostRegistry, placement: Placement, transfers: Transfers, building: Building
    ) -> None:
        self._project, self._registry, self._placement = project, registry, placement
        self._transfers, self._building = transfers, building
        self._refusals: defaultdict[str, dict[Host, str]] = defaultdict(dict)
        self._deadly: dict[str, str] = {}  # by case, for the whole job: or each commit would kill its own two hosts

    async def rows(self, tasks: Sequence[BuildTask], request: Request) -> list[Row]:
        """Measures one build, or compares a base with a head."""
        cell = tasks[-1].cell
        for task in tasks:
            task.is_awaited = True
        deaths: list[tuple[str, str]] = []  # the case, and the host
        while True:
            sides = await asyncio.gather(*map(self._building.ensure, tasks))
            # Once the fleet has had a GPU, its loss is reported, and does not pass for a cell that is only compiled.
            mode = cell.mode(has_gpu=cell.require == "device" or self._registry.has_had(cell))
            # Machine code is explained where its files are.
            if (mode == "compiled" and not request.explain) or sides[-1].build.status != "ok":
                return self._unrun(sides, mode, request)
            if len(deaths) >= _MOST_DEATHS_OF_A_TASK or [case for case, _ in deaths].count("") >= MOST_DEATHS:
                reason = f"given up: {' and '.join(host for _, host in deaths)} died measuring it"
                return self._unrun(sides, mode, request, reason, "crashed")
            claim, holders = "whole" if deaths else _CLAIMS[mode], [host for side in sides for host in side.holders]
            suitable = partial(self._suitable, cell, needs_no_device=mode == "compiled")
            need = Need(f"measure {cell.name}", claim, suitable, favourites=holders)
            name = uuid.uuid4().hex
            try:
                async with self._placement.host_for(need) as host:
                    builds = await self._builds_on(host, need.claim, tasks, sides)
                    attempt = Attempt(name, need.claim, self._given_up(deaths))
                    rows: list[Row] = await self._registry.call(host, "measure", attempt, builds, request)
                    self._prefer_a_working_device(host, cell, rows)
            except NoHostError:
                action = f"run it on {cell.arch}" if mode == "device" else "run it"
                return self._unrun(sides, mode, request, self._building.no_host(action, self._refusals[cell.name]))
            except HostDiedError:
                self._blame(deaths, self._registry.cases.get(name, ""), host)
            except _RefusalError as error:
                self._refusals[cell.name][host] = str(error)
            except (HostLeftError, BuildLostError):
                pass
            else:
                self._placement.found(need.subject)
                return rows

    def _suitable(self, cell: Cell, hosts: list[Host], *, needs_no_device: bool = False) -> list[Host]:
        """Lists the hosts with the commonest model of the cell's device, since a history belongs to one model."""
        willing = [host for host in hosts if host not in self._refusals[cell.name]]
        if needs_no_device or cell.backend in EMULATORS:
            return [host for host in willing if host.offer.slots]
        models = Counter(filter(None, (host.offer.device(cell) for host in willing)))
        chosen = min(models, key=lambda model: (-models[model], model), default=None)
        return [host for host in willing if host.offer.device(cell) == chosen]

    async def _builds_on(
        self, host: Host, claim: Claim, tasks: Sequence[BuildTask], sides: Sequence[HeldBuild]
    ) -> list[Build]:
        if all(side.reaches(host) for side in sides if side.build.status == "ok"):
            return [await self._transfers.bring(side, host, claim) for side in sides]
        # Every side is built again, so that they still share a compiler.
        builds = []
        claim = "whole" if claim == "gpu" else claim  # its other GPUs may be timing
        for task in tasks:
            held = await self._transfers.build_on(host, claim, task.cell, task.source, None)
            if held.build.status == "skipped" and task.held and task.held.build.status != "skipped":
                raise _RefusalError(f"the build cannot be moved there, and {held.build.reason}")
            builds.append(held.copies.get(host, held.build))
        return builds

    def _prefer_a_working_device(self, host: Host, cell: Cell, rows: Sequence[Row]) -> None:
        fault = next((row for row in rows if isinstance(row, Result) and row.kind == "device"), None)
        if fault and self._suitable(cell, [other for other in self._registry.hosts if other is not host]):
            raise _RefusalError(fault.reason)

    def _blame(self, deaths: list[tuple[str, str]], case: str, host: Host) -> None:
        deaths.append((case, host.offer.name))
        if case and len(hosts := [name for where, name in deaths if where == case]) >= MOST_DEATHS:
            self._deadly.setdefault(case, f"given up: {' and '.join(hosts)} died running it")

    def _given_up(self, deaths: Sequence[tuple[str, str]]) -> dict[str, tuple[Status, str]]:
        """Lists the cases that kill hosts. One counts as crashed only in the task where it was seen to."""
        seen = {case for case, _ in deaths}
        return {
            case: ("crashed", reason) if case in seen else ("skipped", f"{reason} in another cell or commit")
            for case, reason in self._deadly.items()
        }

    def _unrun(
        self, sides: Sequence[HeldBuild], mode: Mode, request: Request, reason: str = "", status: Status = "skipped"
    ) -> list[Row]:
        builders = {(side.build.cell.name, side.build.commit, side.build.dirty): side.builder for side in sides}

        def signed(row: Result) -> Result:
            builder = builders[row.cell, row.commit, row.dirty]
            device = builder.offer.cpu if builder and row.device else ""
            row = replace(row, host=builder.offer.name if builder else "", device=device)
            return replace(row, status=status) if row.kind == "device" else row

        machine = _ClientMachine(self._project, mode, reason)
        rows = machine.measure([side.build for side in sides], replace(request, explain=False))
        return [signed(row) if isinstance(row, Result) else row for row in rows]
