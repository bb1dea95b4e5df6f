"""Turns builds and workers' answers into the store's rows."""

import platform
import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from warpwatch import suggested
from warpwatch.analysis.verdict import typical
from warpwatch.builds.build import Build
from warpwatch.measure.kernel_runs import kernel_runs
from warpwatch.measure.request import Request
from warpwatch.metrics import ERROR, HOST_TIME, METRICS, TIME
from warpwatch.records import FAILURES, BuildLog, CaseKey, KernelRun, Kind, Mode, Result, case_of
from warpwatch.runtime.gpus import Gpu
from warpwatch.selection import exact_pattern
from warpwatch.worker.protocol import HOST_CLOCK, CaseError, CaseInfo, Rounds, Samples, Trace

OUT_OF_TIME = "not checked, as the time limit had ended"
_FROM_CASE = (*CaseKey._fields, "metric", "unit", "higher_is_better", "waiver")


class Rows:
    """Makes the rows of one build in one mode."""

    def __init__(self, build: Build, mode: Mode, request: Request, gpu: Gpu | None = None, caveat: str = "") -> None:
        self.build, self.mode, self._request, self._caveat = build, mode, request, caveat
        self.device = gpu.model if gpu else cpu_model() if mode == "host" else ""
        self.traces: dict[str, Trace] = {}  # the latest of each case, by its name
        binaries = build.binaries
        self._context: dict[str, Any] = {
            **{name: getattr(build, name) for name in ("commit", "dirty", "compiler", "image")},
            "cell": build.cell.name,
            "mode": mode,
            "device": self.device,
            "code_hash": (binaries.device_hash or binaries.content_hash) if binaries else "",
            "driver": gpu.driver if gpu else "",
            "gpu_serial": gpu.uuid if gpu else "",
            "host": socket.gethostname(),
            **request.run_columns,
        }

    def row(self, **fields: Any) -> Result:
        return Result(**{**self._context, **fields})

    def is_own(self, row: Result) -> bool:
        return (row.cell, row.commit, row.dirty) == (self.build.cell.name, self.build.commit, self.build.dirty)

    def of_build(self) -> Iterator[Result | BuildLog]:
        build = self.build
        yield build.log_row(self._request.run)
        if build.status != "ok":
            yield self.row(**about_the("build"), status=build.status, reason=build.reason, detail=build.log)
        elif self.mode == "compiled":
            not_run = f"compiled, not run: no {build.cell.arch} GPU here"
            yield self.row(**about_the("build"), reason="; ".join(filter(None, (not_run, build.reason))))
        for kernel in build.binaries.kernels if build.binaries else ():
            for metric, value in kernel.metrics.items():
                about = {**about_metric(metric), **about_kernel(kernel.name), "code_hash": kernel.code_hash}
                yield self.row(**about, value=value)

    def unusable_device(self, reason: str) -> Result:
        return self.row(**about_the("device"), status="skipped", reason=reason)

    def of_case(self, info: CaseInfo, **fields: Any) -> Result:
        about = {
            **{name: getattr(info, name) for name in _FROM_CASE},
            "benchmark_version": info.version,
            "seed": self._request.seed if info.checked else None,
            "timer": HOST_CLOCK if info.self_sampled and info.metric == TIME.name else "",
        }
        row = self.row(**{**about, **fields})
        if self._caveat and row.metric == TIME.name:
            return replace(row, reason="; ".join(filter(None, (row.reason, self._caveat))))
        return row

    def checked(self, info: CaseInfo, readings: Mapping[str, float]) -> list[Result]:
        """The rows of a check that passed, the error's first."""
        rows = [
            self.of_case(info, **about_metric(name), value=value, tolerance=info.tolerance)
            for name, value in readings.items()
            if value != METRICS[name].usual
        ]
        reason = "passes, though a failure is expected: remove the waiver" if info.expect_failure else info.note
        return [replace(rows[0], reason=reason), *rows[1:]]

    def traced(self, info: CaseInfo, trace: Trace) -> list[Result]:
        """The rows of what a launch costs. The first says what the trace could not see."""
        self.traces[info.name] = trace
        rows = [self.of_case(info, **about_metric(n), value=v, timer=trace.method) for n, v in trace.costs.items()]
        return [*(replace(row, reason=trace.note) for row in rows[:1]), *rows[1:]]

    def kernels(self, info: CaseInfo, side: str = "") -> list[KernelRun]:
        """The kernels that the case launched when it was traced."""
        trace = self.traces.get(info.name, Trace())
        return list(kernel_runs(trace, self.build.binaries, **self.about_kernels(info, side)))

    def about_kernels(self, info: CaseInfo, side: str) -> dict[str, Any]:
        """The fields that say whose a KernelRun is."""
        about = {name: self._context[name] for name in ("commit", "dirty", "cell", *self._request.run_columns)}
        return {**about, **case_of(info)._asdict(), "side": side}

    def sampled(self, info: CaseInfo, samples: Samples) -> list[Result]:
        """The rows of the first side's samples, that of the case's own metric first."""
        whole = samples.as_one_round()

        def row(rounds: Rounds, **fields: Any) -> Result:
            values = tuple(rounds[0][0])
            return self.of_case(info, **fields, value=centre(info, values), samples=values, timer=samples.timer)

        others = (row(rounds, **about_metric(name)) for name, rounds in whole.others.items())
        tuning = next(iter(samples.tunings), "")
        how = {"clock_mhz": samples.clock_mhz, "tuning": tuning, "method": " ".join(samples.method)}
        return [row(whole.values, reason=samples.note, **how), *others]

    def failed(self, info: CaseInfo, error: CaseError, **fields: Any) -> Result:
        """The row of a case that gave no result. Its metric is the error if it is checked, unless `fields` name one."""
        if info.checked and not fields:
            fields = {**about_metric(ERROR.name), "value": error.share, "tolerance": info.tolerance}
        status, detail, command = error.status, error.detail.strip(), ""
        if status in FAILURES:
            command = self._command(info)
            detail = f"{detail}\nReproduce: {command}".strip()
            status = "expected-failure" if info.expect_failure else status
        fields |= {"status": status, "reason": error.reason, "absent": error.absent}
        return self.of_case(info, **fields, detail=detail, command=command)

    def out_of_time(self, info: CaseInfo) -> Result:
        return self.failed(info, CaseError("skipped", OUT_OF_TIME), out_of_time=True)

    def unlisted(self, error: CaseError) -> Result:
        """The row of a suite whose cases could not be listed."""
        return self.failed(CaseInfo(kind="suite", benchmark="suite", broken=True), error)

    def _command(self, info: CaseInfo) -> str:
        options = ["--cell", self.build.cell.name]
        options += [] if info.broken else ["--bench", exact_pattern([case_of(info)])]
        options += ["--seed", str(self._request.seed)] if info.checked else []
        return suggested.command(
            "run", *options, names=[] if self.build.dirty else [suggested.short(self.build.commit)]
        )


def on_the_host(info: CaseInfo) -> CaseInfo:
    """The case, with the time for which it holds the host as its own metric."""
    return replace(info, **about_metric(HOST_TIME.name))


def centre(info: CaseInfo, values: Sequence[float]) -> float:
    """The one value that stands for a case's samples."""
    return median(values) if info.self_sampled else typical(values)


def about_metric(name: str) -> dict[str, Any]:
    return {"metric": name, "unit": METRICS[name].unit, "higher_is_better": METRICS[name].higher_is_better}


def about_kernel(name: str) -> dict[str, Any]:
    return {"kind": "binary", "benchmark": "binary", "case": name, "mode": "compiled", "device": ""}


def about_the(kind: Kind) -> dict[str, Any]:
    """The names of a row about a whole cell's build or device."""
    return {"kind": kind, "benchmark": kind, "metric": kind}


@cache
def cpu_model() -> str:
    """The CPU's model as asv names it, so that imported results start the same series."""
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == "model name":
            return value.strip()
    return platform.machine()
