"""Turns builds and workers' answers into the store's rows."""

import platform
import shlex
import socket
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from warpwatch.binaries import UNITS
from warpwatch.builds.build import Build
from warpwatch.measure.request import Request, exact_pattern
from warpwatch.records import BINARY, BUILD, DEVICE, FAILURES, BuildLog, Mode, Result
from warpwatch.runtime.gpus import Gpu
from warpwatch.worker.protocol import HOST_CLOCK, CaseError, CaseInfo

ERROR_UNIT = "share of tolerance"


class Rows:
    """For one build in one mode."""

    def __init__(self, build: Build, mode: Mode, request: Request, gpu: Gpu | None = None, caveat: str = "") -> None:
        self.build, self.mode, self._request, self._caveat = build, mode, request, caveat
        self.device = gpu.model if gpu else cpu_model() if mode == "host" else ""
        binaries = build.binaries
        self._context: dict[str, Any] = {
            "commit": build.commit,
            "dirty": build.dirty,
            "cell": build.cell.name,
            "mode": mode,
            "device": self.device,
            "compiler": build.compiler,
            "image": build.image,
            "code_hash": (binaries.device_hash or binaries.content_hash) if binaries else "",
            "driver": gpu.driver if gpu else "",
            "gpu_serial": gpu.uuid if gpu else "",
            "host": socket.gethostname(),
            "run": request.run,
        }

    def row(self, **fields: Any) -> Result:
        return Result(**{**self._context, **fields})

    def of_build(self) -> Iterator[Result | BuildLog]:
        build = self.build
        shared = {name: self._context[name] for name in ("commit", "dirty", "cell", "compiler", "image", "run")}
        log = "" if build.cached else build.log
        yield BuildLog(
            **shared, status=build.status, reason=build.reason, log=log, seconds=build.seconds, cached=build.cached
        )
        if build.status != "ok":
            yield self.row(benchmark=BUILD, metric=BUILD, status=build.status, reason=build.reason, detail=build.log)
        elif self.mode == "compiled":
            yield self.row(benchmark=BUILD, metric=BUILD, reason=f"compiled, not run: no {build.cell.arch} GPU here")
        for kernel in build.binaries.kernels if build.binaries else ():
            for metric, value in kernel.metrics.items():
                about = {"benchmark": BINARY, "case": kernel.name, "code_hash": kernel.code_hash}
                yield self.row(**about, mode="compiled", device="", metric=metric, value=value, unit=UNITS[metric])

    def unusable_device(self, reason: str) -> Result:
        return self.row(benchmark=DEVICE, metric=DEVICE, status="skipped", reason=reason)

    def of_case(self, info: CaseInfo, **fields: Any) -> Result:
        about = {
            "benchmark": info.benchmark,
            "case": info.case,
            "metric": info.metric,
            "unit": info.unit,
            "higher_is_better": info.higher_is_better,
            "benchmark_version": info.version,
            "seed": self._request.seed if info.kind == "kernel" else None,
            "waiver": info.waiver,
            "timer": HOST_CLOCK if info.kind == "plain" and info.metric == "time" else "",
        }
        row = self.row(**{**about, **fields})
        if self._caveat and row.metric == "time":
            return replace(row, reason="; ".join(filter(None, (row.reason, self._caveat))))
        return row

    def checked(self, info: CaseInfo, share: float) -> Result:
        reason = "passes, though a failure is expected: remove the waiver" if info.expect_failure else ""
        return self.of_case(info, metric="error", unit=ERROR_UNIT, value=share, reason=reason)

    def failed(self, info: CaseInfo, error: CaseError, **fields: Any) -> Result:
        """By default, of a Kernel's check or of a plain benchmark's own metric."""
        if info.kind == "kernel" and "metric" not in fields:
            fields = {"metric": "error", "unit": ERROR_UNIT, "value": error.share}
        status, detail = error.status, error.detail.strip()
        if status in FAILURES:
            detail = f"{detail}\nReproduce: {self._command(info)}".strip()
            status = "expected-failure" if info.expect_failure else status
        return self.of_case(info, **fields, status=status, reason=error.reason, detail=detail)

    def _command(self, info: CaseInfo) -> str:
        words = ["warpwatch", "run", *([] if self.build.dirty else [self.build.commit[:12]])]
        words += ["--cell", self.build.cell.name]
        words += ["--bench", exact_pattern(info.benchmark, info.case)] if info.kind != "broken" else []
        return shlex.join([*words, *(["--seed", str(self._request.seed)] if info.kind == "kernel" else [])])


@cache
def cpu_model() -> str:
    """As asv names it, so that imported results start the same series."""
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == "model name":
            return value.strip()
    return platform.machine()
