"""Raises a case's level by the step that an accepted commit made, and by no more."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from warpwatch.analysis.alarms import alarm_of_verdict, is_regression, loss
from warpwatch.analysis.night.blame import without_culprit
from warpwatch.analysis.night.levels import least_loss
from warpwatch.analysis.night.state import Draft, Level, Pair, last_cleared
from warpwatch.project.accepted import Acceptance, acceptance_for
from warpwatch.records import Alarm, CaseKey, Comparison, SeriesKey, series_of


def digest(entry: Acceptance) -> str:
    text = entry.model_dump_json(exclude=None if entry.unchecked else {"unchecked"})
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def reopen_withdrawn(draft: Draft) -> None:
    """Puts a baseline back if its entry has been deleted. The pairing then finds the regression again."""
    for case, row in list(draft.baselines.items()):
        own = (e for e in _entries(draft, case) if e.names(row.accepted) or e.commit.startswith(row.accepted))
        if row.accepted and not any(own):
            draft.say(f"{row.accepted[:10]} is no longer accepted, so its baseline goes back.", news=True)
            draft.move(case, row.before)
            for alarm in draft.regressions_of(case):
                draft.record(replace(alarm, excess=0.0))
            draft.update(case, accepted="", before="")


def lets_skip(draft: Draft, case: CaseKey) -> bool:
    """Whether an entry accepts that the case no longer runs. It lapses once the case has run at a later commit."""
    passed = draft.baselines[case].passed if case in draft.baselines else ""
    commits = (draft.branch.named_by(entry) for entry in _entries(draft, case) if entry.unchecked)
    return any(commit and not draft.branch.is_before(commit, passed) for commit in commits)


def move_past_unchecked(draft: Draft, case: CaseKey) -> bool:
    """Moves a baseline that cannot be compared to the commit from which an entry says to start again."""
    branch, row = draft.branch, draft.baselines[case]
    later = {}
    for entry in (entry for entry in _entries(draft, case) if entry.unchecked):
        # An old entry must not cover a case that has been compared since, and has only one bad night.
        is_fresh, commit = _is_fresh(draft, entry), branch.named_by(entry)
        passed = branch.ancestors(row.commit if is_fresh else last_cleared(row))
        if commit and commit not in passed and (is_fresh or case in draft.was_unchecked):
            later[commit] = entry
    for commit in branch.in_order(later)[-1:]:
        # What is open is no part of that. It is taken to be as large there as when it was last measured.
        for alarm in draft.regressions_of(case):
            draft.record(replace(alarm, excess=loss(alarm)))
        _move(draft, case, branch.landing(commit), later[commit])
    return bool(later)


def close_beyond_reach(draft: Draft, case: CaseKey) -> None:
    """Accepts an alarm whose commits lie before the baseline, where its own step can no longer be measured."""
    for alarm in (alarm for alarm in draft.regressions_of(case) if alarm.excess):
        if entry := acceptance_for(draft.tonight.accepted, [alarm.culprit, *_range(draft, alarm)], series_of(alarm)):
            draft.record(replace(alarm, state="accepted", note=entry.reason))


def steps(draft: Draft, case: CaseKey, level: Level) -> list[list[str]]:
    """The accepted commits that may lie behind a regression, oldest first. Those of one merge are one step."""
    branch, row = draft.branch, draft.baselines[case]
    named = {branch.named_by(entry): entry for entry in _entries(draft, case)}
    if not named.keys() - {""}:
        return []
    # What an accepted commit cost is spent if the case has been back at its level since.
    since = branch.ancestors(last_cleared(row))
    suspected = {commit for alarm in draft.regressions_of(case) for commit in (alarm.culprit, *_range(draft, alarm))}
    commits = {c for c in named if c and (c not in since or c in suspected) and c not in branch.ancestors(row.commit)}
    # A stand-in's excess already leaves out what was accepted before tonight.
    commits -= {c for c in commits if c in branch.ancestors(level.commit) and not _is_fresh(draft, named[c])}
    merges: dict[str, list[str]] = {}
    for commit in branch.in_order(commits):
        merges.setdefault(branch.landing(commit), []).append(commit)
    return [[landing] if landing in own else own for landing, own in merges.items()]


def across(
    draft: Draft, case: CaseKey, level: Level, commits: Sequence[str], now: Sequence[Comparison]
) -> Level | None:
    """The level with these commits' own steps in it; None while a measurement is missing."""
    branch, landing = draft.branch, draft.branch.landing(commits[0])
    own = {commit: draft.verdicts_of(Pair("accepted", branch.first_parent(commit), commit), case) for commit in commits}
    if None in own.values():
        return None
    rows = [row for verdicts in own.values() for row in verdicts or () if not row.not_compared]
    if whole := _whole_alarm(draft, case, commits, rows):
        _close(draft, case, whole[0].bad, whole[1])
        return Level(whole[0].bad)
    worse = set(map(series_of, filter(is_regression, now)))
    accepted = [(row, entry) for row in rows if (entry := _entry_for(draft, case, row))]
    if not any(series_of(row) in worse for row, _ in accepted):
        return level
    if (excess := _excess(draft, case, level, landing, rows, [row for row, _ in accepted])) is None:
        return None
    commit = level.commit if landing in branch.ancestors(level.commit) else landing
    for row, entry in accepted:
        alarm = next((alarm for alarm in draft.regressions_of(case) if alarm.metric == row.metric), None)
        if row.metric not in excess:
            alarm = alarm or replace(alarm_of_verdict(row), culprit=row.head, searched=True)
            draft.record(replace(alarm, state="accepted", note=entry.reason))
        elif alarm and alarm.culprit == row.head:
            draft.record(without_culprit(alarm))
    if not excess:
        _close(draft, case, commit, accepted[-1][1])
        return Level(commit)
    bad = level.bad if level.excess else branch.first_parent(landing) if landing in commits else landing
    return Level(commit, excess, bad, accepted[-1][0].head)


