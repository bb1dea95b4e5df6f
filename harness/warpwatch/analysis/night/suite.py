"""Follows the cases that come, go and change their names, so that none of that hides a regression."""

from collections import Counter
from dataclasses import replace

from warpwatch.analysis.history import wants_pairing
from warpwatch.analysis.night.state import Draft, has_built, has_run, listed
from warpwatch.analysis.renames import are_alike, old_names
from warpwatch.records import CaseKey, case_of
from warpwatch.selection import case_matches, is_inside
from warpwatch.text import counted


def follow_suite(draft: Draft) -> None:
    present = {case_of(row) for row in draft.results}
    _follow_kernels(draft, present)
    known = {case for case in draft.baselines if case.kind == "case"}
    unseen = [case for case in known - present if not draft.baselines[case].gone]
    ran = has_run(draft.results)
    removed = [case for case in unseen if ran and is_in_sight(draft, case)]
    added = sorted(case for case in draft.passing - known if case.kind == "case")
    for case in known & present:
        draft.update(case, gone=False, unmatched=draft.baselines[case].unmatched and not draft.baselines[case].gone)
    for case in removed:
        draft.update(case, gone=True, unmatched=True)
    renamed = _follow_renames(draft, added)
    _start(draft, [case for case in added if case not in renamed], may_be_renamed=len(unseen) > len(removed))
    _retire(draft, set(removed))
    if removed:
        draft.say(f"No longer in the suite: {listed(removed)}.", news=True)
    if left_out := [case for case in unseen if not case_matches(case, draft.bench)]:
        draft.say(f"--bench left out {counted(len(left_out), 'case')} that earlier nights compared.")
    # A new case that fails may yet turn out to be an old one.
    has_unknown = any(row.has_failed and case_of(row) not in draft.baselines for row in draft.results)
    if ran and not draft.bench and not has_unknown:
        for case in [case for case, row in draft.baselines.items() if row.unmatched]:
            draft.update(case, unmatched=False)


def is_in_sight(draft: Draft, case: CaseKey) -> bool:
    """Whether the case was asked for. A module that cannot be imported fails under its own name, and hides its own."""
    return case_matches(case, draft.bench) and not any(is_inside(case.benchmark, name) for name in draft.broken)


def _retire(draft: Draft, gone: set[CaseKey]) -> None:
    for alarm in draft.open_alarms:
        if case_of(alarm) in gone:
            draft.record(replace(alarm, state="retired", note="It is no longer in the suite or the build."))


def _follow_kernels(draft: Draft, present: set[CaseKey]) -> None:
    if not has_built(draft.results):
        return
    kernels = {case: row.commit for case, row in draft.baselines.items() if case.kind == "binary"}
    usual = Counter(kernels.values()).most_common(1)[0][0] if kernels else draft.head
    _retire(draft, gone := kernels.keys() - present)
    for case in gone:
        del draft.baselines[case]
    for case in sorted(case for case in draft.passing - kernels.keys() if case.kind == "binary"):
        draft.move(case, usual)


def _follow_renames(draft: Draft, added: list[CaseKey]) -> dict[CaseKey, CaseKey]:
    """Hands the baselines of the cases that went to those that came, and returns the old name of each."""
    changed = {case.benchmark for case in added}
    waiting = {c: row for c, row in draft.baselines.items() if row.unmatched or (row.gone and c.benchmark in changed)}
    came = [*added, *(case for case, row in waiting.items() if not row.gone)]
    renamed = old_names([case for case, row in waiting.items() if row.gone], came)
    # A case that has a baseline already gives it up only on good evidence.
    renamed = {case: old for case, old in renamed.items() if case not in waiting or are_alike(case, old)}
    for case, old in renamed.items():
        # An accepted entry may name the old case alone, and must not pass for withdrawn.
        kept = {"gone": False, "unmatched": False, "accepted": "", "before": ""}
        draft.baselines[case] = replace(waiting[old], **case._asdict(), **kept)  # type: ignore[arg-type]
        for alarm in draft.regressions_of(case):
            draft.record(replace(alarm, base=waiting[old].commit))
        if case in added and not draft.regressions_of(old):
            draft.guessed[case] = "renamed"
        draft.update(old, unmatched=False)
    # A benchmark that only looks renamed may come back, and so keeps its baseline.
    for old in {old for case, old in renamed.items() if old.benchmark == case.benchmark}:
        del draft.baselines[old]
    if renamed:
        draft.say(f"Taken to be renamed, and paired with the old name's baseline: {listed(renamed)}.")
    return renamed


def _start(draft: Draft, cases: list[CaseKey], *, may_be_renamed: bool) -> None:
    """Gives new cases their first baseline."""
    if not cases:
        return
    # The commit before an open step in the history only chooses a baseline, and the pairing decides.
    steps = (
        change for change in reversed(draft.tonight.changes) if change.cell == draft.cell and wants_pairing(change)
    )
    nominated = {case_of(change): change.good for change in steps if draft.branch.holds(change.good)}
    # Where the store has lost the baselines, the cases are not new.
    last = draft.branch.fork(draft.nights[-1].head) if draft.is_damaged else ""
    for case in cases:
        draft.move(case, nominated.get(case) or last or draft.head)
        draft.update(case, unmatched=may_be_renamed and not last, only_predicted=case in draft.only_predicted)
        draft.guessed[case] = "nominated"
    if suspects := nominated.keys() & set(cases):
        draft.say(f"Paired with the commit before a step in the stored history: {listed(suspects)}.")
    if draft.nights and not last and (new := set(cases) - suspects):
        draft.say(f"No baseline yet, so tonight's head becomes it: {listed(new)}.")
