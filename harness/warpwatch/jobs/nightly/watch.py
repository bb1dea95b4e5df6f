"""One cell through one night: what it inherits, what it learns, and the rows that it leaves for the next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from warpwatch.measure.measurement import SUITE
from warpwatch.project.cell import Cell
from warpwatch.records import (
    BINARY,
    BUILD,
    DEVICE,
    FAILURES,
    SPEEDUP_PREFIX,
    Alarm,
    Baseline,
    Comparison,
    Night,
    Result,
    full_name,
)
from warpwatch.reports.alarms import SeriesName, is_open, series_name
from warpwatch.reports.grid import is_case
from warpwatch.store.tables import Store

CaseName = tuple[str, str]  # benchmark and case; for a binary's metrics, BINARY and the kernel
WHOLE_BUILD: CaseName = (BUILD, "")
_NAMES_LISTED = 5


def case_name(row: Alarm | Baseline | Comparison | Result) -> CaseName:
    return row.benchmark, row.case


def listed(cases: Iterable[CaseName]) -> str:
    names = [full_name(benchmark, case) for benchmark, case in sorted(cases)]
    rest = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + f" and {rest} more" * (rest > 0)


@dataclass
class Watch:
    cell: Cell
    head: str
    nights: Sequence[Night]  # the finished ones before this, oldest first
    baselines: dict[CaseName, Baseline]
    alarms: dict[SeriesName, Alarm]
    results: list[Result] = field(default_factory=list)  # of the head
    verdicts: dict[SeriesName, Comparison] = field(default_factory=dict)
    unmeasured: str = ""
    machine: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    news: bool = False

    @classmethod
    def inherit(cls, store: Store, cell: Cell, head: str) -> "Watch":
        nights = sorted(store.rows(Night, cell=cell.name, stage="finished"), key=lambda night: night.recorded)
        if not nights:
            return cls(cell, head, nights, {}, {})
        last = {"cell": cell.name, "run": nights[-1].run}
        baselines = {case_name(row): row for row in store.rows(Baseline, **last)}
        latest = {series_name(row): row for row in store.rows(Alarm, **last)}
        alarms = {name: replace(row, state="known", note="") for name, row in latest.items() if is_open(row)}
        return cls(cell, head, nights, baselines, alarms, machine=nights[-1].machine)

    def say(self, note: str, *, news: bool = False) -> None:
        if note not in self.notes:
            self.notes.append(note)
        self.news |= news

    @property
    def has_built(self) -> bool:
        return bool(self.results) and not any(row.metric == BUILD and row.status != "ok" for row in self.results)

    @property
    def has_run(self) -> bool:
        """Whether the suite was gone through to its end."""
        stopped = any(row.metric in (BUILD, DEVICE) or row.benchmark == SUITE.benchmark for row in self.results)
        return not stopped and any(map(is_case, self.results))

    @property
    def passing(self) -> set[CaseName]:
        """The cases and the binary's kernels that can be paired."""
        rows = [row for row in self.results if is_case(row) or row.benchmark == BINARY]
        failing = {case_name(row) for row in rows if row.status in FAILURES and SPEEDUP_PREFIX not in row.metric}
        return {case_name(row) for row in rows if row.status == "ok"} - failing

    @property
    def open_alarms(self) -> list[Alarm]:
        return list(filter(is_open, self.alarms.values()))

    def regressions_of(self, case: CaseName) -> list[Alarm]:
        return [alarm for alarm in self.open_alarms if alarm.status == "ok" and case_name(alarm) == case]

    def record(self, alarm: Alarm) -> None:
        self.alarms[series_name(alarm)] = alarm

    def move(self, case: CaseName, commit: str) -> None:
        """Gives a case another baseline, or its first."""
        old = self.baselines.get(case) or Baseline(cell=self.cell.name, benchmark=case[0], case=case[1], commit="")
        if old.commit != commit:
            self.baselines[case] = replace(old, commit=commit, value=None, loss=None)

    def rows(self, night: Night) -> list[object]:
        """`night` says which night this is."""
        was_unmeasured = bool(self.nights and self.nights[-1].unmeasured)
        changed = any(alarm.state != "known" for alarm in self.alarms.values())
        return [
            *(replace(row, run=night.run) for row in self.baselines.values()),
            *(replace(row, run=night.run) for row in self.alarms.values()),
            replace(
                night,
                unmeasured=self.unmeasured,
                notes=tuple(self.notes),
                news=self.news or changed or was_unmeasured != bool(self.unmeasured),
                machine=self.machine,
            ),
        ]
