"""What a night starts from, what it learns, and the state that it is working out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from warpwatch.analysis.history import Change
from warpwatch.analysis.night.branch import Branch
from warpwatch.project.accepted import Acceptance
from warpwatch.records import Alarm, Baseline, CaseKey, Comparison, Night, Result, SeriesKey, case_of, series_of
from warpwatch.text import some_of

WHOLE_BUILD = CaseKey("build", "build")
_NAMES_LISTED = 5


@dataclass(frozen=True)
class NightState:
    """One cell after its last finished night."""

    nights: Sequence[Night] = ()  # every finished one, oldest first
    baselines: Sequence[Baseline] = ()
    alarms: Sequence[Alarm] = ()


@dataclass(frozen=True, kw_only=True)
class Tonight:
    """All that is known of one cell tonight. The job fills in the fields from top to bottom."""

    night: Night  # says which cell, head and run this is, and the time
    branch: Branch
    accepted: Sequence[Acceptance] = ()
    bench: str = ""
    resumed: bool = False
    results: Sequence[Result] = ()  # of the head alone
    unmeasured: str = ""  # why the cell, which had to be measured, was not
    changes: Sequence[Change] = ()  # in the stored history; they matter only to cases with no baseline
    unbuildable: Collection[str] = ()  # baselines that failed to build
    verdicts: Sequence[Comparison] = ()  # of both pairings
    pairing_results: Sequence[Result] = ()  # the pairings' rows that failed or were skipped
    searched: Sequence[Alarm] = ()  # open alarms, with what their bisections found


def has_built(results: Sequence[Result]) -> bool:
    return bool(results) and not any(row.kind == "build" and row.status != "ok" for row in results)


def has_run(results: Sequence[Result]) -> bool:
    """Whether the suite was gone through to its end."""
    kinds = {row.kind for row in results}
    return "case" in kinds and not kinds & {"build", "device", "suite"}


def passing(results: Sequence[Result]) -> set[CaseKey]:
    """The cases and the binary's kernels that can be paired."""
    rows = [row for row in results if row.kind in ("case", "binary")]
    failing = {case_of(row) for row in rows if row.has_failed and not row.rival}
    return {case_of(row) for row in rows if row.status == "ok"} - failing


def listed(cases: Iterable[CaseKey]) -> str:
    return some_of([case.name for case in sorted(cases)], _NAMES_LISTED)


class Draft:
    """Tonight's state while the rules work on it. It holds copies, so they change neither of its inputs."""

    def __init__(self, last: NightState, tonight: Tonight) -> None:
        self.tonight, self.branch, self.nights = tonight, tonight.branch, last.nights
        self.cell, self.head = tonight.night.cell, tonight.night.head
        self.baselines = {case_of(row): row for row in last.baselines}
        latest = {series_of(row): row for row in last.alarms}
        self.alarms = {key: replace(row, state="known", note="") for key, row in latest.items() if row.is_open}
        self.results = list(tonight.results)
        self.verdicts: dict[SeriesKey, Comparison] = {}
        self.unmeasured = tonight.unmeasured
        self.machine = last.nights[-1].machine if last.nights else ()
        self.notes: list[str] = []
        self.news = False

    def say(self, note: str, *, news: bool = False) -> None:
        if note not in self.notes:
            self.notes.append(note)
        self.news |= news

    @property
    def passing(self) -> set[CaseKey]:
        return passing(self.results)

    @property
    def open_alarms(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms.values() if alarm.is_open]

    def regressions_of(self, case: CaseKey) -> list[Alarm]:
        return [alarm for alarm in self.open_alarms if alarm.status == "ok" and case_of(alarm) == case]

    def record(self, alarm: Alarm) -> None:
        since = self.tonight.night.recorded if alarm.state == "new" else alarm.since
        self.alarms[series_of(alarm)] = replace(alarm, since=since)

    def move(self, case: CaseKey, commit: str) -> None:
        """Gives a case another baseline, or its first."""
        old = self.baselines.get(case) or Baseline(cell=self.cell, **case._asdict(), commit="")
        if old.commit != commit:
            self.baselines[case] = replace(old, commit=commit, value=None, loss=None)

    def finished(self, accepted: tuple[str, ...]) -> NightState:
        was_unmeasured = bool(self.nights and self.nights[-1].unmeasured)
        changed = any(alarm.state != "known" for alarm in self.alarms.values())
        night = replace(
            self.tonight.night,
            stage="finished",
            unmeasured=self.unmeasured,
            notes=tuple(self.notes),
            news=self.news or changed or was_unmeasured != bool(self.unmeasured),
            machine=self.machine,
            accepted=accepted,
        )
        baselines = [replace(row, run=night.run) for row in self.baselines.values()]
        alarms = [replace(row, run=night.run) for row in self.alarms.values()]
        return NightState([*self.nights, night], baselines, alarms)
