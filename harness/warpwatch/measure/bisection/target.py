"""Which series to bisect: the one that differs most between the two ends."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from warpwatch.builds.build import Build
from warpwatch.errors import UsageError, suggestion
from warpwatch.measure.commits import ANY_CHANGE, Work
from warpwatch.measure.request import Request
from warpwatch.project.cell import Cell
from warpwatch.records import BINARY, BINARY_METRICS, BUILD, FAILURES, Comparison, Outcome, Result

METRICS = ("time", "error", "value", "peakmem", BUILD, *BINARY_METRICS)
_ALIASES = {"wrong": "error", "crashed": "error", "timeout": "error", "build-failed": BUILD}
_NOISY_THRESHOLD = 0.005
_ERROR_THRESHOLD = 0.25  # at one seed, reordering a sum still moves the error a little


@dataclass(frozen=True)
class Target:
    """One series. With a `failure`, such as "wrong", the search is for where that status begins."""

    cell: str
    benchmark: str = ""
    case: str = ""  # for a binary's metric the kernel, or empty for the largest value of any
    metric: str = "time"
    failure: str = ""
    threshold: float | None = None  # a fraction

    @property
    def is_exact(self) -> bool:
        return bool(self.failure) or self.metric in (BUILD, "error", *BINARY_METRICS)

    @property
    def least_change(self) -> float:
        if self.failure or self.metric == BUILD:
            return 0.0
        if self.threshold or (self.threshold == 0 and self.is_exact):
            return self.threshold
        return _ERROR_THRESHOLD if self.metric == "error" else 0.0 if self.is_exact else _NOISY_THRESHOLD


@dataclass(frozen=True)
class NothingToBisect:
    outcome: Outcome
    reason: str


def target_of(verdict: Comparison, results: Sequence[Result] = ()) -> Target:
    """The series of a verdict. `results` are the rows of its two sides, which say how a failing case fails."""
    failures = (
        row.status
        for commit in (verdict.head, verdict.base)
        for row in results
        if (row.commit, row.cell, row.benchmark, row.case) == (commit, verdict.cell, verdict.benchmark, verdict.case)
        and row.metric == verdict.metric
        and row.status in FAILURES
    )
    # Half the verdict's threshold, so that noise cannot hide from the search what the verdict has convicted.
    threshold = verdict.threshold / 2 if verdict.threshold else None
    return Target(verdict.cell, verdict.benchmark, verdict.case, verdict.metric, next(failures, ""), threshold)


def known_metric(metric: str) -> str:
    """Empty stays empty: the user has named none."""
    metric = _ALIASES.get(metric, metric)
    if metric and metric not in METRICS:
        raise UsageError(
            f"--metric: {metric!r} cannot be bisected.{suggestion(metric, METRICS)} Choose from {', '.join(METRICS)}."
        )
    return metric


def choose_target(
    work: Work, cells: Sequence[Cell], good: str, bad: str, metric: str, request: Request
) -> Target | NothingToBisect:
    """With no `metric`, time; but a failure that comes between the ends goes first, since it has no time."""
    pending = [[work.build(cell, commit) for commit in (good, bad)] for cell in cells]
    ends = [(work.finished(old), work.finished(new)) for old, new in pending]
    for old, new in ends:
        newly_broken = (old.status, new.status) == ("ok", "build-failed")
        mended = (old.status, new.status) == ("build-failed", "ok")
        if (metric in ("", BUILD) and newly_broken) or (metric == BUILD and mended):
            return Target(new.cell.name, BUILD, metric=BUILD)
    built = [(old, new) for old, new in ends if old.status == new.status == "ok"]
    if not built:
        return _unbuilt(ends, metric)
    if metric == BUILD:
        return NothingToBisect("no-change", "both ends build")
    different = [(old, new) for old, new in built if not old.is_identical_to(new)]
    if not different:
        return NothingToBisect("no-change", "the two ends have identical builds")
    if metric in BINARY_METRICS:
        return _kernel_that_moved(different, metric, request)

    # Only a check is wanted for an error, so any timing may stop at its first look.
    asked = replace(request, cells=len(different), threshold=ANY_CHANGE if metric == "error" else request.threshold)
    rows = work.compare([(new.cell, good, bad) for _, new in different], asked)
    verdicts = [row for row in rows if isinstance(row, Comparison) and row.benchmark != BINARY]
    target = _series_that_moved(verdicts, [row for row in rows if isinstance(row, Result)], metric)
    return replace(target, threshold=request.threshold) if isinstance(target, Target) and request.threshold else target


def _unbuilt(ends: Sequence[tuple[Build, Build]], metric: str) -> NothingToBisect:
    old, new = next((pair for pair in ends if pair[0].status != "skipped"), ends[0])
    if metric == BUILD and old.status == new.status == "build-failed":
        return NothingToBisect("ambiguous", "neither end builds; start from an older commit that does")
    name, build = ("good", old) if old.status != "ok" else ("bad", new)
    advice = " `--metric build` finds the commit that broke it." if old.status == "ok" else ""
    return NothingToBisect("ambiguous", f"the {name} end does not build in {build.cell.name}: {build.reason}{advice}")


def binary_value(build: Build, kernel_name: str, metric: str) -> float | None:
    kernels = build.binaries.kernels if build.binaries else ()
    values = (k.metrics[metric] for k in kernels if metric in k.metrics and kernel_name in ("", k.name))
    return max(values, default=None)


def _kernel_that_moved(ends: Sequence[tuple[Build, Build]], metric: str, request: Request) -> Target | NothingToBisect:
    moves = []
    for old, new in ends:
        names = [kernel.name for kernel in (new.binaries.kernels if new.binaries else ())]
        chosen = [name for name in names if any(re.search(request.bench, n) for n in (name, f"{BINARY}({name})"))]
        # Changing a template's argument renames a kernel, and then only the whole build can be followed.
        for name in [*chosen, ""] if chosen == names else chosen:
            before, after = (binary_value(build, name, metric) for build in (old, new))
            if before is not None and after is not None:
                size = abs(after - before) / (max(before, after) or 1)
                moves.append(((after > before, size > 0, bool(name), size), new.cell.name, name))
    if not moves:
        matching = f" that matches {request.bench!r}" if request.bench else ""
        raise UsageError(f"--metric {metric}: no kernel{matching} has it at both ends. Choose a cuda or rocm cell.")
    _, cell, name = max(moves)
    return Target(cell, BINARY, name, metric, threshold=request.threshold)


def _series_that_moved(
    verdicts: Sequence[Comparison], results: Sequence[Result], metric: str
) -> Target | NothingToBisect:
    changed = [(row, target_of(row, results)) for row in verdicts if row.verdict in ("worse", "better")]
    broken = [target for row, target in changed if target.failure and row.verdict == "worse"]
    mended = [target for row, target in changed if target.failure and row.verdict == "better"]
    if broken and metric in ("", "error"):
        return broken[0]
    measured = [row for row in verdicts if row.base_value is not None and row.head_value is not None and row.pairing]
    wanted = metric or next(
        (name for name in ("time", "value", "peakmem") if any(r.metric == name for r in measured)), "error"
    )
    if candidates := [row for row in measured if row.metric == wanted]:
        best = max(candidates, key=_promise)
        target = target_of(best)
        if best.verdict != "same" or (_size(best) >= math.log1p(target.least_change) / 2 and wanted != "error"):
            return target
    if broken or (mended and wanted == "error"):
        return (broken or mended)[0]
    if candidates:
        return NothingToBisect("no-change", f"the two ends do not differ in {wanted} ({len(candidates)} compared)")
    if measured and metric:
        others = ", ".join(sorted({row.metric for row in measured}))
        raise UsageError(
            f"--metric: the chosen cells and benchmarks give no {metric}, only {others}. Choose one of those."
        )
    why = next(filter(None, [row.reason for row in verdicts] + [row.reason for row in results]), "no case ran")
    return NothingToBisect("ambiguous", f"the ends could not be measured: {why}")


def _size(row: Comparison) -> float:
    if row.ratio is not None and row.ratio > 0:
        return abs(math.log(row.ratio))
    return 0.0 if row.verdict == "same" else math.inf


def _promise(row: Comparison) -> tuple[int, bool, float]:
    return ("same", "unsure", "better", "worse").index(row.verdict), row.gates, _size(row)
