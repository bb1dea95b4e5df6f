"""When a case's baseline moves: on a comparison that finds the head no worse, or back, when its commit is dropped."""

from collections import defaultdict
from dataclasses import replace

from warpwatch.analysis.alarms import loss
from warpwatch.analysis.night.blame import without_culprit
from warpwatch.analysis.night.state import WHOLE_BUILD, Draft, has_built
from warpwatch.metrics import is_launch_cost, is_own_result, is_predicted
from warpwatch.records import CaseKey, case_of


def follow_alarms(draft: Draft) -> None:
    """An open regression is held against its own base, even if the table of baselines has lost that or moved on."""
    for alarm in draft.open_alarms:
        old = draft.baselines.get(case := case_of(alarm))
        if alarm.status == "ok" and alarm.base and (old is None or old.commit != alarm.base):
            draft.move(case, alarm.base)
            if draft.branch.is_before(alarm.base, alarm.good):
                draft.clear(case, alarm.good)
            if old and draft.branch.is_before(alarm.base, old.commit):
                draft.update(case, passed=old.commit, loss=loss(alarm))


def follow_branch(draft: Draft) -> None:
    """Brings last night's baselines and alarms into line with the branch as it is tonight."""
    _say_where(draft)
    branch = draft.branch
    if branch.is_shallow:
        lacking = (row.commit for row in draft.baselines.values() if not row.gone and not branch.can_build(row.commit))
        if (commit := next(lacking, "")) and not draft.unmeasured:
            draft.unmeasured = (
                f"this clone is shallow and lacks the baseline {commit[:10]}, so the head was checked but "
                "not compared. Run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
            )
        return
    for case in list(draft.baselines):
        _rewind(draft, case)
    for alarm in draft.open_alarms:
        if not branch.holds(alarm.bad) and not branch.holds(alarm.culprit):
            good = alarm.good if branch.holds(alarm.good) else alarm.base or branch.fork(alarm.good)
            draft.record(replace(without_culprit(alarm), good=good, bad=draft.head))


def _say_where(draft: Draft) -> None:
    name, last = draft.tonight.night.branch, draft.nights[-1] if draft.nights else None
    if name:
        draft.say(f"This night is of {name}, which has baselines and alarms of its own.")
    if last is None:
        draft.say("This is the first night here, so there is no baseline yet. Tonight's head becomes it.")
    elif last.branch != name:
        draft.say("This branch has had no night before, so it starts from the baselines of the nearest that has.")
    elif last.head == draft.head:
        draft.say("There is no new commit since the last night. It was measured again, to watch the machine.")
    elif not draft.branch.holds(last.head) and not draft.branch.is_shallow:
        draft.say(f"The branch was rewritten: the last night's head, {last.head[:10]}, is not on it.", news=True)


def _rewind(draft: Draft, case: CaseKey) -> None:
    """Goes back to the last commit that was at the accepted level, so that dropping a fix brings its alarm back."""
    branch, row = draft.branch, draft.baselines[case]
    cleared = tuple(filter(branch.holds, row.cleared))
    if branch.holds(row.commit):
        if cleared != row.cleared:
            draft.update(case, cleared=cleared)
    elif earlier := (cleared[-1] if cleared else branch.fork(row.commit)):
        draft.update(case, cleared=cleared, accepted="", before="")
        draft.move(case, earlier)
        if case.kind == "case" and not row.gone:
            draft.say(f"The baseline {row.commit[:10]} is not on the branch, so it goes back to {earlier[:10]}.")


def advance(draft: Draft) -> None:
    """Moves a baseline to the head where that is better. It never moves to something worse, so a creep adds up."""
    verdicts = defaultdict(list)
    for row in draft.verdicts.values():
        verdicts[case_of(row)].append(row)
    no_worse = []
    for case in sorted(draft.passing):
        own, level = verdicts[case], draft.levels.get(case)
        main = max(own, key=lambda row: (not is_launch_cost(row), row.pairs, is_predicted(row)), default=None)
        draft.update(case, passed=draft.head, loss=main and loss(main), **({"value": main.base_value} if main else {}))
        if not main or not level or any(row.gates and row.verdict in ("worse", "unsure") for row in own):
            continue
        draft.clear(case, draft.head)
        baseline = draft.baselines[case].commit
        if level.commit != baseline and level.accepted:
            draft.update(case, accepted=level.accepted, before=baseline)
        is_out_of_reach = level.commit != baseline or level.excess or not draft.branch.holds(baseline)
        if case.kind == "binary" or main.verdict == "better" or is_out_of_reach:
            draft.move(case, draft.head)
        elif all(row.verdict in ("same", "better") for row in own) and loss(main) <= 0:
            no_worse.append(case)
    # Each baseline costs a build. Where one more is due anyway, the cases that lose nothing by it join.
    if any(draft.baselines[case].commit == draft.head and case.kind != "binary" for case in draft.passing):
        for case in no_worse:
            draft.move(case, draft.head)
    for case, value in head_values(draft).items():
        if case in draft.passing and draft.baselines[case].commit == draft.head:
            draft.update(case, value=value, loss=0.0)
    if has_built(draft.results):
        draft.move(WHOLE_BUILD, draft.head)
        draft.update(WHOLE_BUILD, passed=draft.head, cleared=())


def head_values(draft: Draft) -> dict[CaseKey, float]:
    """Returns the time or value that each case measured at tonight's head."""
    return {case_of(row): row.value for row in draft.results if row.value is not None and is_own_result(row)}
