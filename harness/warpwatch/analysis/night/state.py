"""What a night starts from, what it learns, and the state that it is working out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from warpwatch.analysis.history import Change
from warpwatch.analysis.night.branch import Branch
from warpwatch.metrics import is_own_result, is_predicted, metric_named
from warpwatch.project.accepted import Acceptance
from warpwatch.records import (
    Alarm,
    Baseline,
    CaseKey,
    Comparison,
    Night,
    Purpose,
    Result,
    SeriesKey,
    case_of,
    series_of,
)
from warpwatch.text import some_of

WHOLE_BUILD = CaseKey("build", "build")
_NAMES_LISTED = 5
_CLEARED_KEPT = 30
_DAMAGED = (
    "the store has lost a part of the last night's memory, so older baselines stood in, and a regression since then "
    "may have been missed. Run `warpwatch store verify`, and merge a copy of the store if you have one."
)


class Pair(NamedTuple):
    purpose: Purpose
    base: str
    head: str


@dataclass(frozen=True)
class Level:
    """A case's accepted level, as a commit to pair with and how much worse than the level that commit is."""

    commit: str
    excess: Mapping[str, float] = field(default_factory=dict)  # by metric, as the logarithm of a ratio
    bad: str = ""  # the excess had arisen by this commit
    accepted: str = ""  # the last commit whose own step is a part of the level


@dataclass(frozen=True)
class NightState:
    """One cell after its last finished night."""

    nights: Sequence[Night] = ()  # every finished one of this branch, oldest first
    baselines: Sequence[Baseline] = ()
    alarms: Sequence[Alarm] = ()
    is_damaged: bool = False  # the store has lost a part of it, and this is what could be pieced together


@dataclass(frozen=True, kw_only=True)
class Tonight:
    """All that is known of one cell tonight. The job fills in the fields from top to bottom."""

    night: Night  # says which cell, head and run this is, and the time
    branch: Branch
    accepted: Sequence[Acceptance] = ()
    resumed: bool = False
    results: Sequence[Result] = ()  # of the head alone
    unmeasured: str = ""  # why the cell, which had to be measured, was not
    changes: Sequence[Change] = ()  # in the stored history; they matter only to cases with no baseline
    unbuildable: Collection[str] = ()  # older commits that failed to build
    asked: Collection[tuple[Pair, CaseKey]] = ()  # what has been tried, whether or not it gave a verdict
    verdicts: Sequence[Comparison] = ()  # of all the pairings
    pairing_results: Sequence[Result] = ()  # the pairings' rows that failed or were skipped
    caveat: str = ""  # a difference between a baseline and the head that their pairing could not see
    searched: Sequence[Alarm] = ()  # open alarms, with what their bisections found


def has_built(results: Sequence[Result]) -> bool:
    return bool(results) and not any(row.kind == "build" and row.status != "ok" for row in results)


def has_run(results: Sequence[Result]) -> bool:
    """Whether the suite was gone through to its end."""
    kinds = {row.kind for row in results}
    return "case" in kinds and not kinds & {"build", "device", "suite"}


def _heeded(results: Sequence[Result]) -> list[Result]:
    """A night follows a prediction only if the project lets it fail a job."""
    return [row for row in results if row.may_gate or not is_predicted(row)]


def passing(results: Sequence[Result]) -> set[CaseKey]:
    """The cases and the binary's kernels that can be paired."""
    rows = [row for row in _heeded(results) if row.kind in ("case", "binary")]
    failing = {case_of(row) for row in rows if row.has_failed and not row.rival}
    return {case_of(row) for row in rows if row.status == "ok"} - failing


def last_cleared(baseline: Baseline) -> str:
    """The latest commit at which the case is known to have been at its accepted level."""
    return (baseline.commit, *baseline.cleared)[-1]


def listed(cases: Iterable[CaseKey]) -> str:
    return some_of([case.name for case in sorted(cases)], _NAMES_LISTED)


