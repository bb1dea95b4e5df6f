"""Opens and closes alarms. One that could not be checked tonight stays open."""

import math
from dataclasses import replace

from warpwatch.analysis.alarms import alarm_of_result, alarm_of_verdict, is_regression, loss, measured_fields
from warpwatch.analysis.night import acceptance
from warpwatch.analysis.night.blame import without_culprit
from warpwatch.analysis.night.levels import least_loss
from warpwatch.analysis.night.state import Draft, Level, has_built, has_run, last_cleared
from warpwatch.analysis.night.suite import is_in_sight
from warpwatch.metrics import is_predicted, metric_named
from warpwatch.records import Alarm, Comparison, Result, case_of, series_of
from warpwatch.text import percent_change

_UNCHECKED = "It could not be checked tonight, so it stays open."
# Of tonight's loss, the most that last night may have had for the search to start from there.
_STEP_SHARE = 1 / 3


def judge(draft: Draft) -> None:
    inherited = {series_of(alarm): alarm for alarm in draft.open_alarms}
    failures = {series_of(row): row for row in draft.results if row.has_failed or _is_lost(draft, row)}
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
            level = draft.levels[case_of(verdict)]
            good = verdict.base if level.bad else _last_good(draft, verdict)
            alarm = replace(alarm_of_verdict(verdict), good=good, bad=level.bad or draft.head)
            draft.record(replace(alarm, told_ratio=alarm.ratio, note=_accepted_part(level)))


def _is_lost(draft: Draft, row: Result) -> bool:
    return row.absent and case_of(row) in draft.lost


def take_searches(draft: Draft) -> None:
    for alarm in draft.tonight.searched:
        draft.record(alarm)
        draft.news |= bool(alarm.culprit)


def _regression_tonight(draft: Draft, alarm: Alarm, verdict: Comparison | None) -> Alarm:
    if alarm.base == draft.head and case_of(alarm) in draft.passing and not alarm.excess:
        return replace(alarm, state="fixed", note="The branch has gone back to before it.")
    if verdict is None and case_of(alarm) in draft.levels and metric_named(alarm.metric).usual is not None:
        return replace(alarm, state="fixed", note="It is back at its usual value.")
    if is_predicted(alarm) and _no_longer_gates(draft, alarm):
        return replace(
            alarm, state="retired", note="Its prediction is in doubt now, or the project no longer asks for it."
        )
    if verdict is None or verdict.base_value is None or verdict.head_value is None:
        return _unchecked(draft, alarm)
    if verdict.verdict == "same" and verdict.head_value == verdict.base_value == 0:
        return replace(alarm, state="fixed", note="The head is back at 0.")
    if verdict.verdict in ("same", "better"):
        return replace(alarm, state="fixed", note=f"The head is now {percent_change(verdict.ratio)} from the baseline.")
    if verdict.verdict == "unsure":
        return replace(alarm, note=f"The pairing was unsure ({percent_change(verdict.ratio)}), so it stays open.")
    level, told = draft.levels[case_of(alarm)], replace(alarm, ratio=alarm.told_ratio or alarm.ratio)
    if level.bad and not alarm.culprit and alarm.bad != level.bad:
        alarm = replace(without_culprit(alarm), good=alarm.base, bad=level.bad)
    alarm = replace(alarm, **measured_fields(verdict), told_ratio=told.ratio, note=_accepted_part(level))
    # It is held against the size that was last told, so that growth adds up over the nights too.
    noise = 2 * (loss(verdict) - least_loss(verdict)) if math.isfinite(loss(verdict)) else 0.0
    if abs(change := loss(verdict) - loss(told)) > (verdict.threshold or 0) + noise:
        draft.news = True
        note = f"It has {'grown' if change > 0 else 'shrunk'}, from {percent_change(told.ratio) or 'zero'}."
        return replace(alarm, told_ratio=verdict.ratio, note=alarm.note or note)
    return alarm


def _no_longer_gates(draft: Draft, alarm: Alarm) -> bool:
    rows = [row for row in draft.tonight.results if case_of(row) == case_of(alarm)]
    is_open = (
        row.has_failed or row.out_of_time or row.may_gate or (is_predicted(row) and row.status != "ok") for row in rows
    )
    return bool(rows) and not any(is_open)


def _accepted_part(level: Level) -> str:
    return f"That is without the step of {level.accepted[:10]}, which is accepted." if level.accepted else ""


def _unchecked(draft: Draft, alarm: Alarm) -> Alarm:
    case = case_of(alarm)
    is_run = any(case_of(row) == case and row.status != "skipped" for row in draft.results)
    if case.kind == "case" and not is_run and is_in_sight(draft, case) and acceptance.lets_skip(draft, case):
        return replace(alarm, state="retired", note="It no longer runs, and that is accepted.")
    return replace(alarm, note=_UNCHECKED)


def _failure_tonight(draft: Draft, alarm: Alarm) -> Alarm:
    if alarm.kind == "build":
        return replace(alarm, state="fixed") if has_built(draft.results) else replace(alarm, note=_UNCHECKED)
    own = [row for row in draft.results if series_of(row) == series_of(alarm)]
    if own and own[-1].status == "skipped":
        return _unchecked(draft, alarm)
    if own and own[-1].status != "ok":
        return replace(alarm, state="retired", note=f"Now {own[-1].status}: {own[-1].waiver or own[-1].reason}")
    if own:
        is_flaky = draft.nights[-1].head == draft.head
        return replace(alarm, state="fixed", note="It passes with no new commit, so it may come and go." * is_flaky)
    if not has_run(draft.results) or not is_in_sight(draft, case_of(alarm)):
        return _unchecked(draft, alarm)
    # A module that could not be imported has no row of its own once it can.
    return replace(alarm, state="retired" if alarm.case else "fixed", note="It no longer shows up in the suite.")


def _last_good(draft: Draft, verdict: Comparison) -> str:
    """Starts the search for a step at the last head that was no worse, and that for a creep at the baseline."""
    baseline = draft.baselines[case_of(verdict)]
    if baseline.loss is not None and draft.branch.is_before(baseline.passed, draft.head):
        is_step = baseline.loss < _STEP_SHARE * loss(verdict)
        if is_step or baseline.passed == last_cleared(baseline):
            return baseline.passed if is_step else verdict.base
    return last_cleared(baseline) if draft.branch.is_before(last_cleared(baseline), draft.head) else verdict.base
