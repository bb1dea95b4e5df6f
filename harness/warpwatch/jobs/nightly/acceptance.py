"""Closes the regressions that the accepted file covers, and moves their baselines past them."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from warpwatch.jobs.nightly.branch import Branch
from warpwatch.jobs.nightly.watch import Watch, case_name
from warpwatch.project.accepted import Acceptance, acceptance_for
from warpwatch.records import Alarm
from warpwatch.reports.alarms import series_name


def digest(entry: Acceptance) -> str:
    return hashlib.sha256(entry.model_dump_json().encode()).hexdigest()[:12]


def close_accepted(watch: Watch, branch: Branch, accepted: Sequence[Acceptance]) -> None:
    for alarm in watch.open_alarms:
        if alarm.status != "ok" or not (entry := _entry_for(watch, alarm, branch, accepted)):
            continue
        watch.record(replace(alarm, state="accepted", note=entry.reason))
        case = case_name(alarm)
        if case in watch.baselines and not watch.regressions_of(case):
            before = watch.baselines[case].commit
            # Only as far as the culprit, so that a second regression behind it is not accepted too.
            landed = alarm.culprit if alarm.culprit in _range(alarm, branch) else alarm.bad
            watch.move(case, landed if branch.can_build(landed) else branch.head)
            watch.baselines[case] = replace(watch.baselines[case], accepted=entry.commit, before=before)


def reopen_withdrawn(watch: Watch, accepted: Sequence[Acceptance]) -> None:
    """Deleting an entry puts the baseline back, and the pairing then finds the regression again."""
    for case, baseline in list(watch.baselines.items()):
        own = (
            entry for entry in accepted if entry.names(baseline.accepted) or entry.commit.startswith(baseline.accepted)
        )
        if baseline.accepted and not any(entry.covers(baseline.cell, *case, entry.metric) for entry in own):
            watch.say(f"{baseline.accepted[:10]} is no longer accepted, so its baseline goes back.", news=True)
            watch.move(case, baseline.before)
            watch.baselines[case] = replace(watch.baselines[case], accepted="", before="")


def _entry_for(watch: Watch, alarm: Alarm, branch: Branch, accepted: Sequence[Acceptance]) -> Acceptance | None:
    if not accepted:
        return None
    if alarm.culprit:
        return acceptance_for(accepted, [alarm.culprit], *series_name(alarm))
    # Any commit of the range will do, but only in an entry that was written after the alarm: an older one is
    # about something else, and would swallow every creep that spans its commit.
    if alarm.state != "known":
        return None
    fresh = [entry for entry in accepted if digest(entry) not in watch.nights[-1].accepted]
    return acceptance_for(fresh, [alarm.bad, *(alarm.candidates or _range(alarm, branch))], *series_name(alarm))


def _range(alarm: Alarm, branch: Branch) -> list[str]:
    whole = branch.holds(alarm.good) and branch.holds(alarm.bad)
    return branch.repository.first_parents(alarm.good, alarm.bad) if whole else []
