"""Where a case's baseline starts, and when it moves. It never moves to something worse, so a creep adds up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from warpwatch.analysis.alarms import loss
from warpwatch.analysis.night.state import WHOLE_BUILD, Draft, has_built, has_run, listed
from warpwatch.metrics import is_own_result
from warpwatch.records import CaseKey, case_of
from warpwatch.selection import case_matches, is_inside


def follow_branch(draft: Draft) -> None:
    """Brings last night's baselines and alarms into line with the branch as it is tonight."""
    branch = draft.branch
    if not draft.nights:
        draft.say("This is the first night here, so there is no baseline yet. Tonight's head becomes it.")
    elif (last_head := draft.nights[-1].head) == draft.head:
        draft.say("There is no new commit since the last night. It was measured again, to watch the machine.")
    elif not branch.holds(last_head) and not branch.is_shallow:
        draft.say(f"The branch was rewritten: the last night's head, {last_head[:10]}, is not on it.", news=True)
    lost = dict.fromkeys(row.commit for row in draft.baselines.values() if not branch.can_build(row.commit))
    if branch.is_shallow:
        if lost and not draft.unmeasured:
            draft.unmeasured = (
                f"this clone is shallow and lacks the baseline {next(iter(lost))[:10]}, so the head was checked but "
                "not compared. Run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
            )
        return
    for commit in lost:
        _rewind(draft, commit)
    for alarm in draft.open_alarms:
        if not branch.holds(alarm.bad) and not branch.holds(alarm.culprit):
            blameless = replace(alarm, culprit="", probability=None, candidates=(), finding="", binary_changes=())
            draft.record(replace(blameless, searched=False, good=branch.fork(alarm.good), bad=draft.head))


def _rewind(draft: Draft, commit: str) -> None:
    """Moves a baseline to before the rewrite of the branch, so that a rebase hides no regression."""
    fork = draft.branch.fork(commit)
    where = f"{fork[:10]}, where the two histories part" if fork else "tonight's head: the histories share nothing"
    draft.say(f"The baseline {commit[:10]} is not on the branch any more. It moves to {where}.", news=True)
    for case in [case for case, row in draft.baselines.items() if row.commit == commit]:
        draft.move(case, fork or draft.head)
        for alarm in draft.regressions_of(case):
            if fork and alarm.base == commit:
                draft.record(replace(alarm, base=fork))


def follow_suite(draft: Draft) -> None:
    """Forgets the cases that are gone, and gives each new one a baseline."""
    kernels = Counter(row.commit for case, row in draft.baselines.items() if case.kind == "binary")
    gone = {case: draft.baselines.pop(case) for case in _gone(draft)}
    removed = [case for case in gone if case.kind != "binary"]
    fresh = sorted(draft.passing - draft.baselines.keys())
    added = [case for case in fresh if case.kind != "binary"]
    for alarm in draft.open_alarms:
        if case_of(alarm) in gone:
            draft.record(replace(alarm, state="retired", note="It is no longer in the suite or the build."))
    # A case that was renamed keeps its baseline, so that a new name hides no regression.
    inherited = {case: gone[old].commit for case in added if (old := _old_name(case, removed, added))}
    nominated = _nominated(draft) if len(added) > len(inherited) else {}
    for case in fresh:
        usual = kernels.most_common(1)[0][0] if case.kind == "binary" and kernels else draft.head
        draft.move(case, inherited.get(case) or nominated.get(case) or usual)
    if removed:
        draft.say(f"No longer in the suite: {listed(removed)}.", news=True)
    if inherited:
        draft.say(f"Taken to be renamed, and paired with the old name's baseline: {listed(inherited)}.")
    if suspects := nominated.keys() & set(added) - inherited.keys():
        draft.say(f"Paired with the commit before a step in the stored history: {listed(suspects)}.")
    if draft.nights and (new := set(added) - inherited.keys() - suspects):
        draft.say(f"No baseline yet, so tonight's head becomes it: {listed(new)}.")


def _gone(draft: Draft) -> list[CaseKey]:
    present = {case_of(row) for row in draft.results} | {WHOLE_BUILD}
    # A module that cannot be imported fails under its own name, and its benchmarks are only out of sight.
    broken = [row.benchmark for row in draft.results if row.has_failed and not row.case]
    built, ran = has_built(draft.results), has_run(draft.results)

    def is_gone(case: CaseKey) -> bool:
        if case.kind == "binary":
            return built
        hidden = any(is_inside(case.benchmark, module) for module in broken)
        return ran and not hidden and case_matches(case, draft.tonight.bench)

    return [case for case in draft.baselines if case not in present and is_gone(case)]


