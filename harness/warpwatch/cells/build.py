"""One source compiled in one cell."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from warpwatch.cells.binaries import Binaries
from warpwatch.project.cell import Cell


@dataclass(frozen=True, kw_only=True)
class Build:
    cell: Cell
    commit: str
    dirty: bool
    status: Literal["ok", "build-failed", "skipped"]  # skipped: the cell cannot build anything here
    reason: str = ""
    log: str = field(default="", repr=False)
    seconds: float = 0.0
    cached: bool = False
    compiler: str = ""
    image: str = ""
    folder: Path | None = None  # its entry in the cache
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # for the worker
    python: str = ""  # the interpreter into which it was installed, if any
    binaries: Binaries | None = field(default=None, repr=False)

    @property
    def products(self) -> Path:
        """{build_cache_dir}"""
        assert self.folder is not None, "only a finished build has products"
        return self.folder / "out"

    def is_identical_to(self, other: "Build") -> bool:
        """Whether both hold the same device and host code."""
        if self.binaries is None or other.binaries is None:
            return False
        return self.binaries.content_hash == other.binaries.content_hash
