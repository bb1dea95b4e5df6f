"""What a night makes of last night's state and tonight's verdicts, in one cell. Nothing here builds, reads or runs.

The job asks `cases_to_pair` what to measure, adds what it learns to `Tonight`, and stores what `next_state` returns.
"""

from collections import defaultdict

from warpwatch.analysis.night import acceptance, alarms, baselines, machine, pairing
from warpwatch.analysis.night.state import Draft, NightState, Tonight
from warpwatch.records import CaseKey, Purpose, case_of


def next_state(last: NightState, tonight: Tonight) -> NightState:
    draft = _before_pairing(last, tonight)
    pairing.take_first(draft)
    pairing.take_second(draft)
    machine.notice_changes(draft)
    alarms.judge(draft)
    baselines.advance(draft)
    alarms.take_searches(draft)
    acceptance.close_accepted(draft)
    return draft.finished(tuple(map(acceptance.digest, tonight.accepted)))


def state_without_a_job(last: NightState, tonight: Tonight) -> NightState:
    """The state of a cell whose job stored nothing tonight. It forgets nothing, and reads no new acceptance."""
    draft = Draft(last, tonight)
    draft.unmeasured = "its job stored no finished night. See whether it started, and read its log."
    return draft.finished(last.nights[-1].accepted if last.nights else ())


def cases_to_pair(last: NightState, tonight: Tonight, purpose: Purpose) -> dict[str, list[CaseKey]]:
    """The cases of the first pairing or of the second, by the baseline that each is to be paired with."""
    draft = _before_pairing(last, tonight)
    cases = draft.passing
    if purpose == "confirmed":
        pairing.take_first(draft)
        cases = set(map(case_of, pairing.suspects(draft)))
    groups = defaultdict(list)
    for case in sorted(cases):
        groups[draft.baselines[case].commit].append(case)
    return {commit: own for commit, own in groups.items() if commit != draft.head and draft.branch.can_build(commit)}


def _before_pairing(last: NightState, tonight: Tonight) -> Draft:
    draft = Draft(last, tonight)
    if tonight.resumed:
        draft.say("The night was interrupted, and went on from where it had stopped.")
    acceptance.reopen_withdrawn(draft)
    acceptance.close_accepted(draft)
    baselines.follow_branch(draft)
    baselines.follow_suite(draft)
    baselines.replace_unbuildable(draft)
    return draft
