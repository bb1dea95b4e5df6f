"""What a supervisor and its worker say to each other: one JSON object a line."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from warpwatch.records import Mode, Status, bench_matches, full_name

# Starts each reply, so that stray output on the channel cannot be taken for one.
REPLY_MARK = b"\x1ewarpwatch "
SETTINGS_VARIABLE = "WARPWATCH_WORKER"
HOST_CLOCK = "host-clock"


@dataclass(frozen=True, kw_only=True)
class Settings:
    cell: str
    backend: str
    arch: str
    mode: Mode
    warm: bool = False
    timer: str = "auto"

    def variables(self) -> dict[str, str]:
        return {SETTINGS_VARIABLE: json.dumps(asdict(self))}

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls(**json.loads(os.environ[SETTINGS_VARIABLE]))


@dataclass(frozen=True, kw_only=True)
class CaseInfo:
    benchmark: str
    case: str = ""
    kind: Literal["kernel", "plain", "broken"]  # broken: a module of the suite that cannot be imported
    metric: str = "time"
    unit: str = "s"
    higher_is_better: bool = False
    version: str = ""
    timeout: float | None = None
    setup_timeout: float | None = None  # of its setup_cache, if it has one; 0 for the default
    timed: bool = True
    library: str = ""
    program: str = ""  # the benchmark program that reports it, if no module of the suite does
    waiver: str = ""
    expect_failure: bool = False

    @property
    def name(self) -> str:
        return full_name(self.benchmark, self.case)

    def matches(self, pattern: str) -> bool:
        return bench_matches(self.benchmark, self.case, pattern)


@dataclass(frozen=True, kw_only=True)
class Samples:
    """`values[side][round]` holds that side's launches in that round."""

    values: list[list[list[float]]]
    timer: str = ""
    note: str = ""
    clock_mhz: float | None = None

    def extended(self, later: "Samples") -> "Samples":
        return replace(later, values=[old + new for old, new in zip(self.values, later.values, strict=True)])


@dataclass(eq=False)
class CaseError(Exception):
    """A case gave no result, or a wrong one."""

    status: Status
    reason: str
    detail: str = ""
    share: float | None = None  # of the tolerance, when it is finite
    # "suite": a mistake in the user's benchmarks. "cell": nothing that needs this device can run.
    scope: Literal["case", "suite", "cell"] = "case"

    def fields(self) -> Mapping[str, Any]:
        return {name: getattr(self, name) for name in ("status", "reason", "detail", "share", "scope")}

    def __str__(self) -> str:
        return f"{self.reason}\n{self.detail}".strip()
