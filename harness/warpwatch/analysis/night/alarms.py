"""Opens and closes alarms. One that could not be checked tonight stays open."""

from dataclasses import replace

from warpwatch.analysis.alarms import alarm_of_result, alarm_of_verdict, is_regression, loss, measured_fields
from warpwatch.analysis.history import RECOVERED_SHARE
from warpwatch.analysis.night.state import Draft, has_built, has_run
from warpwatch.records import Alarm, Comparison, case_of, series_of
from warpwatch.selection import case_matches, is_inside
from warpwatch.text import percent_change

_UNCHECKED = "It could not be checked tonight, so it stays open."
_DISPLACED = "Its baseline is lost, so it stays open until the head gets faster by as much, or it is accepted."
# Of tonight's loss, the most that last night may have had for the search to start from there.
_STEP_SHARE = 1 / 3


def judge(draft: Draft) -> None:
    inherited = {series_of(alarm): alarm for alarm in draft.open_alarms}
    failures = {series_of(row): row for row in draft.results if row.has_failed}
    for name, alarm in inherited.items():
        if alarm.status == "ok":
            draft.record(_regression_tonight(draft, alarm, draft.verdicts.get(name)))
        elif name not in failures:
            draft.record(_failure_tonight(draft, alarm))
    for name, row in failures.items():
        if name in inherited and inherited[name].status != "ok":
            draft.record(replace(inherited[name], status=row.status, reason=row.reason, head_value=row.value))
        else:
            passed = draft.baselines[case_of(row)].passed if case_of(row) in draft.baselines else ""
            draft.record(replace(alarm_of_result(row), good=passed and (draft.branch.fork(passed) or passed)))
    for name, verdict in draft.verdicts.items():
        is_told = name in failures or (name in inherited and inherited[name].status == "ok")
        if is_regression(verdict) and not is_told:
            draft.record(replace(alarm_of_verdict(verdict), good=_last_good(draft, verdict)))


def take_searches(draft: Draft) -> None:
    for alarm in draft.tonight.searched:
        draft.record(alarm)
        draft.news |= bool(alarm.culprit)


def _regression_tonight(draft: Draft, alarm: Alarm, verdict: Comparison | None) -> Alarm:
    baseline = draft.baselines.get(case_of(alarm))
    if alarm.base == draft.head:
        return replace(alarm, state="fixed", note="The branch has gone back to before it.")
    if baseline and baseline.commit != alarm.base:
        if verdict and verdict.verdict == "better" and -loss(verdict) >= (1 - RECOVERED_SHARE) * loss(alarm):
            return replace(alarm, state="fixed", note=f"The head has gained {percent_change(verdict.ratio)}.")
        return replace(alarm, note=_DISPLACED)
    if verdict is None or verdict.base_value is None or verdict.head_value is None:
        return replace(alarm, note=_UNCHECKED)
    if verdict.verdict in ("same", "better"):
        return replace(alarm, state="fixed", note=f"The head is now {percent_change(verdict.ratio)} from the baseline.")
    if verdict.verdict == "unsure":
        return replace(alarm, note=f"The pairing was unsure ({percent_change(verdict.ratio)}), so it stays open.")
    if _has_grown(alarm, verdict):
        draft.news = True
        return replace(alarm, **measured_fields(verdict), note=f"It has grown, from {percent_change(alarm.ratio)}.")
    # It keeps the size at which it was told, so that growth adds up over the nights too.
    return replace(alarm, note=f"Still {percent_change(verdict.ratio)}." if verdict.ratio else "")


def _has_grown(alarm: Alarm, verdict: Comparison) -> bool:
    if alarm.low is None or alarm.high is None or verdict.low is None or verdict.high is None:
        return loss(verdict) > loss(alarm)
    gap = alarm.low - verdict.high if alarm.higher_is_better else verdict.low - alarm.high
    return gap > (verdict.threshold or 0)


def _failure_tonight(draft: Draft, alarm: Alarm) -> Alarm:
    if alarm.kind == "build":
        return replace(alarm, state="fixed") if has_built(draft.results) else replace(alarm, note=_UNCHECKED)
    own = [row for row in draft.results if series_of(row) == series_of(alarm)]
    if own and own[-1].status != "ok":
        return replace(alarm, state="retired", note=f"Now {own[-1].status}: {own[-1].waiver or own[-1].reason}")
    if own:
        is_flaky = draft.nights[-1].head == draft.head
        return replace(alarm, state="fixed", note="It passes with no new commit, so it may come and go." * is_flaky)
    is_hidden = any(is_inside(alarm.benchmark, row.benchmark) for row in draft.results if row.has_failed)
    if not has_run(draft.results) or is_hidden or not case_matches(case_of(alarm), draft.tonight.bench):
        return replace(alarm, note=_UNCHECKED)
    # A module that could not be imported has no row of its own once it can.
    return replace(alarm, state="retired" if alarm.case else "fixed", note="It no longer shows up in the suite.")


def _last_good(draft: Draft, verdict: Comparison) -> str:
    """Starts the search for a step at last night's head, which is nearer, and that for a creep at the baseline."""
    baseline = draft.baselines[case_of(verdict)]
    if baseline.loss is None or baseline.passed == draft.head or not draft.branch.holds(baseline.passed):
        return verdict.base
    return baseline.passed if baseline.loss < _STEP_SHARE * loss(verdict) else verdict.base
