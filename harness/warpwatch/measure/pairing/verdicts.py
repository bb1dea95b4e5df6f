"""Turns two builds' rows into comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from warpwatch.analysis.kernel_changes import paired_names, short_name, template_of
from warpwatch.analysis.verdict import judge_exact, judge_pairs, typical_ratio
from warpwatch.binaries import KernelCode
from warpwatch.builds.build import Build
from warpwatch.measure.pairing.placement import placement_bias
from warpwatch.measure.request import Request
from warpwatch.measure.rows import OUT_OF_TIME, Rows, about_kernel, about_metric, about_the, centre
from warpwatch.metrics import METRICS, TIME, default_threshold, metric_named, why_no_gate
from warpwatch.project.thresholds import Threshold, chosen_threshold, threshold_for
from warpwatch.records import PAIRED, CaseKey, Comparison, Result, Verdict, case_of, series_of
from warpwatch.worker.protocol import CaseInfo, Samples, Trace

Row = Result | Comparison


class Verdicts:
    def __init__(self, base: Rows, head: Rows, request: Request, thresholds: Sequence[Threshold]) -> None:
        self.base, self.head = base, head
        self._request, self._thresholds = request, thresholds

    def of_builds(self) -> Iterator[Comparison]:
        base, head = self.base.build, self.head.build
        if base.status != "ok" or head.status != "ok":
            verdict = _by_failure(base.status == "build-failed", head.status == "build-failed")
            side, culprit = ("head", head) if head.status != "ok" else ("base", base)
            why = {"not_compared": side, "status": culprit.status, "reason": f"{side}: {culprit.reason}"}
            facts = self._request.base
            lost = side == "base" and (base.status == "skipped" or bool(facts.measured) or facts.has_own_recipe)
            yield self._row(**about_the("build"), **why, verdict="unsure" if lost else verdict, lost=lost)
        elif base.binaries and head.binaries:
            yield from self._of_kernels(
                *({kernel.name: kernel for kernel in side.kernels} for side in (base.binaries, head.binaries))
            )

    def of_outcomes(
        self, base: Sequence[Result], head: Sequence[Result], *, base_has_run: bool = False
    ) -> list[Result | Comparison]:
        """Returns both sides' rows and verdicts, for two checks or for two attempts of which one gave no value."""
        old, new = base[0], head[0]
        rows: list[Result | Comparison] = [*base, *head]
        if old.status == new.status == "ok":
            before, after = _with_usual(base, head), _with_usual(head, base)
            pairs = (_about(before[metric], row) for metric, row in after.items() if metric in before)
            rows += (self._exact(**about, pairing="same inputs") for about in pairs)
            return rows
        lost = _is_lost(old, new, base_has_run or case_of(new) in self._request.base.measured)
        if lost or old.status != "skipped" or new.status != "skipped":
            verdict = _by_failure(old.has_failed, new.has_failed or (new.absent and old.status != "skipped"))
            if verdict == "better" and (lost or new.status != "ok"):
                verdict = "unsure"
            side, culprit = ("head", new) if new.status != "ok" else ("base", old)
            why = {"not_compared": side, "status": culprit.status, "lost": lost}
            reason = f"{side} {culprit.status}: {culprit.reason}"
            rows.append(self._row(**_about(old, new), **why, verdict=verdict, reason=reason))
        return rows

    def of_base_alone(self, info: CaseInfo) -> Comparison:
        """The verdict on a case that the suite lists with the base's build, and not with the head's."""
        about = {**case_of(info)._asdict(), "metric": info.metric, "unit": info.unit, "status": "skipped"}
        reason = "the suite has this case with the base's build, and not with the head's"
        return self._row(**about, verdict="unsure", not_compared="head", lost=True, reason=reason)

    def out_of_time(self, info: CaseInfo) -> Comparison:
        return replace(self.of_base_alone(info), reason=OUT_OF_TIME, out_of_time=True)

    def of_samples(
        self,
        info: CaseInfo,
        base: Samples,
        head: Samples,
        how: dict[str, Any],
        *,
        look: int,
        cases: int,
        why: str = "",
        ratios: Sequence[float] = (),
    ) -> list[Result | Comparison]:
        """Returns both sides' rows and a verdict for each sampled metric. Each round of the samples is one pair.

        `ratios` are the pairs' own, where something finer than the ratio of two rounds is known.
        """
        rows: list[Result | Comparison] = []
        for old, new in zip(self.base.sampled(info, base), self.head.sampled(info, head), strict=True):
            rounds = [side.others.get(new.metric, side.values)[0] for side in (base, head)]
            before, after = ([centre(info, launches) for launches in side] for side in rounds)
            threshold = self._threshold(old, by_host_clock=head.by_host_clock)
            shared = {"look": look, "cases": cases * (1 + len(head.others))}
            shared_a_clock = (new.mode, new.metric) == ("device", TIME.name)
            trace, placements = self.head.traces.get(info.name, Trace()), how.get("placements", 1)
            if placements > 1 and shared_a_clock:
                after = [value * typical_ratio(*pair) for value, *pair in zip(before, *rounds, strict=True)]
            elif ratios and new.metric == info.metric:
                after = [value * ratio for value, ratio in zip(before, ratios, strict=True)]
            bias = placement_bias(old.value, trace, placements) if shared_a_clock and info.checked and old.value else 0
            estimate = judge_pairs(before, after, threshold, higher_is_better=new.higher_is_better, **shared, bias=bias)
            rows += (replace(row, source=PAIRED) if shared_a_clock else row for row in (old, new))
            how |= {"pairs": len(before), "threshold": threshold, "code_changed": self._code_changed(info.library)}
            reason = "; ".join(filter(None, (_tuned_apart(old, new), why, new.reason)))
            rows.append(self._row(**_about(old, new), **asdict(estimate), **how, reason=reason))
        return rows

    def of_the_same_code(self, info: CaseInfo, base: Sequence[Result], head: Sequence[Result], why: str) -> list[Row]:
        """The rows of one check that holds for both sides. The verdict on its time, or else on its error, says why."""
        rows = self.of_outcomes(base, head)
        if info.sampled:
            return [*rows, self.identical(info, why)]
        first = next(row for row in rows if isinstance(row, Comparison))
        return [replace(first, not_compared="identical", reason=why) if row is first else row for row in rows]

    def of_predictions(self, base: Result, head: Result, gating_threshold: float | None) -> Comparison:
        """With no threshold, any difference is a change, and none gates."""
        assert base.value is not None and head.value is not None
        estimate = judge_exact(base.value, head.value, factor=1 + (gating_threshold or 0))
        row = self._row(**_about(base, head), **asdict(estimate), threshold=gating_threshold, pairing="same inputs")
        return replace(row, gates=bool(gating_threshold))

    def identical(self, info: CaseInfo, why: str = "not run: the builds are identical") -> Comparison:
        about = {**case_of(info)._asdict(), "metric": info.metric, "unit": info.unit, "not_compared": "identical"}
        return self._row(**about, **asdict(judge_exact(1.0, 1.0)), reason=why)

    def _threshold(self, row: Result, *, by_host_clock: bool) -> float:
        if self._request.threshold is not None:
            chosen: float | None = chosen_threshold(self._request.threshold, row.metric)
        else:
            chosen = threshold_for(self._thresholds, series_of(row))
        threshold = default_threshold(row, by_host_clock=by_host_clock) if chosen is None else chosen
        return max(threshold, metric_named(row.metric).floor / abs(row.value)) if row.value else threshold

    def _of_kernels(self, base: dict[str, KernelCode], head: dict[str, KernelCode]) -> Iterator[Comparison]:
        predecessors: dict[str, str] = {}
        for arch in {kernel.arch for kernel in head.values()}:
            old, new = ([name for name, kernel in side.items() if kernel.arch == arch] for side in (base, head))
            predecessors |= paired_names(old or base, new)
        taken = set(predecessors.values())
        gone = [kernel for name, kernel in base.items() if name not in head]
        for name, kernel in head.items():
            for metric, after in kernel.metrics.items():
                if name in base:
                    if metric not in base[name].metrics:
                        continue  # an older toolchain did not record it
                    before, reason = base[name].metrics[metric], ""
                elif name in predecessors and metric in base[predecessors[name]].metrics:
                    before, reason = base[predecessors[name]].metrics[metric], f"was {short_name(predecessors[name])}"
                elif METRICS[metric].gates and after:
                    # It may stem from any kernel that went and has no heir, or from an instance of its own template.
                    kin = (one for one in gone if one.name not in taken or template_of(one.name) == template_of(name))
                    before, reason = max((one.metrics.get(metric, 0) for one in kin), default=0), "a new kernel"
                    if before > after:
                        continue  # that is too little to call it better
                else:
                    continue
                about = {**about_kernel(name), **about_metric(metric), "base_value": before, "head_value": after}
                code_changed = name not in base or base[name].code_hash != kernel.code_hash
                yield self._exact(**about, reason=reason, code_changed=code_changed)

    def _exact(self, **about: Any) -> Comparison:
        metric = METRICS[about["metric"]]
        rule = {"factor": 1 + metric.threshold, "floor": metric.floor}
        values = about["base_value"], about["head_value"]
        return self._row(**about, **asdict(judge_exact(*values, **rule, higher_is_better=metric.higher_is_better)))

    def _code_changed(self, library: str = "") -> bool | None:
        """Whether that library's machine code changed, or the build's if it has none. None if there is no code."""
        base, head = self.base.build.binaries, self.head.build.binaries
        if base is None or head is None or not head.device_hash:
            return None
        if library in head.device_hashes:
            return base.device_hashes.get(library) != head.device_hashes[library]
        return base.device_hash != head.device_hash

    def _row(self, **fields: Any) -> Comparison:
        base, head = self.base.build, self.head.build
        context = {
            "base": base.commit,
            "head": head.commit,
            "dirty": head.dirty,
            "cell": head.cell.name,
            "base_cell": base.cell.name if base.cell != head.cell else "",
            "mode": self.head.mode,
            "device": self.head.device,
            "code_changed": self._code_changed(),
            **self._request.run_columns,
        }
        row = Comparison(**{**context, **fields})
        # A failure counts whatever its metric is.
        if row.not_compared:
            return row
        return replace(row, gates=not why_no_gate(row), neutral=metric_named(row.metric).is_neutral)