def _excess(
    draft: Draft, case: CaseKey, level: Level, landing: str, own: Sequence[Comparison], accepted: Sequence[Comparison]
) -> Mapping[str, float] | None:
    """By how much `landing` is worse than the level, for other reasons than the accepted steps."""
    branch, total = draft.branch, dict(level.excess)
    # The commits before it are measured apart where they can be, since a large step hides a small one in its noise.
    is_apart = own[0].head == landing and not branch.is_before(branch.first_parent(landing), level.commit)
    end = branch.first_parent(landing) if is_apart else landing
    rest: list[Comparison] | None = []
    if end not in branch.ancestors(level.commit):
        rest = draft.verdicts_of(Pair("accepted", level.commit, end), case)
        if not rest or any(row.not_compared for row in rest):
            return None
    for row in [*(rest or ()), *(row for row in own if is_apart and row not in accepted)]:
        total[row.metric] = total.get(row.metric, 0.0) + (loss(row) if is_apart else least_loss(row))
    for row in () if is_apart else accepted:
        total[row.metric] = total.get(row.metric, 0.0) - (2 * loss(row) - least_loss(row))
    limits = {row.metric: math.log1p(row.threshold or 0) for row in own if row.gates}
    return {metric: size for metric, size in total.items() if size > limits.get(metric, math.inf) + 1e-9}


def _entry_for(draft: Draft, case: CaseKey, step: Comparison) -> Acceptance | None:
    """The entry that accepts a commit's verdict against its parent, if that commit really made the series worse."""
    is_culprit = any((a.metric, a.culprit) == (step.metric, step.head) for a in draft.regressions_of(case))
    is_spent = step.head in draft.branch.ancestors(last_cleared(draft.baselines[case]))
    # A part of a creep is too small to be a regression itself, and may lie before a night that found nothing.
    if not is_spent if is_regression(step) else is_culprit:
        return acceptance_for(draft.tonight.accepted, [step.head], series_of(step))
    return None


def _whole_alarm(
    draft: Draft, case: CaseKey, commits: Sequence[str], own: Sequence[Comparison]
) -> tuple[Alarm, Acceptance] | None:
    """A known alarm with no culprit, which an entry for any commit of its range accepts as a whole."""
    for alarm in draft.regressions_of(case):
        # An entry that is older than the alarm is about something else.
        older = next((night.accepted for night in reversed(draft.nights) if night.recorded <= alarm.since), ())
        entries = [entry for entry in draft.tonight.accepted if digest(entry) not in older]
        named = [commit for commit in commits if commit in _range(draft, alarm)]
        if alarm.culprit or not (entry := acceptance_for(entries, named, series_of(alarm))):
            continue
        # Until a search has ended without a culprit, the entry may be meant for the commit's own step or another case.
        step = [row for row in own if row.metric == alarm.metric]
        is_meant = not any(map(is_regression, step)) and (entry.bench or any(least_loss(row) > 0 for row in step))
        if (alarm.searched or is_meant) and draft.branch.holds(alarm.bad):
            return alarm, entry
    return None


def _close(draft: Draft, case: CaseKey, commit: str, entry: Acceptance) -> None:
    for alarm in draft.regressions_of(case):
        draft.record(replace(alarm, state="accepted", note=entry.reason))
    _move(draft, case, commit, entry)


def _move(draft: Draft, case: CaseKey, commit: str, entry: Acceptance) -> None:
    before = draft.baselines[case].commit
    draft.move(case, commit)
    draft.update(case, accepted=entry.commit, before=before)


def _entries(draft: Draft, case: CaseKey) -> list[Acceptance]:
    return [entry for entry in draft.tonight.accepted if entry.covers(SeriesKey(draft.cell, *case, entry.metric))]


def _is_fresh(draft: Draft, entry: Acceptance) -> bool:
    return not draft.nights or digest(entry) not in draft.nights[-1].accepted


def _range(draft: Draft, alarm: Alarm) -> list[str]:
    if alarm.culprit or not draft.branch.holds(alarm.good) or not draft.branch.holds(alarm.bad):
        return []
    return [alarm.bad, *(alarm.candidates or draft.branch.first_parents(alarm.good, alarm.bad))]
