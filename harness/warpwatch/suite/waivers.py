"""Exceptions to the checks, each for named cells and with a reason."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from warpwatch.selection import cell_matches


@dataclass(frozen=True, kw_only=True)
class Waiver:
    cell: str  # a glob, such as "*/gfx908" or "rocm-5.2/*"
    reason: str
    case: str = ""  # a regular expression, searched in the case's name

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("a waiver needs a reason: the reports show it")
        if not self.cell.strip("*/"):
            raise ValueError('a waiver is for one architecture or toolchain: give a cell such as "*/gfx908"')

    def covers(self, cell: str, case: str) -> bool:
        return cell_matches(cell, self.cell) and re.search(self.case, case) is not None


@dataclass(frozen=True)
class Widen(Waiver):
    """Multiplies the tolerance."""

    factor: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 < self.factor < float("inf"):
            raise ValueError(f"Widen needs a finite factor above 1, not {self.factor}")

    def __str__(self) -> str:
        return f"tolerance widened {self.factor:g} times: {self.reason}"


@dataclass(frozen=True)
class ExpectFailure(Waiver):
    """A wrong result or a crash is known, and does not fail the run."""

    def __str__(self) -> str:
        return f"failure expected: {self.reason}"


@dataclass(frozen=True, kw_only=True)
class AllowRace(Waiver):
    """In a PTX cell, a race or a read of unwritten memory is meant if either of its lines is there."""

    at: str  # "file.cu:12", or a whole file; the end of a path

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[^,:\s][^,:\n]*(:[1-9]\d*)?", self.at):
            raise ValueError(f'AllowRace needs one file or line, such as at="scan.cu:12", not {self.at!r}')

    def __str__(self) -> str:
        return f"race allowed at {self.at}: {self.reason}"


def widening(waivers: Iterable[Waiver], cell: str, case: str) -> float:
    """The factor on that case's tolerance in that cell."""
    return max((one.factor for one in waivers if isinstance(one, Widen) and one.covers(cell, case)), default=1.0)
