"""Which series to bisect: the one that differs most between the two ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from warpwatch.analysis.alarms import is_regression
from warpwatch.analysis.bisection.search import good_fails_too
from warpwatch.builds.build import Build
from warpwatch.errors import UsageError, suggestion
from warpwatch.measure.commits import ANY_CHANGE, CommitMeasurer
from warpwatch.measure.request import Request
from warpwatch.measure.rows import about_the
from warpwatch.metrics import ERROR, METRICS, PREDICTED, PREDICTED_TIME, TIME, is_predicted, is_told, metric_named
from warpwatch.project.cell import Cell
from warpwatch.records import Alarm, CaseKey, Comparison, Kind, Outcome, Result, case_of, series_of
from warpwatch.selection import case_matches

BUILD = "build"  # what --metric calls a failed build
ONE_SUITE = "Every commit runs the working tree's suite: choose ends that can, or check out an older suite"
_ALIASES = {"wrong": ERROR.name, "crashed": ERROR.name, "timeout": ERROR.name, "build-failed": BUILD}


@dataclass(frozen=True)
class Target:
    """One series. With a `failure`, such as "wrong", the search is for where that status begins."""

    cell: str
    benchmark: str = ""
    case: str = ""  # for a binary's metric the kernel, or empty for the worst value of any
    metric: str = TIME.name
    failure: str = ""
    threshold: float | None = None  # a fraction
    kind: Kind = "case"

    @property
    def is_exact(self) -> bool:
        return bool(self.failure) or self.kind == "build" or metric_named(self.metric).noise != "noisy"

    @property
    def least_change(self) -> float:
        if self.failure or self.kind == "build":
            return 0.0
        if self.threshold or (self.threshold == 0 and self.is_exact):
            return self.threshold
        return metric_named(self.metric).least_bisected


@dataclass(frozen=True)
class NothingToBisect:
    outcome: Outcome
    reason: str


def target_of(row: Alarm | Comparison, failure: str = "") -> Target:
    """The series of a verdict or an alarm."""
    # Half its threshold, so that noise cannot hide from the search what the pairing has convicted.
    threshold = row.threshold / 2 if row.threshold else None
    return Target(**series_of(row)._asdict(), failure=failure, threshold=threshold)


def known_metric(metric: str) -> str:
    """The metric that --metric means. It is empty if the user has named none."""
    metric, known = _ALIASES.get(metric, metric), [*(n for n, m in METRICS.items() if m.origin != "derived"), BUILD]
    if metric and metric not in known:
        raise UsageError(
            f"--metric: {metric!r} cannot be bisected.{suggestion(metric, known)} Choose from {', '.join(known)}."
        )
    return metric


def choose_target(
    measurer: CommitMeasurer, cells: Sequence[Cell], good: str, bad: str, metric: str, request: Request
) -> Target | NothingToBisect:
    """Compares the ends to choose a series. With no `metric`, a failure that comes between them goes first."""
    pending = [[measurer.build(cell, commit) for commit in (good, bad)] for cell in cells]
    ends = [(measurer.finished(old), measurer.finished(new)) for old, new in pending]
    for old, new in ends:
        newly_broken = old.status == "ok" and not old.is_broken and new.is_broken
        mended = old.is_broken and new.status == "ok" and not new.is_broken
        if (metric in ("", BUILD) and newly_broken) or (metric == BUILD and mended):
            return Target(new.cell.name, **about_the("build"))
    built = [(old, new) for old, new in ends if old.status == new.status == "ok"]
    if not built:
        return _unbuilt(ends, metric)
    if metric == BUILD:
        return NothingToBisect("no-change", "both ends build")
    choice = _choose_among(measurer, built, metric, request)
    if isinstance(choice, NothingToBisect) and (caveat := max(new.caveat_against(old) for old, new in built)):
        return replace(choice, reason=f"{choice.reason}. {caveat}")
    return choice


def _choose_among(
    measurer: CommitMeasurer, built: Sequence[tuple[Build, Build]], metric: str, request: Request
) -> Target | NothingToBisect:
    good, bad = (build.commit for build in built[0])
    different = [(old, new) for old, new in built if not old.is_identical_to(new)]
    if not different:
        return NothingToBisect("no-change", "the two ends have identical builds")
    if metric_named(metric).origin == "binary":
        return _kernel_that_moved(different, metric, request)

    # A metric without noise needs only the checks, so any timing may stop at its first look.
    threshold = request.threshold if metric_named(metric).noise == "noisy" else ANY_CHANGE
    followed = metric or PREDICTED_TIME.name
    asked = replace(
        request, cells=len(different), threshold=threshold, predicts=followed in PREDICTED, followed=followed
    )
    rows = measurer.measure([(new.cell, [good, bad]) for _, new in different], asked)
    verdicts = [row for row in rows if isinstance(row, Comparison) and row.kind != "binary"]
    target = _series_that_moved(verdicts, [row for row in rows if isinstance(row, Result)], metric)
    kernels = [row for row in rows if isinstance(row, Comparison) and row.kind == "binary" and is_regression(row)]
    if isinstance(target, NothingToBisect) and not metric and not request.bench and kernels:
        return _kernel_that_moved(
            [e for e in different if e[1].cell.name == kernels[0].cell], kernels[0].metric, request
        )
    return replace(target, threshold=request.threshold) if isinstance(target, Target) and request.threshold else target


def _unbuilt(ends: Sequence[tuple[Build, Build]], metric: str) -> NothingToBisect:
    old, new = next((pair for pair in ends if pair[0].status != "skipped"), ends[0])
    if old.status == new.status == "build-failed":
        return NothingToBisect("ambiguous", good_fails_too(f"neither end builds in {old.cell.name}: {old.reason}"))
    name, build = ("good", old) if old.status != "ok" else ("bad", new)
    advice = " `--metric build` finds the commit that broke it." if old.status == "ok" else ""
    return NothingToBisect("ambiguous", f"the {name} end does not build in {build.cell.name}: {build.reason}{advice}")


def binary_value(build: Build, kernel_name: str, metric: str) -> float | None:
    kernels = build.binaries.kernels if build.binaries else ()
    values = (k.metrics[metric] for k in kernels if metric in k.metrics and kernel_name in ("", k.name))
    return (min if metric_named(metric).higher_is_better else max)(values, default=None)


def _kernel_that_moved(ends: Sequence[tuple[Build, Build]], metric: str, request: Request) -> Target | NothingToBisect:
    moves = []
    for old, new in ends:
        names = [kernel.name for kernel in (new.binaries.kernels if new.binaries else ())]
        chosen = [name for name in names if case_matches(CaseKey("binary", "binary", name), request.bench)]
        # Changing a template's argument renames a kernel, and then only the whole build can be followed.
        for name in [*chosen, ""] if chosen == names else chosen:
            before, after = (binary_value(build, name, metric) for build in (old, new))
            if before is not None and after is not None:
                size = abs(after - before) / (max(before, after) or 1)
                is_worse = after < before if metric_named(metric).higher_is_better else after > before
                moves.append(((is_worse, size > 0, bool(name), size), new.cell.name, name))
    if not moves:
        matching = f" that matches {request.bench!r}" if request.bench else ""
        why = next((one.reason for pair in ends for one in pair if one.shortfall), "")
        advice = f"At one, {why}." if why else "Choose a cuda or rocm cell."
        raise UsageError(f"--metric {metric}: no kernel{matching} has it at both ends. {advice}")
    _, cell, name = max(moves)
    return Target(cell, "binary", name, metric, threshold=request.threshold, kind="binary")


def _series_that_moved(
    verdicts: Sequence[Comparison], results: Sequence[Result], metric: str
) -> Target | NothingToBisect:
    failures = [row for row in verdicts if row.not_compared and row.verdict != "unsure"]
    broken = [target_of(row, row.status) for row in failures if row.verdict == "worse"]
    mended = [target_of(row, row.status) for row in failures if row.verdict == "better"]
    if broken and metric in ("", ERROR.name):
        return broken[0]
    measured = [row for row in verdicts if row.base_value is not None and row.head_value is not None and row.pairing]
    candidates = [row if metric else _if_it_is_told(row) for row in measured if metric in ("", row.metric)]
    # A failure that has ended is certain, so only a change that is known to be a regression goes before it.
    if mended and metric in ("", ERROR.name) and not any(map(is_regression, candidates)):
        return mended[0]
    for row in sorted(candidates, key=_promise, reverse=True):
        target = target_of(row)
        if row.verdict != "same" or (_size(row) >= math.log1p(target.least_change) / 2 and not target.is_exact):
            return target
    if broken:
        return broken[0]
    if both := next((row for row in failures if row.verdict == "same"), None):
        return NothingToBisect("ambiguous", good_fails_too(f"{case_of(both).name} in {both.cell}, {both.reason}"))
    if lost := next((row for row in verdicts if row.lost), None):
        return NothingToBisect(
            "ambiguous", f"{case_of(lost).name} could not be compared: {lost.reason.rstrip('.')}. {ONE_SUITE}"
        )
    if candidates:
        names = " or ".join(dict.fromkeys(row.metric for row in candidates))
        return NothingToBisect("no-change", f"the two ends do not differ in {names} ({len(candidates)} compared)")
    if measured and metric:
        others = ", ".join(sorted({row.metric for row in measured}))
        raise UsageError(f"--metric: the chosen cells and benchmarks give no {metric}, only {others}. Choose one.")
    why = next(filter(None, [row.reason for row in verdicts] + [row.reason for row in results]), "no case ran")
    return NothingToBisect("ambiguous", f"the ends could not be measured: {why}")


def _if_it_is_told(row: Comparison) -> Comparison:
    """Unless it is asked for, a prediction is followed only if it is large enough for a comparison to show it."""
    return replace(row, verdict="same") if is_predicted(row) and not is_told(row.ratio) else row


def _size(row: Comparison) -> float:
    if row.ratio is not None and row.ratio > 0:
        return abs(math.log(row.ratio))
    return 0.0 if row.verdict == "same" else math.inf


def _promise(row: Comparison) -> tuple[bool, int, bool, bool, float]:
    """A verdict that gates comes first, then the gravest, then a time, then what was measured, then the largest."""
    rank = ("same", "unsure", "better", "worse").index(row.verdict)
    gates = row.gates and row.verdict in ("better", "worse")
    return gates, rank, row.metric == TIME.name, not is_predicted(row), _size(row)
