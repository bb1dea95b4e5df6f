"""What a reader declares, the options that it takes, and the results that it gives."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from warpwatch.formats.parsing.document import Document
from warpwatch.formats.parsing.source import Source
from warpwatch.formats.parsing.units import Unit
from warpwatch.records import Commit, Result

# "value" is a table's main measurement, and "metric" a further one. The roles after "ignore" fill a field of a result.
Role = Literal[
    "value", "metric", "parameter", "status", "ignore", "benchmark", "case", "commit", "date", "unit", "metric-name",
    "mode", "higher_is_better", "dirty", "cell", "device", "timer", "reason", "host", "compiler", "image", "driver",
    "benchmark_version",
]  # fmt: skip
MEASURED: tuple[Role, ...] = ("value", "metric")
COPIED: tuple[Role, ...] = (
    "cell", "device", "timer", "reason", "host", "compiler", "image", "driver", "benchmark_version",
)  # fmt: skip


@dataclass(frozen=True)
class ColumnFlag:
    """One --column. What it leaves out stays as the reader has it."""

    heading: str
    role: Role | None = None
    unit: Unit | None = None
    higher_is_better: bool | None = None


@dataclass(frozen=True, kw_only=True)
class ColumnReading:
    """How a column was read, as `import` reports it."""

    heading: str
    role: Role
    name: str = ""  # of the parameter or the metric
    unit: str = ""  # that the file's numbers were taken to be in
    better: Literal["", "higher", "lower", "mixed"] = ""
    why: str = ""
    unsure: bool = False
    flag: str = ""  # gives the other likely reading of a column that is unsure


@dataclass(frozen=True)
class Column:
    """How to read a column."""

    heading: str
    role: Role
    name: str = ""  # of the parameter or the metric; a value's follows from its unit
    unit: Unit | None = None
    higher_is_better: bool | None = None  # where that does not follow from the unit
    derived: bool = False
    why: str = ""
    otherwise: str = ""  # if the role is a guess, the likeliest other meaning, as --column spells it
    is_flagged: bool = False
    has_fixed_role: bool = False  # a flag named the role, and not only the unit or the direction
    overrides: bool = False  # the unit is a flag's, and holds whatever the file says
    has_unit_in_cells: bool = False
    is_read_by_tool: bool = False  # a status in a tool's own words, which its reader translates

    def flag(self, meaning: str) -> str:
        return f"--column {shlex.quote(f'{self.heading}={meaning}')}"

    def reading(self, units: Sequence[Unit] = ()) -> ColumnReading:
        """Describe the column, given the units that its values turned out to have."""
        units = (units or [self.unit] if self.unit else units) if self.role in MEASURED else []
        directions = {unit.higher_is_better for unit in units}
        metrics = ", ".join(dict.fromkeys(unit.metric for unit in units))
        return ColumnReading(
            heading=self.heading,
            role=self.role,
            name="" if self.role == "ignore" else self.name or metrics,
            unit=", ".join(dict.fromkeys(unit.spelling or unit.name for unit in units)),
            better="mixed" if len(directions) > 1 else "higher" if True in directions else "lower" if units else "",
            why="as --column says" if self.is_flagged else self.why,
            unsure=bool(self.otherwise),
            flag=self.flag(self.otherwise) if self.otherwise else "",
        )


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    commit: str = ""  # for results whose file names none
    unit: str = ""  # for values whose file gives none
    cell: str = ""  # in place of the format's own
    columns: tuple[ColumnFlag, ...] = ()
    is_one_file: bool = False  # so a flag that names none of this file's columns names none at all
    # Given the name of an asv environment, this returns the cell that goes on measuring it, or an empty string.
    cell_of_environment: Callable[[str], str] = field(default=lambda _: "", compare=False)


@dataclass(frozen=True, kw_only=True)
class Imported:
    format: str = ""
    rows: tuple[Result, ...]
    commits: tuple[Commit, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know, such as what was left out
    columns: tuple[ColumnReading, ...] = ()
    path: str = ""


@dataclass(frozen=True, kw_only=True)
class Reader:
    """A module of readers/ declares one of these as READER. Its functions return None for a file of another format."""

    title: str  # names the format in the message about an unknown file
    precedence: int  # the lowest is asked first, so a format that is easy to mistake takes a high number
    read_json: Callable[[Document, ImportOptions], Imported | None] = lambda *_: None
    read_text: Callable[[Source, ImportOptions], Imported | None] = lambda *_: None  # for files that are not JSON
    suffixes: tuple[str, ...] = ()  # how the names end of the files to read in a folder, besides the usual ones


@dataclass(frozen=True)
class ProfiledLaunch:
    """One launch in a profiler's file of counters."""

    kernel: str
    counters: Mapping[str, float]  # by the vendor's names, in units with no prefix
    threads: int = 0  # in its grid, where the file says
    ranges: str = ""  # the NVTX ranges that it lies in, as the file lists them
