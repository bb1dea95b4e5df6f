"""A night's rules, with no process: a state and verdicts go in, and a state comes out."""

from copy import deepcopy
from dataclasses import replace

import pytest

from warpwatch.analysis.night import next_state, pairs_wanted, state_without_a_job
from warpwatch.analysis.night.branch import Branch
from warpwatch.analysis.night.state import NightState, Tonight
from warpwatch.project.accepted import Acceptance
from warpwatch.records import CaseKey, Comparison, Night, Result

LINE = [str(number) * 40 for number in range(5)]
CASE = CaseKey("case", "b.track_cost")
SERIES = {"cell": "host", "mode": "host", "benchmark": CASE.benchmark, "metric": "value"}


def tonight(number, *ratios, base=0, status="ok", **fields):
    """The night at that commit of LINE. The ratios are those of its first pairing and its second."""
    head, run = LINE[number], f"night-{number}"
    branch = Branch(head, {commit: LINE[max(at - 1, 0) : at] for at, commit in enumerate(LINE[: number + 1])})
    verdicts = [
        Comparison(
            **SERIES,
            **dict.fromkeys(("ratio", "low", "high", "head_value"), ratio),
            base=LINE[base],
            head=head,
            base_value=1.0,
            verdict="worse" if ratio > 1.01 else "better" if ratio < 0.99 else "same",
            threshold=0.01,
            pairs=6,
            purpose=purpose,
        )
        for ratio, purpose in zip(ratios, ("paired", "confirmed"), strict=False)
    ]
    results = [Result(**SERIES, commit=head, status=status, value=1.0 if status == "ok" else None)]
    night = Night(cell="host", head=head, stage="started", run=run)
    return Tonight(night=night, branch=branch, results=results, verdicts=verdicts, **fields)


def cases_to_pair(last, night, purpose):
    return {pair.base: cases for pair, cases in pairs_wanted(last, night).items() if pair.purpose == purpose}


def states(state):
    return [alarm.state for alarm in state.alarms]


def baseline(state):
    return LINE.index(next(row.commit for row in state.baselines if row.kind == "case"))


@pytest.fixture
def first():
    return next_state(NightState(), tonight(0))


@pytest.fixture
def alarmed(first):
    return next_state(first, tonight(1, 1.1, 1.1))


def test_the_first_head_is_the_baseline_and_the_next_is_paired_with_it(first):
    assert (baseline(first), states(first)) == (0, [])
    assert cases_to_pair(first, tonight(1), "paired") == {LINE[0]: [CASE]}


@pytest.mark.parametrize(("ratio", "again"), [(1.1, {LINE[0]: [CASE]}), (1.0, {}), (0.9, {})])
def test_only_what_looks_worse_is_paired_again(first, ratio, again):
    assert cases_to_pair(first, tonight(1, ratio), "confirmed") == again


@pytest.mark.parametrize(("second", "expected"), [(1.1, ["new"]), (1.0, [])])
def test_the_second_pairing_decides(first, second, expected):
    assert states(next_state(first, tonight(1, 1.1, second))) == expected


@pytest.mark.parametrize(("ratio", "place"), [(0.9, 1), (1.005, 0), (1.1, 0)])
def test_a_baseline_moves_only_to_something_better(first, ratio, place):
    assert baseline(next_state(first, tonight(1, ratio, ratio))) == place


@pytest.mark.parametrize(
    ("ratios", "state", "news"), [((1.1,), "known", False), ((), "known", True), ((1.0,), "fixed", True)]
)
def test_an_alarm_closes_only_on_a_verdict_that_clears_it(alarmed, ratios, state, news):
    after = next_state(alarmed, tonight(2, *ratios))
    assert (states(after), after.nights[-1].news) == ([state], news)


def test_an_acceptance_moves_the_baseline_and_deleting_it_moves_that_back(alarmed):
    entry = Acceptance(commit=LINE[1], reason="Safer")
    night = tonight(2, 1.1, accepted=[entry])
    step = replace(night.verdicts[0], purpose="accepted", head=LINE[1])
    accepted = next_state(alarmed, replace(night, verdicts=[*night.verdicts, step]))
    assert (states(accepted), baseline(accepted)) == (["accepted"], 1)
    assert cases_to_pair(accepted, tonight(3), "paired") == {LINE[0]: [CASE]}


def test_a_failure_starts_from_the_last_head_that_passed(first):
    (alarm,) = next_state(next_state(first, tonight(1, 1.0)), tonight(3, status="crashed")).alarms
    assert (alarm.status, alarm.good, alarm.bad) == ("crashed", LINE[1], LINE[3])


def test_a_cell_with_no_job_forgets_nothing(alarmed):
    after = state_without_a_job(alarmed, replace(tonight(2), results=()))
    assert (states(after), baseline(after)) == (["known"], 0) and after.nights[-1].unmeasured


def test_it_changes_neither_input_and_gives_the_same_answer_again(first):
    inputs = first, tonight(1, 1.1, 1.1)
    before = deepcopy(inputs)
    assert next_state(*inputs) == next_state(*inputs) and inputs == before
