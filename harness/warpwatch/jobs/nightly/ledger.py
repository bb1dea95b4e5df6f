"""Opens and closes alarms. One that could not be checked tonight stays open."""

from dataclasses import replace

from warpwatch.analysis.history import RECOVERED_SHARE
from warpwatch.jobs.nightly.branch import Branch
from warpwatch.jobs.nightly.watch import Watch, case_name
from warpwatch.records import BUILD, FAILURES, Alarm, Comparison, bench_matches
from warpwatch.reports.alarms import (
    alarm_of_result,
    alarm_of_verdict,
    is_regression,
    loss,
    measured_fields,
    series_name,
)
from warpwatch.text import percent_change

_UNCHECKED = "It could not be checked tonight, so it stays open."
_DISPLACED = "Its baseline is lost, so it stays open until the head gets faster by as much, or it is accepted."
# Of tonight's loss, the most that last night may have had for the search to start from there.
_STEP_SHARE = 1 / 3


def judge(watch: Watch, branch: Branch, bench: str) -> None:
    inherited = {series_name(alarm): alarm for alarm in watch.open_alarms}
    failures = {series_name(row): row for row in watch.results if row.status in FAILURES}
    for name, alarm in inherited.items():
        if alarm.status == "ok":
            watch.record(_regression_tonight(watch, alarm, watch.verdicts.get(name)))
        elif name not in failures:
            watch.record(_failure_tonight(watch, alarm, bench))
    for name, row in failures.items():
        if name in inherited and inherited[name].status != "ok":
            watch.record(replace(inherited[name], status=row.status, reason=row.reason, head_value=row.value))
        else:
            passed = watch.baselines[case_name(row)].passed if case_name(row) in watch.baselines else ""
            watch.record(replace(alarm_of_result(row), good=passed and (branch.fork(passed) or passed)))
    for name, verdict in watch.verdicts.items():
        is_told = name in failures or (name in inherited and inherited[name].status == "ok")
        if is_regression(verdict) and not is_told:
            watch.record(replace(alarm_of_verdict(verdict), good=_last_good(watch, branch, verdict)))


def _regression_tonight(watch: Watch, alarm: Alarm, verdict: Comparison | None) -> Alarm:
    baseline = watch.baselines.get(case_name(alarm))
    if alarm.base == watch.head:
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
        watch.news = True
        return replace(alarm, **measured_fields(verdict), note=f"It has grown, from {percent_change(alarm.ratio)}.")
    # It keeps the size at which it was told, so that growth adds up over the nights too.
    return replace(alarm, note=f"Still {percent_change(verdict.ratio)}." if verdict.ratio else "")


def _has_grown(alarm: Alarm, verdict: Comparison) -> bool:
    if alarm.low is None or alarm.high is None or verdict.low is None or verdict.high is None:
        return loss(verdict) > loss(alarm)
    gap = alarm.low - verdict.high if alarm.higher_is_better else verdict.low - alarm.high
    return gap > (verdict.threshold or 0)


def _failure_tonight(watch: Watch, alarm: Alarm, bench: str) -> Alarm:
    if alarm.metric == BUILD:
        return replace(alarm, state="fixed") if watch.has_built else replace(alarm, note=_UNCHECKED)
    own = [row for row in watch.results if series_name(row) == series_name(alarm)]
    if own and own[-1].status != "ok":
        return replace(alarm, state="retired", note=f"Now {own[-1].status}: {own[-1].waiver or own[-1].reason}")
    if own:
        is_flaky = watch.nights[-1].head == watch.head
        return replace(alarm, state="fixed", note="It passes with no new commit, so it may come and go." * is_flaky)
    is_hidden = any(alarm.benchmark.startswith(f"{row.benchmark}.") for row in watch.results if row.status in FAILURES)
    if not watch.has_run or is_hidden or not bench_matches(alarm.benchmark, alarm.case, bench):
        return replace(alarm, note=_UNCHECKED)
    # A module that could not be imported has no row of its own once it can.
    return replace(alarm, state="retired" if alarm.case else "fixed", note="It no longer shows up in the suite.")


def _last_good(watch: Watch, branch: Branch, verdict: Comparison) -> str:
    """Last night's head for a step, which is the shorter search; the baseline for a creep."""
    baseline = watch.baselines[case_name(verdict)]
    if baseline.loss is None or baseline.passed == watch.head or not branch.holds(baseline.passed):
        return verdict.base
    return baseline.passed if baseline.loss < _STEP_SHARE * loss(verdict) else verdict.base
