"""Searches a git history: along the first-parent line, and then inside the branch if a merge is to blame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from warpwatch.analysis.bisection.observations import EXPLAINED
from warpwatch.analysis.bisection.search import Finding
from warpwatch.errors import UsageError
from warpwatch.project.git import GitError, Repository
from warpwatch.text import percent_change

Search = Callable[[Sequence[str]], Finding]


def line_between(repository: Repository, good: str, bad: str) -> list[str]:
    """Lists the commits from `good` to `bad`, by first parents where it can. Diverged ends go by way of their fork."""
    fork = _fork(repository, good, bad)
    if fork is None:
        advice = "`git fetch --unshallow` brings the rest." if repository.is_shallow() else "Check both revisions."
        raise UsageError(f"{good[:10]} and {bad[:10]} have no history in common. {advice}")
    if fork == bad != good:
        raise UsageError(f"{bad[:10]} is older than {good[:10]}. Give the older commit first, even for an improvement.")
    parents = repository.ancestry("--ancestry-path", f"{fork}..{bad}")
    line = [bad]
    while line[-1] != fork:
        line.append(next(parent for parent in parents[line[-1]] if parent == fork or parent in parents))
    return [*([] if fork == good else [good]), *reversed(line)]


def search_history(repository: Repository, line: Sequence[str], search: Search) -> Finding:
    finding = search(line)
    if finding.outcome != "found":
        return finding
    previous, parents = line[line.index(finding.commit) - 1], repository.parents(finding.commit)
    if previous not in parents:
        reason = f"the change is on the good end's own branch, after it left {finding.commit[:10]}: bisect from there"
        return replace(finding, outcome="ambiguous", reason=reason, commit="", probability=None, candidates=())

    merge = finding.commit[:10]
    for tip in (parent for parent in parents if parent != previous):
        if (fork := _fork(repository, previous, tip)) is None:
            return replace(finding, reason=f"{finding.reason}; it merges a history with nothing in common")
        inner = search_history(repository, line_between(repository, fork, tip), search)
        finding = replace(finding, measurements=finding.measurements + inner.measurements)
        if inner.outcome == "ambiguous":
            reason = f"{finding.reason}; it is a merge, and inside its branch {inner.reason}"
            candidates = (*finding.candidates, *inner.candidates)
            return replace(finding, reason=reason, candidates=candidates, out_of_time=inner.out_of_time)
        if inner.outcome == "found" and 0 < _share(inner, finding) < EXPLAINED:
            part = f"its branch alone makes {percent_change(inner.ends_ratio)}, at {inner.commit[:10]}"
            reason = f"{finding.reason}; the merge itself makes the rest, as {part}"
            return replace(finding, reason=reason, candidates=(*finding.candidates, *inner.candidates))
        if inner.outcome == "found" and _share(inner, finding) > 0:
            others = [commit for commit in finding.candidates if commit != finding.commit]
            reason = f"{inner.reason}; the merge {merge} brought it in" + f", and {finding.reason}" * bool(others)
            probability = (inner.probability or 0) * (finding.probability or 0)
            candidates = (*inner.candidates, *others)
            inner = replace(inner, measurements=finding.measurements, ends_ratio=finding.ends_ratio)
            return replace(inner, reason=reason, probability=probability, candidates=candidates)
    if len(parents) > 1:
        return replace(finding, reason=f"{finding.reason}; the merge itself is to blame, as its branch alone is sound")
    return finding


def _share(inner: Finding, merge: Finding) -> float:
    """How much of a merge's step its branch makes alone. A step from or to zero has a direction, and no size."""
    own, whole = inner.ends_ratio, merge.ratio
    if own and whole and min(own, whole) > 0 and whole != 1:
        return math.log(own) / math.log(whole)
    return 1.0 if (own is None or own > 1) == (whole is None or whole > 1) else -1.0


def _fork(repository: Repository, one: str, other: str) -> str | None:
    try:
        return repository.text("merge-base", one, other)
    except GitError:
        return None
