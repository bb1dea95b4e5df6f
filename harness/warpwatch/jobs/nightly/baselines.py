"""Where a case's baseline starts, and when it moves. It never moves to something worse, so a creep adds up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from warpwatch.analysis.history import Change
from warpwatch.jobs.nightly.branch import Branch
from warpwatch.jobs.nightly.watch import WHOLE_BUILD, CaseName, Watch, case_name, listed
from warpwatch.records import BINARY, DERIVED_METRICS, FAILURES, SPEEDUP_PREFIX, bench_matches
from warpwatch.reports.alarms import loss
from warpwatch.reports.grid import is_case


def follow_suite(watch: Watch, branch: Branch, bench: str, history: Callable[[], Sequence[Change]]) -> None:
    """Forgets the cases that are gone, and gives each new one a baseline."""
    kernels = Counter(row.commit for case, row in watch.baselines.items() if case[0] == BINARY)
    gone = {case: watch.baselines.pop(case) for case in _gone(watch, bench)}
    removed = [case for case in gone if case[0] != BINARY]
    fresh = sorted(watch.passing - watch.baselines.keys())
    added = [case for case in fresh if case[0] != BINARY]
    for alarm in watch.open_alarms:
        if case_name(alarm) in gone:
            watch.record(replace(alarm, state="retired", note="It is no longer in the suite or the build."))
    # A case that was renamed keeps its baseline, so that a new name hides no regression.
    inherited = {case: gone[old].commit for case in added if (old := _old_name(case, removed, added))}
    nominated = _nominated(watch, branch, history()) if len(added) > len(inherited) else {}
    for case in fresh:
        usual = kernels.most_common(1)[0][0] if case[0] == BINARY and kernels else watch.head
        watch.move(case, inherited.get(case) or nominated.get(case) or usual)
    if removed:
        watch.say(f"No longer in the suite: {listed(removed)}.", news=True)
    if inherited:
        watch.say(f"Taken to be renamed, and paired with the old name's baseline: {listed(inherited)}.")
    if suspects := nominated.keys() & set(added) - inherited.keys():
        watch.say(f"Paired with the commit before a step in the stored history: {listed(suspects)}.")
    if watch.nights and (new := set(added) - inherited.keys() - suspects):
        watch.say(f"No baseline yet, so tonight's head becomes it: {listed(new)}.")


def _gone(watch: Watch, bench: str) -> list[CaseName]:
    present = {case_name(row) for row in watch.results} | {WHOLE_BUILD}
    # A module that cannot be imported fails under its own name, and its benchmarks are only out of sight.
    broken = [row.benchmark for row in watch.results if row.status in FAILURES and not row.case]

    def is_gone(benchmark: str, case: str) -> bool:
        if benchmark == BINARY:
            return watch.has_built
        hidden = any(benchmark.startswith(f"{module}.") for module in broken)
        return watch.has_run and not hidden and bench_matches(benchmark, case, bench)

    return [case for case in watch.baselines if case not in present and is_gone(*case)]


def _old_name(case: CaseName, removed: Sequence[CaseName], added: Sequence[CaseName]) -> CaseName | None:
    """One that went tonight with the same parameters; or the only one that went, if only one came."""
    alike = [old for old in removed if old[1] == case[1] or len(removed) == len(added) == 1]
    return max(alike, key=lambda old: len(set(old[0].split(".")) & set(case[0].split("."))), default=None)


def _nominated(watch: Watch, branch: Branch, changes: Sequence[Change]) -> dict[CaseName, str]:
    """History only nominates: it chooses the baseline, and the pairing decides."""
    return {
        (change.benchmark, change.case): change.good
        for change in reversed(changes)
        if change.cell == watch.cell.name and change.gates and change.benchmark != BINARY and branch.holds(change.good)
    }


def replace_unbuildable(watch: Watch, branch: Branch, commit: str, builds: Callable[[str], bool]) -> None:
    """With the oldest later night's head that builds, of the few that are worth a try."""
    later = [night.head for night in watch.nights if branch.holds(night.head) and night.head != commit]
    after = set(branch.repository.first_parents(commit, watch.head))
    heads = [head for head in dict.fromkeys(later) if head in after]
    tries = dict.fromkeys(heads[place] for place in (0, len(heads) // 2, -1)) if heads else {}
    successor = next(filter(builds, tries), watch.head)
    where = "tonight's head" if successor == watch.head else successor[:10]
    watch.say(f"The baseline {commit[:10]} no longer builds, so {where} takes its place.", news=True)
    for case in [case for case, row in watch.baselines.items() if row.commit == commit]:
        watch.move(case, successor)
        for alarm in watch.regressions_of(case):
            last_good = f"{alarm.culprit}^" if branch.holds(alarm.culprit) else alarm.good
            if (
                alarm.base == commit
                and branch.can_build(alarm.good)
                and branch.repository.is_ancestor(successor, last_good)
            ):
                watch.record(replace(alarm, base=successor))


def advance(watch: Watch) -> None:
    """After the verdicts: to the head where that is better, or where the baseline cannot run the case."""
    verdicts = defaultdict(list)
    for row in watch.verdicts.values():
        verdicts[case_name(row)].append(row)
    passing, alarmed = watch.passing, {case_name(alarm) for alarm in watch.open_alarms}
    no_worse, unpaired = [], []
    for case in passing:
        own = verdicts[case]
        main = max(own, key=lambda row: row.pairs, default=None)
        value = main.base_value if main and main.base == watch.baselines[case].commit else watch.baselines[case].value
        lost = loss(main) if main and main.base == watch.baselines[case].commit else None
        watch.baselines[case] = replace(watch.baselines[case], passed=watch.head, loss=lost, value=value)
        if main is None or case in alarmed:
            continue
        if main.base_value is None or main.reason.startswith("base "):
            unpaired.append(case)
        if case[0] == BINARY or main.verdict == "better" or case in unpaired[-1:]:
            watch.move(case, watch.head)
        elif all(row.verdict in ("same", "better") for row in own) and loss(main) <= 0:
            no_worse.append(case)
    if unpaired:
        watch.say(f"Their baseline cannot run these, so tonight's head takes its place: {listed(unpaired)}.")
    # Each baseline costs a build. Where one more is due anyway, the cases that lose nothing by it join.
    if any(row.commit == watch.head and case[0] != BINARY for case, row in watch.baselines.items() if case in passing):
        for case in no_worse:
            watch.move(case, watch.head)
    for case, value in head_values(watch).items():
        if case in passing and watch.baselines[case].commit == watch.head:
            watch.baselines[case] = replace(watch.baselines[case], value=value, loss=0.0)
    if watch.has_built:
        watch.move(WHOLE_BUILD, watch.head)
        watch.baselines[WHOLE_BUILD] = replace(watch.baselines[WHOLE_BUILD], passed=watch.head)


def head_values(watch: Watch) -> dict[CaseName, float]:
    """Each case's own time or value."""
    aside = ("error", *DERIVED_METRICS)
    return {
        case_name(row): row.value
        for row in watch.results
        if is_case(row) and row.value is not None and row.metric not in aside and SPEEDUP_PREFIX not in row.metric
    }