class Draft:
    """Tonight's state while the rules work on it. It holds copies, so they change neither of its inputs."""

    def __init__(self, last: NightState, tonight: Tonight) -> None:
        self.tonight, self.branch, self.nights = tonight, tonight.branch, last.nights
        self.cell, self.head, self.bench = tonight.night.cell, tonight.night.head, tonight.night.bench
        self.was_unchecked = {case_of(row) for row in last.baselines if row.unchecked}
        self.baselines = {case_of(row): replace(row, unchecked="") for row in last.baselines}
        self._series: defaultdict[CaseKey, set[SeriesKey]] = defaultdict(set)
        self.alarms: dict[SeriesKey, Alarm] = {}
        for alarm in {series_of(row): row for row in last.alarms}.values():
            if alarm.is_open:
                self.record(replace(alarm, state="known", note=""))
        # A race may show in a pairing alone.
        raced = [row for row in tonight.pairing_results if row.has_failed and row.commit == self.head]
        self.results = [row for row in (*tonight.results, *raced) if not is_predicted(row)]
        self.passing = passing([*tonight.results, *raced])
        self.only_predicted = self.passing - passing(self.results)
        self.broken = {row.benchmark for row in self.results if row.has_failed and not row.case}
        self.is_damaged = last.is_damaged
        self._timed = {case_of(row) for row in self.results if is_own_result(row)}
        self._answers: defaultdict[tuple[Pair, CaseKey], dict[str, Comparison]] = defaultdict(dict)
        for row in tonight.verdicts:
            self._answers[Pair(row.purpose, row.base, row.head), case_of(row)][row.metric] = row
        self.wanted: defaultdict[Pair, list[CaseKey]] = defaultdict(list)
        self.guessed: dict[CaseKey, Literal["renamed", "nominated"]] = {}  # new cases whose baseline may lack them
        self.levels: dict[CaseKey, Level] = {}  # of the cases that were compared
        self.verdicts: dict[SeriesKey, Comparison] = {}  # those that stand, against the accepted level
        self.unconfirmed: set[CaseKey] = set()
        self.lost: set[CaseKey] = set()  # their baseline runs them, and the head's build lacks what they launch
        stopped = (f"the pairing stopped: {row.reason}" for row in tonight.pairing_results if row.is_unavailable)
        self.unmeasured = tonight.unmeasured or next(stopped, _DAMAGED if last.is_damaged else "")
        self.machine = last.nights[-1].machine if last.nights else ()
        self.notes = [tonight.caveat] if tonight.caveat else []
        self.news = False

    def say(self, note: str, *, news: bool = False) -> None:
        if note not in self.notes:
            self.notes.append(note)
        self.news |= news

    def verdicts_of(self, pair: Pair, case: CaseKey) -> list[Comparison] | None:
        """The verdicts on a case between two commits. None says that they have yet to be measured, and asks for it."""
        rows = list(self._answers.get((pair, case), {}).values())
        # A timed case's check comes first, and an interruption may have left no more than that.
        if any(
            case not in self._timed or row.not_compared or metric_named(row.metric).origin != "launch" for row in rows
        ):
            return rows
        if (pair, case) in self.tonight.asked or not self.can_build(pair.base) or not self.can_build(pair.head):
            return []
        if case not in self.wanted[pair][-1:]:
            self.wanted[pair].append(case)
        return None

    def can_build(self, commit: str) -> bool:
        return self.branch.can_build(commit) and commit not in self.tonight.unbuildable

    @property
    def open_alarms(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms.values() if alarm.is_open]

    def regressions_of(self, case: CaseKey) -> list[Alarm]:
        alarms = (self.alarms[series] for series in sorted(self._series[case]))
        return [alarm for alarm in alarms if alarm.is_open and alarm.status == "ok"]

    def record(self, alarm: Alarm) -> None:
        since = self.tonight.night.recorded if alarm.state == "new" else alarm.since
        self.alarms[series_of(alarm)] = replace(alarm, since=since)
        self._series[case_of(alarm)].add(series_of(alarm))

    def move(self, case: CaseKey, commit: str) -> None:
        """Gives a case another baseline, or its first."""
        old = self.baselines.setdefault(case, Baseline(cell=self.cell, **case._asdict(), commit=""))
        if old.commit != commit:
            self.update(case, commit=commit, value=None, loss=None)
            self.clear(case, commit)
            for alarm in self.regressions_of(case):
                self.record(replace(alarm, base=commit))

    def clear(self, case: CaseKey, commit: str) -> None:
        """Remembers that the case is at its accepted level there, which is where a rewritten branch goes back to."""
        earlier = self.baselines[case].cleared
        if commit in earlier or any(self.branch.is_before(commit, later) for later in earlier[-1:]):
            earlier = tuple(one for one in earlier if self.branch.is_before(one, commit))
        self.update(case, cleared=(*earlier, commit)[-_CLEARED_KEPT:])

    def update(self, case: CaseKey, **fields: Any) -> None:
        self.baselines[case] = replace(self.baselines[case], **fields)

    def finished(self, accepted: tuple[str, ...]) -> NightState:
        was_unmeasured = bool(self.nights and self.nights[-1].unmeasured)
        changed = any(alarm.state != "known" for alarm in self.alarms.values())
        unchecked = {case for case, row in self.baselines.items() if row.unchecked}
        night = replace(
            self.tonight.night,
            stage="finished",
            unmeasured=self.unmeasured,
            notes=tuple(self.notes),
            news=self.news or changed or was_unmeasured != bool(self.unmeasured) or unchecked != self.was_unchecked,
            baselines=len(self.baselines),
            alarms=len(self.alarms),
            machine=self.machine,
            accepted=accepted,
        )
        baselines = [replace(row, run=night.run) for row in self.baselines.values()]
        alarms = [replace(row, run=night.run) for row in self.alarms.values()]
        return NightState([*self.nights, night], baselines, alarms)