def verdicts_of_builds(base: Build, head: Build, request: Request) -> list[Comparison]:
    """All that can be said of two builds with nothing run."""
    return list(Verdicts(Rows(base, "compiled", request), Rows(head, "compiled", request), request, ()).of_builds())


def is_decided(rows: Sequence[Result | Comparison]) -> bool:
    return not any(isinstance(row, Comparison) and row.verdict == "unsure" for row in rows)


def _tuned_apart(base: Result, head: Result) -> str:
    """Names the kernels' configurations that only one side launched."""
    if base.tuning == head.tuning or not (base.tuning and head.tuning):
        return ""
    old, new = (row.tuning.split("; ") for row in (base, head))
    before, after = (
        " and ".join(c for c in one if c not in other) or "none" for one, other in ((old, new), (new, old))
    )
    return f"autotuning chose {before} for the base, and {after} for the head"


def _about(base: Result, head: Result) -> dict[str, Any]:
    names = (*CaseKey._fields, "metric", "unit", "timer", "method", "higher_is_better")
    return {name: getattr(head, name) for name in names} | {"base_value": base.value, "head_value": head.value}


def _with_usual(rows: Sequence[Result], others: Sequence[Result]) -> dict[str, Result]:
    """One side's rows by metric, with the usual value of those that only the other side had to store."""
    by_metric = {row.metric: row for row in rows}
    for row in others:
        if (usual := metric_named(row.metric).usual) is not None:
            by_metric.setdefault(row.metric, replace(row, value=usual))
    return by_metric


def _is_lost(base: Result, head: Result, base_has_run: bool) -> bool:
    """Whether a case that gave no pair could be measured before. A head that fails is told as a failure instead."""
    if head.status == "skipped":
        return base_has_run or (base.status != "skipped" and base.status != "expected-failure")
    return head.status == "ok" and base_has_run and base.status != "expected-failure"


def _by_failure(base_failed: bool, head_failed: bool) -> Verdict:
    if base_failed == head_failed:
        return "same" if head_failed else "unsure"
    return "worse" if head_failed else "better"
