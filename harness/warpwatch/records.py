"""The rows of the store's tables, as every layer passes them. A field here is a column there."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

Mode = Literal["device", "emulated", "compiled", "host"]
Status = Literal["ok", "wrong", "expected-failure", "crashed", "timeout", "build-failed", "skipped"]
Verdict = Literal["worse", "better", "same", "unsure"]
Outcome = Literal["found", "no-change", "ambiguous"]
AlarmState = Literal["new", "known", "accepted", "fixed", "retired"]

FAILURES: frozenset[Status] = frozenset({"wrong", "crashed", "timeout", "build-failed"})
# Together with the commit, these columns say what a result measured.
SERIES_COLUMNS = ("cell", "device", "timer", "benchmark", "case", "metric")
# Both the benchmark and the metric of a row about a whole cell: its build, or a GPU that could not be used.
BUILD = "build"
DEVICE = "device"
# Read from a build. Their benchmark is BINARY, and their case is the kernel's demangled name.
BINARY = "binary"
BINARY_METRICS = ("registers", "scalar_registers", "spills", "scratch", "shared_memory", "code_size")
# The benchmark of a GPU's own ceilings: case "copy" for bandwidth, and a type's name for throughput.
PEAK = "peak"
# Computed from `time`, so a change in one of them is no news of its own.
DERIVED_METRICS = ("throughput", "bandwidth", "peak_share")
# Followed by the rival's name: the rival's time over ours.
SPEEDUP_PREFIX = "speedup:"
# The source of a device time that was interleaved with another build's. The two shared the GPU's clock, which hides
# a change in the power drawn, so such times are no part of a history.
PAIRED = "paired"


def full_name(benchmark: str, case: str) -> str:
    """A case as every message and report names it."""
    return f"{benchmark}({case})" if case else benchmark


def bench_matches(benchmark: str, case: str, pattern: str) -> bool:
    return any(re.search(pattern, name) for name in (benchmark, full_name(benchmark, case)))


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, kw_only=True)
class Result:
    """One metric of one case, in one cell, at one commit."""

    commit: str
    cell: str
    mode: Mode
    device: str = ""
    timer: str = ""
    benchmark: str
    case: str = ""
    metric: str
    value: float | None = None
    unit: str = ""
    status: Status = "ok"
    reason: str = ""
    higher_is_better: bool = False
    samples: tuple[float, ...] = ()
    seed: int | None = None
    detail: str = ""  # what does not fit in `reason`: a log, the worst element, the command that reproduces it
    waiver: str = ""
    dirty: bool = False  # measured on uncommitted work above `commit`, so no part of its history
    benchmark_version: str = ""
    code_hash: str = ""  # of the machine code: the kernel's for a binary's metric, else the whole build's
    compiler: str = ""
    image: str = ""
    driver: str = ""
    clock_mhz: float | None = None
    host: str = ""
    gpu_serial: str = ""
    source: str = "warpwatch"  # or the format that it was imported from
    run: str = ""
    recorded: datetime = field(default_factory=_now)


@dataclass(frozen=True, kw_only=True)
class BuildLog:
    """One commit compiled in one cell."""

    commit: str
    cell: str
    status: Status
    reason: str = ""
    log: str = ""
    seconds: float = 0.0
    cached: bool = False
    dirty: bool = False
    compiler: str = ""
    image: str = ""
    run: str = ""
    recorded: datetime = field(default_factory=_now)


@dataclass(frozen=True, kw_only=True)
class Commit:
    """What the store keeps of a commit, so that history is in first-parent order without the repository."""

    commit: str
    parent: str = ""
    date: datetime
    author: str = ""
    subject: str = ""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A paired verdict on one metric of one case. `ratio` is head over base, inside `low` to `high`."""

    base: str
    head: str
    cell: str
    base_cell: str = ""
    mode: Mode
    device: str = ""
    timer: str = ""
    benchmark: str
    case: str = ""
    metric: str
    verdict: Verdict
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    base_value: float | None = None
    head_value: float | None = None
    unit: str = ""
    higher_is_better: bool = False
    threshold: float | None = None  # as a fraction
    gates: bool = True  # whether `worse` sets the exit status
    pairing: str = ""
    pairs: int = 0
    seconds: float = 0.0
    code_changed: bool | None = None
    reason: str = ""
    dirty: bool = False
    run: str = ""
    recorded: datetime = field(default_factory=_now)


@dataclass(frozen=True, kw_only=True)
class Bisection:
    """The search for the commit behind a change in one series."""

    good: str
    bad: str
    cell: str
    benchmark: str = ""
    case: str = ""
    metric: str
    outcome: Outcome
    reason: str = ""
    commit: str = ""
    probability: float | None = None
    candidates: tuple[str, ...] = ()
    ratio: float | None = None
    measurements: int = 0
    run: str = ""
    recorded: datetime = field(default_factory=_now)


@dataclass(frozen=True, kw_only=True)
class Night:
    """How far one night got in one cell. Each stage adds a row, so that an interrupted night can resume."""

    cell: str
    head: str
    stage: Literal["started", "measured", "finished"]
    name: str = ""  # shared by the jobs of one pipeline
    seed: int | None = None
    unmeasured: str = ""  # why a cell that had to be measured was not
    notes: tuple[str, ...] = ()
    news: bool = False  # something changed since the night before
    machine: tuple[str, ...] = ()  # "driver: 580.95" and the like, as of the last night that measured
    accepted: tuple[str, ...] = ()  # a digest of each entry of the accepted file
    matrix: tuple[str, ...] = ()  # every cell of the project that night
    project: str = ""
    commit_url: str = ""
    run: str = ""
    recorded: datetime = field(default_factory=_now)


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The commit that the night after `run` pairs one case with."""

    cell: str
    benchmark: str
    case: str = ""
    commit: str
    value: float | None = None  # what `commit` last measured
    passed: str = ""  # the last head at which the case did not fail
    loss: float | None = None  # how much worse than `commit` that head was, as the logarithm of a ratio
    accepted: str = ""  # the commit whose acceptance last moved this baseline,
    before: str = ""  # and from where
    run: str = ""


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """A confirmed regression, or with a `status` other than ok a failure, as it stood after one night."""

    cell: str
    mode: Mode
    device: str = ""
    timer: str = ""
    benchmark: str
    case: str = ""
    metric: str
    state: AlarmState
    status: Status = "ok"
    reason: str = ""
    good: str = ""  # a commit without it
    bad: str  # the first head seen with it
    base: str = ""  # what `ratio` and `base_value` are against
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    base_value: float | None = None
    head_value: float | None = None
    unit: str = ""
    higher_is_better: bool = False
    threshold: float | None = None
    searched: bool = False  # a bisection came to its end
    culprit: str = ""
    probability: float | None = None
    candidates: tuple[str, ...] = ()
    finding: str = ""  # the bisection's own words
    binary_changes: tuple[str, ...] = ()
    note: str = ""  # about that night: why it is accepted, or could not be checked
    since: datetime = field(default_factory=_now)
    run: str = ""


TABLES: dict[str, type] = {
    "results": Result,
    "builds": BuildLog,
    "commits": Commit,
    "verdicts": Comparison,
    "bisections": Bisection,
    "nights": Night,
    "baselines": Baseline,
    "alarms": Alarm,
}
