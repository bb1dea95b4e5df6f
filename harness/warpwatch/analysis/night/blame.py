"""Which open alarms can be bisected, and when one alarm's culprit is another's too."""

from dataclasses import replace

from warpwatch.analysis.alarms import is_regression, loss, with_bisection
from warpwatch.analysis.bisection.observations import EXPLAINED
from warpwatch.analysis.bisection.search import ONLY_COMMIT
from warpwatch.analysis.night.state import Tonight, has_built, has_run
from warpwatch.records import Alarm, Bisection, Comparison, series_of


def without_culprit(alarm: Alarm) -> Alarm:
    """The alarm as it was before any search."""
    alarm = replace(alarm, binary_changes=(), traced=False)
    return replace(alarm, searched=False, culprit="", probability=None, candidates=(), finding="")


def without_a_search(alarm: Alarm, tonight: Tonight, *, out_of_time: bool) -> Alarm | None:
    """The alarm with the reason why it is not bisected tonight; None if it is to be."""
    if not alarm.good:
        return replace(alarm, searched=True, finding="No night has seen it pass, so there is nothing to bisect.")
    if alarm.good == alarm.bad:
        return replace(alarm, searched=True, finding="The same commit passed before, so no commit is to blame.")
    if not tonight.branch.holds(alarm.good) or not tonight.branch.holds(alarm.bad):
        return replace(alarm, finding="not bisected, as this clone lacks the commits between.")
    if alarm.status == "ok" and list(tonight.branch.parents[alarm.bad]) == [alarm.good]:
        ends = (series_of(alarm), alarm.good, alarm.bad)
        is_paired = any(is_regression(row) and (series_of(row), row.base, row.head) == ends for row in tonight.verdicts)
        if is_paired or out_of_time:
            finding = ONLY_COMMIT if is_paired else "the only commit since a night found it no worse"
            return replace(alarm, searched=is_paired, culprit=alarm.bad, candidates=(alarm.bad,), finding=finding)
    if not can_measure(alarm, tonight):
        return replace(alarm, finding=alarm.finding or "not bisected, as the cell did not run.")
    if out_of_time:
        return replace(alarm, finding=alarm.finding or "not bisected within the budget. The next night goes on.")
    return None


def after_a_search(alarm: Alarm, search: Bisection, *, out_of_time: bool) -> Alarm:
    found = with_bisection(alarm, search)
    if search.outcome == "no-change":
        return replace(found, finding=f"No commit is to blame: measured tonight, {search.reason}.")
    return replace(found, searched=search.outcome == "found" or not out_of_time)


def may_be_due_to(culprit: str, alarm: Alarm, tonight: Tonight) -> bool:
    """Whether the alarm still wants a culprit, and this commit lies in its range and can be tried."""
    branch = tonight.branch
    if alarm.searched or not branch.holds(alarm.good) or not branch.holds(alarm.bad):
        return False
    is_within = culprit in branch.ancestors(alarm.bad) and culprit not in branch.ancestors(alarm.good)
    return is_within and can_measure(alarm, tonight)


def explains(verdict: Comparison, alarm: Alarm) -> bool:
    """Whether a commit's verdict against its parent accounts for the alarm."""
    if verdict.verdict != "worse":
        return False
    if alarm.status != "ok":
        return (verdict.not_compared, verdict.status) == ("head", alarm.status)
    return loss(verdict) >= EXPLAINED * loss(alarm)


def can_measure(alarm: Alarm, tonight: Tonight) -> bool:
    if alarm.kind == "build":
        return any(row.status == "build-failed" for row in tonight.results)
    return has_built(tonight.results) if alarm.kind == "binary" else has_run(tonight.results)
