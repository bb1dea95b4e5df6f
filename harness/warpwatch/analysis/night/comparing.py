"""Holds each case against its accepted level. Where that cannot be done, it is unchecked and keeps its baseline."""

import math
from collections.abc import Sequence

from warpwatch.analysis.alarms import is_regression, loss
from warpwatch.analysis.night import acceptance
from warpwatch.analysis.night.levels import against_level
from warpwatch.analysis.night.state import Draft, Level, Pair, has_run, listed
from warpwatch.analysis.night.suite import is_in_sight
from warpwatch.records import CaseKey, Comparison, Result, case_of, series_of


def compare_all(draft: Draft) -> None:
    for case in sorted(draft.passing):
        _compare(draft, case)
    rows = {case_of(row): row for row in draft.results if not row.rival}
    has_failed = any(row.has_failed and row.kind != "case" for row in draft.results)
    ran = has_run(draft.results)
    for case, baseline in list(draft.baselines.items()):
        if case.kind != "case" or case in draft.passing or baseline.gone or acceptance.lets_skip(draft, case):
            continue
        if case in rows and rows[case].status == "skipped":
            _skipped(draft, case, rows[case])
        elif case not in rows and not has_failed and not ran and is_in_sight(draft, case):
            why = next((row.reason for row in draft.results if row.kind in ("build", "device")), "the cell did not run")
            draft.update(case, unchecked=why)
    _excuse_predictions(draft)
    if draft.unconfirmed:
        draft.say(f"Looked worse, but a second pairing did not confirm it: {listed(draft.unconfirmed)}.")


def _excuse_predictions(draft: Draft) -> None:
    """A case that no night has checked loses nothing when it has no prediction."""
    for case, baseline in list(draft.baselines.items()):
        if baseline.only_predicted and case in draft.passing - draft.only_predicted:
            draft.update(case, only_predicted=False)
        elif baseline.only_predicted:
            draft.update(case, unchecked="")


def _compare(draft: Draft, case: CaseKey) -> None:
    acceptance.close_beyond_reach(draft, case)
    level = _starting_level(draft, case)
    first = verdicts = _verdicts(draft, case, level)
    if verdicts is not None and not _is_compared(verdicts) and acceptance.move_past_unchecked(draft, case):
        level = _starting_level(draft, case)
        first = verdicts = _verdicts(draft, case, level)
    for step in acceptance.steps(draft, case, level) if verdicts else ():
        if not verdicts or not any(map(is_regression, verdicts)):
            break
        if (raised := acceptance.across(draft, case, level, step, verdicts)) is None:
            verdicts = None
        elif raised != level:
            level, verdicts = raised, _verdicts(draft, case, raised, first or ())
    if verdicts is not None and (_is_compared(verdicts) or level.commit == draft.head):
        draft.levels[case] = level
        draft.verdicts |= {series_of(row): row for row in verdicts}
    elif verdicts is not None and _is_new(draft, case, verdicts):
        draft.move(case, draft.head)
    else:
        draft.update(case, unchecked=_why_not(draft, level, verdicts or ()))


def _starting_level(draft: Draft, case: CaseKey) -> Level:
    """The baseline, or if that no longer builds a later commit that has been compared with it."""
    row = draft.baselines[case]
    if row.commit not in draft.tonight.unbuildable:
        return Level(row.commit, {alarm.metric: alarm.excess for alarm in draft.regressions_of(case) if alarm.excess})
    if row.cleared and draft.can_build(later := row.cleared[-1]):
        draft.say(f"The baseline {row.commit[:10]} no longer builds. {later[:10]} was no worse, and takes its place.")
        draft.move(case, later)
        return Level(later)
    excess = {alarm.metric: loss(alarm) for alarm in draft.regressions_of(case)}
    if excess and row.loss is not None and draft.can_build(row.passed) and all(map(math.isfinite, excess.values())):
        draft.say(f"The baseline {row.commit[:10]} no longer builds, so the last head that was compared stands in.")
        return Level(row.passed, excess)
    return Level(row.commit)


def _verdicts(draft: Draft, case: CaseKey, level: Level, first: Sequence[Comparison] = ()) -> list[Comparison] | None:
    """The verdicts against the level. What looks newly worse is paired again, and then the second verdict counts."""

    def measured(pair: Pair) -> list[Comparison] | None:
        rows = [] if level.commit == draft.head else draft.verdicts_of(pair, case)
        return None if rows is None else against_level(draft, case, level, rows, first)

    pair = Pair("paired", level.commit, draft.head)
    if not (rows := measured(pair)) or level.commit == draft.head:
        return rows
    known = {alarm.metric for alarm in draft.regressions_of(case)}
    doubted = {row.metric: row for row in rows if row.metric not in known and _needs_confirming(row)}
    if not doubted:
        return rows
    if (again := measured(pair._replace(purpose="confirmed"))) is None or not _is_compared(again):
        return again
    if any(row.metric in doubted and doubted[row.metric].verdict == "worse" != row.verdict for row in again):
        draft.unconfirmed.add(case)
    return again


def _needs_confirming(row: Comparison) -> bool:
    looks_worse = is_regression(row) or (row.verdict == "unsure" and loss(row) > (row.threshold or 0))
    return bool(row.gates and row.pairs and looks_worse)


def _is_compared(verdicts: Sequence[Comparison]) -> bool:
    return bool(verdicts) and not any(row.not_compared in ("base", "head") for row in verdicts)


def _is_new(draft: Draft, case: CaseKey, verdicts: Sequence[Comparison]) -> bool:
    """Whether the baseline was a guess, made tonight, at a commit that never had the case."""
    if case.kind == "binary":
        return draft.can_build(draft.baselines[case].commit) and not draft.unmeasured and not draft.regressions_of(case)
    if any(row.lost for row in verdicts) or case not in draft.guessed:
        return False
    lacks_it = any((row.not_compared, row.verdict) == ("base", "unsure") for row in verdicts)
    return lacks_it or draft.guessed[case] == "nominated"


def _why_not(draft: Draft, level: Level, verdicts: Sequence[Comparison]) -> str:
    if level.commit in draft.tonight.unbuildable:
        return f"its baseline {level.commit[:10]} no longer builds"
    if not draft.branch.can_build(level.commit):
        return f"its baseline {level.commit[:10]} is not in this clone"
    reason = next((row.reason for row in verdicts if row.not_compared), "the pairing gave no verdict")
    return f"against {level.commit[:10]}, {reason}"


def _skipped(draft: Draft, case: CaseKey, row: Result) -> None:
    """The head is at fault if its build lacks what the case launches, and the baseline's has it."""
    baseline = draft.baselines[case].commit
    is_paired = row.absent and baseline != draft.head
    verdicts = (draft.verdicts_of(Pair("paired", baseline, draft.head), case) if is_paired else None) or []
    if any(verdict.verdict == "worse" for verdict in verdicts):
        draft.lost.add(case)
    else:
        draft.update(case, unchecked=f"it is skipped now: {row.reason}")
