"""One source compiled in one cell."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from warpwatch.binaries import Binaries
from warpwatch.builds.identity import have_same_library
from warpwatch.builds.unchanged import BuiltFrom, without_effect
from warpwatch.project.cell import Cell
from warpwatch.project.source import Source
from warpwatch.records import BuildLog

_Status = Literal["ok", "build-failed", "skipped"]
# With no GPU, why not all of a sound build's Triton kernels are known: "all" or "some" of the cases could not be
# launched here, or the "suite" does not work with this build, as it may not with an older commit's.
Shortfall = Literal["", "all", "some", "suite"]


@dataclass(frozen=True, kw_only=True)
class Build:
    cell: Cell
    commit: str
    dirty: bool
    status: _Status  # skipped: the cell cannot build anything here
    reason: str = ""
    shortfall: Shortfall = ""
    log: str = field(default="", repr=False)
    seconds: float = 0.0
    cached: bool = False
    compiler: str = ""
    image: str = ""
    folder: Path | None = None  # its entry in the cache
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # the worker's environment
    python: str = ""  # the interpreter into which it was installed, if any
    uses: tuple[Path, ...] = ()  # other entries of the cache that its interpreter imports from
    tools: tuple[Path, ...] = ()  # folders of its toolchain that its products may load from
    notes: tuple[str, ...] = ()  # how its environment differs from the one that asv would make
    binaries: Binaries | None = field(default=None, repr=False)  # of the products, and of what was installed
    surroundings: str = field(default="", repr=False)  # a hash of whatever else the suite reads, such as the source
    built_from: BuiltFrom = field(default_factory=BuiltFrom, repr=False)

    @property
    def products(self) -> Path:
        """The folder that holds the build's products, which commands know as {build_cache_dir}."""
        assert self.folder is not None, "only a finished build has products"
        return self.folder / "out"

    @property
    def is_broken(self) -> bool:
        """Whether it would be told as a failed build, if it were the head."""
        return self.status == "build-failed" or self.shortfall == "suite"

    def log_row(self, run: str) -> BuildLog:
        own = {name: value for name, value in vars(self).items() if name in BuildLog.__dataclass_fields__}
        return replace(BuildLog(**own), cell=self.cell.name, log="" if self.cached else self.log, run=run)

    def is_identical_to(self, other: "Build") -> bool:
        """Says whether everything that the benchmarks can read is the same in both builds."""
        if self.binaries is None or other.binaries is None or self.surroundings != other.surroundings:
            return False
        return self.binaries.content_hash == other.binaries.content_hash

    def caveat_against(self, base: "Build") -> str:
        """Says that sources differ which have not changed the build, and otherwise is ""."""
        if base.binaries is None or self.binaries is None:
            return ""
        return without_effect(
            base.built_from, self.built_from, base.binaries, self.binaries, is_python=bool(self.python)
        )

    def has_library_of(self, other: "Build", library: str, libraries: Collection[str]) -> bool:
        """Says whether both builds have the same `library` and all that it loads. `libraries` lists the suite's."""
        if self.is_identical_to(other):
            return True
        if self.surroundings != other.surroundings:
            return False
        if not all((build.products / library).is_file() for build in (self, other)):
            return False
        if len({build.binaries.device_hashes.get(library) for build in (self, other) if build.binaries}) > 1:
            return False
        return have_same_library(self.products.parent, other.products.parent, library, frozenset(libraries))


def unbuilt(cell: Cell, source: Source, status: _Status, reason: str = "") -> Build:
    return Build(cell=cell, commit=source.commit, dirty=source.dirty, status=status, reason=reason)
