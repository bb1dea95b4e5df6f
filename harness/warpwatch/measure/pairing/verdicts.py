"""Turns two builds' rows into comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from warpwatch.analysis.verdict import Estimate, judge_exact
from warpwatch.binaries import UNITS, KernelCode
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows
from warpwatch.project.thresholds import Threshold, threshold_for
from warpwatch.records import BINARY, BUILD, FAILURES, PAIRED, Comparison, Result, Verdict
from warpwatch.worker.protocol import HOST_CLOCK, CaseInfo

_DEVICE_THRESHOLD = 0.01
_HOST_THRESHOLD = 0.05
# Reordering a sum moves the worst element's error by less than this.
_ERROR_FACTOR, _ERROR_FLOOR = 2.0, 0.05
_GATING_BINARY_METRICS = ("spills", "scratch")


class Verdicts:
    def __init__(self, base: Rows, head: Rows, request: Request, thresholds: Sequence[Threshold]) -> None:
        self.base, self.head = base, head
        self._request, self._thresholds = request, thresholds

    def threshold(self, info: CaseInfo, timer: str) -> float:
        if self._request.threshold is not None:
            return self._request.threshold
        if (
            chosen := threshold_for(self._thresholds, self.head.build.cell.name, info.benchmark, info.case)
        ) is not None:
            return chosen
        host_time = timer.startswith(HOST_CLOCK) or (info.unit == "s" and self.head.mode != "device")
        return _HOST_THRESHOLD if host_time or info.metric == "peakmem" else _DEVICE_THRESHOLD

    def of_builds(self) -> Iterator[Comparison]:
        base, head = self.base.build, self.head.build
        if base.status != "ok" or head.status != "ok":
            verdict = _by_failure(base.status == "build-failed", head.status == "build-failed")
            side, culprit = ("head", head) if head.status != "ok" else ("base", base)
            yield self._row(benchmark=BUILD, metric=BUILD, verdict=verdict, reason=f"{side}: {culprit.reason}")
        elif base.binaries and head.binaries:
            yield from self._of_kernels(
                *({kernel.name: kernel for kernel in side.kernels} for side in (base.binaries, head.binaries))
            )

    def of_outcomes(self, base: Result, head: Result) -> Iterator[Comparison]:
        """From two checks, or from two attempts of which one gave no value."""
        about = self._about(base, head)
        if base.status == head.status == "ok":
            assert base.value is not None and head.value is not None
            estimate = judge_exact(base.value, head.value, factor=_ERROR_FACTOR, floor=_ERROR_FLOOR)
            yield self._row(**about, **asdict(estimate), gates=False, pairing="same inputs")
        elif base.status != "skipped" or head.status != "skipped":
            verdict = _by_failure(base.status in FAILURES, head.status in FAILURES)
            if verdict == "better" and head.status != "ok":
                verdict = "unsure"
            side, culprit = ("head", head) if head.status != "ok" else ("base", base)
            yield self._row(**about, verdict=verdict, reason=f"{side} {culprit.status}: {culprit.reason}")

    def of_pairs(
        self, info: CaseInfo, base: Result, head: Result, estimate: Estimate, **how: Any
    ) -> list[Result | Comparison]:
        """Both sides' rows, and the verdict."""
        gates = not (self.head.mode == "emulated" and head.unit == "s")
        sides = (
            replace(row, source=PAIRED) if (row.mode, row.metric) == ("device", "time") else row for row in (base, head)
        )
        how["code_changed"] = self._code_changed(info.library)
        return [*sides, self._row(**self._about(base, head), **asdict(estimate), gates=gates, **how)]

    def unmeasured(self, info: CaseInfo, verdict: Verdict, reason: str) -> Comparison:
        ratio = 1.0 if verdict == "same" else None
        about = {"benchmark": info.benchmark, "case": info.case, "metric": info.metric, "unit": info.unit}
        return self._row(**about, verdict=verdict, ratio=ratio, low=ratio, high=ratio, reason=reason)

    def _of_kernels(self, base: dict[str, KernelCode], head: dict[str, KernelCode]) -> Iterator[Comparison]:
        gone = [kernel for name, kernel in base.items() if name not in head]
        for name, kernel in head.items():
            for metric, after in kernel.metrics.items():
                gates = metric in _GATING_BINARY_METRICS
                if name in base:
                    if metric not in base[name].metrics:
                        continue  # an older toolchain did not record it
                    before, reason = base[name].metrics[metric], ""
                elif gates and after:
                    # Changing a template's argument renames a kernel, so it is held against those that went.
                    before, reason = max((old.metrics.get(metric, 0) for old in gone), default=0), "a new kernel"
                else:
                    continue
                yield self._row(
                    **asdict(judge_exact(before, after)),
                    benchmark=BINARY,
                    case=name,
                    metric=metric,
                    unit=UNITS[metric],
                    reason=reason,
                    mode="compiled",
                    device="",
                    base_value=before,
                    head_value=after,
                    gates=gates,
                    code_changed=name not in base or base[name].code_hash != kernel.code_hash,
                )

    def _code_changed(self, library: str = "") -> bool | None:
        """The machine code of that library if it has some, else of the whole build; None where there is none."""
        base, head = self.base.build.binaries, self.head.build.binaries
        if base is None or head is None or not head.device_hash:
            return None
        if library in head.device_hashes:
            return base.device_hashes.get(library) != head.device_hashes[library]
        return base.device_hash != head.device_hash

    def _about(self, base: Result, head: Result) -> dict[str, Any]:
        names = ("benchmark", "case", "metric", "unit", "timer", "higher_is_better")
        return {name: getattr(head, name) for name in names} | {"base_value": base.value, "head_value": head.value}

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
            "run": self._request.run,
        }
        return Comparison(**{**context, **fields})


def _by_failure(base_failed: bool, head_failed: bool) -> Verdict:
    if base_failed == head_failed:
        return "same" if head_failed else "unsure"
    return "worse" if head_failed else "better"
