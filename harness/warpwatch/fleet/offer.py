"""What a host offers, and which kinds of work may share it."""

import json
import os
import platform
import uuid
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

import warpwatch
from warpwatch.measure.rows import cpu_model
from warpwatch.project.cell import VENDORS, Cell
from warpwatch.runtime.gpus import Gpu, find_gpus

# What a task takes of a host: a slot to build or emulate, a GPU to time on, or the whole host.
Claim = Literal["slot", "gpu", "whole"]


@dataclass(frozen=True, kw_only=True)
class Offer:
    name: str
    slots: int
    gpus: tuple[Gpu, ...] = ()
    machine: str = field(default_factory=platform.machine)
    libc: str = field(default_factory=lambda: platform.libc_ver()[1])
    cpu: str = field(default_factory=cpu_model)
    # Distinguishes this agent from an earlier one at the same address.
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of_this_host(cls, name: str, slots: int | None) -> Self:
        return cls(name=name, slots=len(os.sched_getaffinity(0)) if slots is None else slots, gpus=tuple(find_gpus()))

    def advertisement(self) -> dict[str, str]:
        """Returns the offer as it is sent to clients, with a version that any release can read before the rest."""
        return {"version": warpwatch.__version__, "offer": json.dumps(asdict(self))}

    def __str__(self) -> str:
        gpus = Counter(f"{gpu.arch} ({gpu.model})" for gpu in self.gpus)
        return ", ".join([f"{self.slots} build slot(s)", *([f"{n} × {gpu}" for gpu, n in gpus.items()] or ["no GPU"])])

    def device(self, cell: Cell) -> str:
        """Returns the GPU or CPU model on which this host would time the cell, or "" if it cannot."""
        if cell.backend == "host":
            return self.cpu if self.slots else ""
        return next((gpu.model for gpu in self.gpus if cell.runs_on(gpu)), "")

    def runs_builds_of(self, builder: "Offer", cell: Cell) -> bool:
        """Says whether this host can run what `builder` builds for the cell, judged by their CPUs and C libraries."""
        if self.machine != builder.machine or (cell.backend not in VENDORS and self.cpu != builder.cpu):
            return False
        return cell.image is not None or _release(self.libc) >= _release(builder.libc)


class Load:
    """Counts a host's running tasks. All have the same kind of claim, so nothing is timed beside a build."""

    def __init__(self, offer: Offer) -> None:
        side_by_side = len({gpu.lock_name for gpu in offer.gpus})
        self._limits: dict[Claim, int] = {"slot": offer.slots, "gpu": side_by_side, "whole": 1}
        self.claim: Claim | None = None
        self.tasks = 0

    @property
    def is_full(self) -> bool:
        return self.claim is not None and self.tasks >= self._limits[self.claim]

    def admits(self, claim: Claim) -> bool:
        return self.claim in (None, claim) and self.tasks < self._limits[claim]

    def take(self, claim: Claim) -> None:
        self.claim, self.tasks = claim, self.tasks + 1

    def release(self) -> None:
        self.tasks -= 1
        self.claim = self.claim if self.tasks else None


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdecimal())
