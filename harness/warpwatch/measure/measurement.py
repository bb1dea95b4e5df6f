"""Checks and times every chosen case of one build."""

import math
import time
from collections.abc import Callable, Iterator
from statistics import median

from warpwatch.analysis.verdict import centre_and_margin, typical
from warpwatch.measure.choices import choose_cases
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import PEAK, SPEEDUP_PREFIX, Result
from warpwatch.worker.protocol import CaseError, CaseInfo, Samples

SUITE = CaseInfo(benchmark="suite", kind="broken")
_ROUNDS = 10
_PRECISION = 0.002
_SECONDS_A_CASE = 1.0


class Measurement:
    def __init__(self, worker: Supervisor, rows: Rows, request: Request) -> None:
        self._worker, self._rows, self._request = worker, rows, request
        self._peaks: dict[str | None, float | None] = {}

    def results(self, advance: Callable[[int, int], None]) -> Iterator[Result]:
        """`advance` hears how many cases are done, and of how many."""
        try:
            cases = choose_cases(self._worker.cases(), self._request.bench)
        except CaseError as error:
            yield self._rows.failed(SUITE, error)
            return
        device_fault = ""
        for done, info in enumerate(cases):
            advance(done, len(cases))
            if device_fault and info.kind == "kernel":
                continue
            try:
                yield from self._kernel(info) if info.kind == "kernel" else self._plain(info)
            except CaseError as error:
                if error.scope == "cell":
                    device_fault = error.reason
                yield (
                    self._rows.unusable_device(error.reason)
                    if error.scope == "cell"
                    else self._rows.failed(info, error)
                )

    def _plain(self, info: CaseInfo) -> Iterator[Result]:
        self._worker.load(info, self._request.seed)
        samples = self._worker.sample(0)
        self._worker.call("unload")
        yield timed_row(self._rows, info, samples, side=0)

    def _kernel(self, info: CaseInfo) -> Iterator[Result]:
        self._load(info)
        checked = self._rows.checked(info, self._worker.call("check"))
        if not info.timed or self._rows.mode == "emulated":
            yield checked
            return
        samples = self._sample()
        self._worker.call("check_timed", side=0)
        work, rivals = self._worker.call("work"), self._worker.call("rivals")
        timing = timed_row(self._rows, info, samples, side=0)
        yield from (checked, timing)
        for name in rivals if self._rows.mode == "device" else ():
            yield self._against(name, info)
        yield from self._rates(info, timing, **work)

    def _load(self, info: CaseInfo) -> None:
        self._worker.load(info, self._request.seed)
        self._worker.add_build(self._rows.build)

    def _sample(self) -> Samples:
        """Until the first side's time is known well enough."""
        deadline = time.monotonic() + _SECONDS_A_CASE
        samples = self._worker.sample(_ROUNDS)
        while time.monotonic() < deadline:
            logs = [math.log(typical(launches)) for launches in samples.values[0]]
            if centre_and_margin(logs, 0.05)[1] <= _PRECISION:
                break
            samples = samples.extended(self._worker.sample(len(logs) // 2))
        return samples

    def _against(self, rival: str, info: CaseInfo) -> Result:
        about = {"metric": SPEEDUP_PREFIX + rival, "unit": "x", "higher_is_better": True}
        try:
            if not self._worker.is_running:
                self._load(info)
            self._worker.call("use_rival", name=rival)
            samples = self._worker.sample(2 * _ROUNDS)
        except CaseError as error:
            return self._rows.failed(info, error, **about)
        ours, theirs = ([typical(launches) for launches in side] for side in samples.values)
        ratios = tuple(their / our for our, their in zip(ours, theirs, strict=True))
        reason = ""
        if samples.note:
            counted = "only the GPU's busy time counts" if "cupti" in samples.timer else "the host's delays count"
            reason = f"one side waits for the GPU or leaves the stream, so {counted}"
        detail = f"{rival} {typical(theirs):.6g} s, ours {typical(ours):.6g} s"
        return self._rows.of_case(
            info, **about, value=typical(ratios), samples=ratios, timer=samples.timer, reason=reason, detail=detail
        )

    def _rates(self, info: CaseInfo, timing: Result, flops: float, bytes: float, dtype: str) -> Iterator[Result]:
        assert timing.value is not None
        about = {"timer": timing.timer, "higher_is_better": True}
        shares = []
        for amount, kind, metric, unit, scale in (
            (flops, dtype, "throughput", "TFLOP/s", 1e12),
            (bytes, None, "bandwidth", "GB/s", 1e9),
        ):
            if not amount:
                continue
            rate = amount / timing.value
            yield self._rows.of_case(info, **about, metric=metric, unit=unit, value=rate / scale, detail=kind or "")
            if kind not in self._peaks and self._rows.mode == "device":
                yield self._measure_peak(kind, scale, metric=metric, unit=unit, higher_is_better=True)
            if peak := self._peaks.get(kind):
                shares.append(rate / peak)
        if shares:
            yield self._rows.of_case(info, **about, metric="peak_share", unit="share of peak", value=max(shares))

    def _measure_peak(self, dtype: str | None, scale: float, **about: object) -> Result:
        about |= {"benchmark": PEAK, "case": dtype or "copy"}
        reason = "there is no probe for this type"
        try:
            self._peaks[dtype] = self._worker.call("peak", dtype=dtype)
        except CaseError as error:
            # The probe is ours, and needs the vendor's BLAS: its failure is no fault of the commit.
            self._peaks[dtype], reason = None, f"the peak could not be measured: {error.reason}"
        if peak := self._peaks[dtype]:
            return self._rows.row(**about, value=peak / scale)
        return self._rows.row(**about, status="skipped", reason=reason)


def timed_row(rows: Rows, info: CaseInfo, samples: Samples, side: int) -> Result:
    launches = tuple(value for one_round in samples.values[side] for value in one_round)
    value = typical(launches) if info.kind == "kernel" else median(launches)
    return rows.of_case(
        info, value=value, samples=launches, timer=samples.timer, reason=samples.note, clock_mhz=samples.clock_mhz
    )
