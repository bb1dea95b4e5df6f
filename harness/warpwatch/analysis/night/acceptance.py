"""Closes the regressions that the accepted file covers, and moves their baselines past them."""

import hashlib
from dataclasses import replace

from warpwatch.analysis.night.state import Draft
from warpwatch.project.accepted import Acceptance, acceptance_for
from warpwatch.records import Alarm, SeriesKey, case_of, series_of


def digest(entry: Acceptance) -> str:
    return hashlib.sha256(entry.model_dump_json().encode()).hexdigest()[:12]


def close_accepted(draft: Draft) -> None:
    for alarm in draft.open_alarms:
        if alarm.status != "ok" or not (entry := _entry_for(draft, alarm)):
            continue
        draft.record(replace(alarm, state="accepted", note=entry.reason))
        case = case_of(alarm)
        if case in draft.baselines and not draft.regressions_of(case):
            before = draft.baselines[case].commit
            # Only as far as the culprit, so that a second regression behind it is not accepted too.
            landed = alarm.culprit if alarm.culprit in _range(draft, alarm) else alarm.bad
            draft.move(case, landed if draft.branch.can_build(landed) else draft.branch.head)
            draft.baselines[case] = replace(draft.baselines[case], accepted=entry.commit, before=before)


def reopen_withdrawn(draft: Draft) -> None:
    """Puts a baseline back if its entry has been deleted. The pairing then finds the regression again."""
    accepted = draft.tonight.accepted
    for case, baseline in list(draft.baselines.items()):
        own = (
            entry for entry in accepted if entry.names(baseline.accepted) or entry.commit.startswith(baseline.accepted)
        )
        if baseline.accepted and not any(entry.covers(SeriesKey(baseline.cell, *case, entry.metric)) for entry in own):
            draft.say(f"{baseline.accepted[:10]} is no longer accepted, so its baseline goes back.", news=True)
            draft.move(case, baseline.before)
            draft.baselines[case] = replace(draft.baselines[case], accepted="", before="")


def _entry_for(draft: Draft, alarm: Alarm) -> Acceptance | None:
    if not (accepted := draft.tonight.accepted):
        return None
    if alarm.culprit:
        return acceptance_for(accepted, [alarm.culprit], series_of(alarm))
    # Any commit of the range will do, but only in an entry that was written after the alarm: an older one is
    # about something else, and would swallow every creep that spans its commit.
    if alarm.state != "known":
        return None
    fresh = [entry for entry in accepted if digest(entry) not in draft.nights[-1].accepted]
    return acceptance_for(fresh, [alarm.bad, *(alarm.candidates or _range(draft, alarm))], series_of(alarm))


def _range(draft: Draft, alarm: Alarm) -> list[str]:
    whole = draft.branch.holds(alarm.good) and draft.branch.holds(alarm.bad)
    return draft.branch.first_parents(alarm.good, alarm.bad) if whole else []