def _old_name(case: CaseKey, removed: Sequence[CaseKey], added: Sequence[CaseKey]) -> CaseKey | None:
    """The case that this one was renamed from: one that went with the same parameters, or the only one that went."""
    alike = [old for old in removed if old.case == case.case or len(removed) == len(added) == 1]
    return max(alike, key=lambda old: len(set(old.benchmark.split(".")) & set(case.benchmark.split("."))), default=None)


def _nominated(draft: Draft) -> dict[CaseKey, str]:
    """The commit before each open step in the history. That only chooses a baseline, and the pairing decides."""
    return {
        case_of(change): change.good
        for change in reversed(draft.tonight.changes)
        if change.cell == draft.cell and change.gates and change.kind != "binary" and draft.branch.holds(change.good)
    }


def replace_unbuildable(draft: Draft) -> None:
    in_use = {draft.baselines[case].commit for case in draft.passing}
    for commit in sorted(in_use.intersection(draft.tonight.unbuildable)):
        _replace(draft, commit)


def _replace(draft: Draft, commit: str) -> None:
    """Replaces a baseline by the oldest later night's head that builds, of the few that are worth a try."""
    later = [night.head for night in draft.nights if draft.branch.holds(night.head) and night.head != commit]
    after = set(draft.branch.first_parents(commit, draft.head))
    heads = [head for head in dict.fromkeys(later) if head in after]
    tries = dict.fromkeys(heads[place] for place in (0, len(heads) // 2, -1)) if heads else {}
    successor = next((head for head in tries if head not in draft.tonight.unbuildable), draft.head)
    where = "tonight's head" if successor == draft.head else successor[:10]
    draft.say(f"The baseline {commit[:10]} no longer builds, so {where} takes its place.", news=True)
    for case in [case for case, row in draft.baselines.items() if row.commit == commit]:
        draft.move(case, successor)
        for alarm in draft.regressions_of(case):
            last_good = draft.branch.first_parent(alarm.culprit) or alarm.good
            is_before = draft.branch.can_build(alarm.good) and successor in draft.branch.ancestors(last_good)
            if alarm.base == commit and is_before:
                draft.record(replace(alarm, base=successor))


def advance(draft: Draft) -> None:
    """Moves a baseline to the head where the verdict is `better`, or where the baseline cannot run the case."""
    verdicts = defaultdict(list)
    for row in draft.verdicts.values():
        verdicts[case_of(row)].append(row)
    passing, alarmed = draft.passing, {case_of(alarm) for alarm in draft.open_alarms}
    no_worse, unpaired = [], []
    for case in sorted(passing):
        own = verdicts[case]
        main = max(own, key=lambda row: row.pairs, default=None)
        value = main.base_value if main and main.base == draft.baselines[case].commit else draft.baselines[case].value
        lost = loss(main) if main and main.base == draft.baselines[case].commit else None
        draft.baselines[case] = replace(draft.baselines[case], passed=draft.head, loss=lost, value=value)
        if main is None or case in alarmed:
            continue
        if main.base_value is None or main.not_compared == "base":
            unpaired.append(case)
        if case.kind == "binary" or main.verdict == "better" or case in unpaired[-1:]:
            draft.move(case, draft.head)
        elif all(row.verdict in ("same", "better") for row in own) and loss(main) <= 0:
            no_worse.append(case)
    if unpaired:
        draft.say(f"Their baseline cannot run these, so tonight's head takes its place: {listed(unpaired)}.")
    # Each baseline costs a build. Where one more is due anyway, the cases that lose nothing by it join.
    if any(draft.baselines[case].commit == draft.head and case.kind != "binary" for case in passing):
        for case in no_worse:
            draft.move(case, draft.head)
    for case, value in head_values(draft).items():
        if case in passing and draft.baselines[case].commit == draft.head:
            draft.baselines[case] = replace(draft.baselines[case], value=value, loss=0.0)
    if has_built(draft.results):
        draft.move(WHOLE_BUILD, draft.head)
        draft.baselines[WHOLE_BUILD] = replace(draft.baselines[WHOLE_BUILD], passed=draft.head)


def head_values(draft: Draft) -> dict[CaseKey, float]:
    """Returns the time or value that each case measured at tonight's head."""
    return {case_of(row): row.value for row in draft.results if row.value is not None and is_own_result(row)}
