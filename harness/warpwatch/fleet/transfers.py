"""Sends the project, sources and builds to the hosts that need them. Everything passes through the client."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from warpwatch.builds.build import Build, unbuilt
from warpwatch.builds.needs import needs_of
from warpwatch.fleet.calls import HostLeftError
from warpwatch.fleet.listings import (
    PIECE_BYTES,
    Blobs,
    files_of_tests,
    history_files,
    image_files,
    settings_files,
    suite_files,
)
from warpwatch.fleet.moving import relocated
from warpwatch.fleet.offer import Claim
from warpwatch.fleet.registry import Host, HostDiedError, HostRegistry
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project
from warpwatch.project.contents import CheckoutError
from warpwatch.project.source import Source

_Value = TypeVar("_Value")


class BuildLostError(Exception):
    """The hosts that held the build have gone."""


@dataclass(eq=False)
class HeldBuild:
    """A finished build, and the hosts that hold a copy of it."""

    build: Build  # as the job sees it, with the client's paths in its cell
    builder: Host | None = None
    can_move: bool = False
    copies: dict[Host, Build] = field(default_factory=dict)

    @property
    def holders(self) -> list[Host]:
        return [host for host in self.copies if not host.gone.done()]

    def reaches(self, host: Host) -> bool:
        if self.builder is None or host in self.copies:
            return True
        return self.can_move and host.offer.runs_builds_of(self.builder.offer, self.build.cell)


class Transfers:
    def __init__(self, project: Project, registry: HostRegistry, folder: Path) -> None:
        """Takes a copy of the suite and the settings, so that edits made during the job have no effect on it."""
        self._project, self._registry, self._call = project, registry, registry.call
        self._blobs = Blobs(folder)
        self._settings, self._suite = self._blobs.keep(settings_files(project)), self._blobs.keep(suite_files(project))
        self._tests = self._blobs.keep(files_of_tests(project))
        self._sent: defaultdict[Host, set[str]] = defaultdict(set)
        self._locks: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._known: dict[Hashable, Any] = {}

    async def cell_on(self, host: Host, cell: Cell) -> Cell:
        """Readies the host for the cell, and returns the cell with that host's paths."""
        await self._once(host, lambda: self._open(host))
        if (image := cell.image) is None or (dockerfile := image.dockerfile) is None:
            return cell
        listing = await self._once(repr(image), lambda: asyncio.to_thread(lambda: self._blobs.keep(image_files(image))))
        folder = await self._once((host, repr(image)), lambda: self._folder_on(host, listing))
        there = replace(image, dockerfile=folder / "recipe" / dockerfile.name, context=folder / "context")
        return replace(cell, image=there)

    async def build_on(self, host: Host, claim: Claim, cell: Cell, source: Source, compiler: str | None) -> HeldBuild:
        there = await self.cell_on(host, cell)
        key = (source.commit, source.dirty, source.digest)
        try:
            listing, history = await self._once(key, lambda: self._pack(source))
        except CheckoutError as error:
            return HeldBuild(unbuilt(cell, source, "build-failed", str(error)))
        await self._send(host, listing)
        if history:
            await self._send(host, history)
            async with self._locks["history", host]:
                await self._call(host, "add_history", history)
        others = (other for other in self._registry.hosts if other is not host)
        may_move = any(cell.backend == "emulator" or other.offer.device(cell) for other in others)
        build, can_move = await self._call(host, "build", claim, there, listing, compiler, may_move)
        return HeldBuild(replace(build, cell=cell), host, can_move, {host: build})

    async def bring(self, held: HeldBuild, host: Host, claim: Claim) -> Build:
        """Copies the build to the host unless it is there already, and returns it with that host's paths."""
        cell = await self.cell_on(host, held.build.cell)
        if held.build.status != "ok":
            return replace(held.build, cell=cell)
        if host not in held.copies:
            original, blob, size = await self._once(held, lambda: self._fetch(held))

            async def deliver() -> Path:
                for offset in range(0, size, PIECE_BYTES):
                    await self._call(host, "receive", [self._blobs.piece(blob, offset)])
                folder: Path = await self._call(host, "unpack", claim, blob)
                return folder

            # Commits with the same source share one archive.
            held.copies[host] = relocated(replace(original, cell=cell), await self._once((host, blob), deliver))
        return held.copies[host]

    def has(self, held: HeldBuild) -> bool:
        return bool(held.build.status != "ok" or held.holders or held in self._known)

    async def _pack(self, source: Source) -> tuple[Source, Source | None]:
        """Returns a listing of the source and, if the build uses git, a listing of its history."""

        def pack() -> tuple[Source, Source | None]:
            history = None
            if source.repository and needs_of(self._project, source, "").git:
                history = history_files(source.repository, source.commit, self._blobs.folder / "repository")
            return self._blobs.keep(source), history and self._blobs.keep(history)

        async with self._locks["pack"]:
            return await asyncio.to_thread(pack)

    async def _fetch(self, held: HeldBuild) -> tuple[Build, str, int]:
        if not held.holders:
            raise BuildLostError
        holder = held.holders[0]
        try:
            blob, size = await self._call(holder, "archive_of", held.copies[holder])

            async def download() -> None:
                for offset in range(0, size, PIECE_BYTES):
                    self._blobs.receive([await self._call(holder, "piece", blob, offset)])

            await self._once(blob, download)
        except (HostDiedError, HostLeftError):
            raise BuildLostError from None
        return held.copies[holder], blob, size

    async def _open(self, host: Host) -> None:
        project = self._project
        await self._call(host, "open", int(project.settings.cache_size))
        listings = (self._settings, self._suite, self._tests)
        await self._send(host, *listings)
        await self._call(host, "start", replace(project, cells=()), *listings, project.suite.name)

    async def _folder_on(self, host: Host, listing: Source) -> Path:
        await self._send(host, listing)
        folder: Path = await self._call(host, "folder_of", listing)
        return folder

    async def _send(self, host: Host, *listings: Source) -> None:
        async with self._locks["send", host]:
            missing = {file.blob for listing in listings for file in listing.files} - self._sent[host]
            for batch in self._blobs.batches(missing):
                await self._call(host, "receive", batch)
            self._sent[host] |= missing

    async def _once(self, key: Hashable, make: Callable[[], Awaitable[_Value]]) -> _Value:
        async with self._locks[key]:
            if key not in self._known:
                self._known[key] = await make()
        known: _Value = self._known[key]
        return known
