"""The rows of the store's tables, as every layer passes them. A field here is a column there."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, Literal, NamedTuple

Mode = Literal["device", "emulated", "compiled", "host"]
Status = Literal["ok", "wrong", "expected-failure", "crashed", "timeout", "build-failed", "skipped"]
Verdict = Literal["worse", "better", "same", "unsure"]
Outcome = Literal["found", "no-change", "ambiguous"]
AlarmState = Literal["new", "known", "accepted", "fixed", "retired"]

# What a row is about: a benchmark's case, a suite that could not be listed, a kernel's machine code, a GPU's own
# ceiling, a cell's build, or a GPU that could not be used. Other rows than a case's have their kind as `benchmark`.
Kind = Literal["case", "suite", "binary", "peak", "build", "device"]
# Why another run started this one: a night's first pairing, its second, its look at an accepted commit, a bisection,
# or the explanation of a culprit.
Purpose = Literal["", "paired", "confirmed", "accepted", "bisect", "explain"]
# Why a verdict has no measurement behind it: that side gave no value, or neither ran as their builds are identical.
NotCompared = Literal["", "base", "head", "identical"]
# What an earlier release did by another rule: it gave a rate no direction, or it read a file's columns differently.
Outdated = Literal["", "direction", "reading"]

# What made a case's time change.
Cause = Literal[
    "coalescing", "bank-conflicts", "traffic", "atomics", "local-memory", "occupancy", "latency", "barriers",
    "divergence", "instructions", "fp64", "host", "unknown",
]  # fmt: skip

FAILURES: frozenset[Status] = frozenset({"wrong", "crashed", "timeout", "build-failed"})

# The source of a device time that was interleaved with another build's. The two shared the GPU's clock, which hides
# a change in the power drawn, so such times are no part of a history.
PAIRED = "paired"


class CaseKey(NamedTuple):
    """Identifies a case within a cell. For the kind "binary", `case` is a kernel's demangled name."""

    kind: Kind
    benchmark: str
    case: str = ""

    @property
    def name(self) -> str:
        return f"{self.benchmark}({self.case})" if self.case else self.benchmark


class SeriesKey(NamedTuple):
    """Identifies a series: one metric of one case in one cell. An alarm follows it from one machine to the next."""

    cell: str
    kind: Kind
    benchmark: str
    case: str
    metric: str


# Two values of a series can be compared only if they agree in these columns.
CONDITIONS = ("mode", "device", "timer", "unit", "higher_is_better")


def case_of(row: Any) -> CaseKey:
    return CaseKey(row.kind, row.benchmark, row.case)


def series_of(row: Any) -> SeriesKey:
    return SeriesKey(row.cell, row.kind, row.benchmark, row.case, row.metric)


def conditions_of(row: Any) -> tuple[Any, ...]:
    return tuple(getattr(row, column) for column in CONDITIONS)


def _now() -> datetime:
    return datetime.now(timezone.utc)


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
    kind: Kind = "case"
    derived: bool = False  # computed from the case's time, so a change in it is no news of its own
    rival: str = ""  # the rival whose time over ours this is
    command: str = ""  # reproduces a failure
    purpose: Purpose = ""
    parent_run: str = ""  # the run that started this one, if it has a purpose
    outdated: Outdated = ""
    absent: bool = False  # skipped since the build lacks its function, its library or the case itself
    tolerance: str = ""  # of a check's row: the benchmark's own in words, or "derived"
    recalled: bool = False  # not measured again, as the same code gave this value before
    tuning: str = ""  # of a time: the configuration that autotuning chose for each kernel
    method: str = ""  # of a host's time: what was done against noise, as words with spaces between
    out_of_time: bool = False  # skipped since the job's time limit had ended
    may_gate: bool = False  # of a predicted time: the project lets predictions fail a job, and this one is in no doubt

    @property
    def has_failed(self) -> bool:
        return self.status in FAILURES

    @property
    def is_case(self) -> bool:
        """Whether the row comes from running the suite, and not from a build or from the GPU itself."""
        return self.kind in ("case", "suite")

    @property
    def is_unavailable(self) -> bool:
        """Whether the row says that the whole cell cannot be built or run here."""
        return self.kind in ("build", "device") and self.status == "skipped"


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
    kind: Kind = "case"
    not_compared: NotCompared = ""
    status: Status = "ok"  # of the side that gave no value; the head's, if neither gave one
    purpose: Purpose = ""
    parent_run: str = ""
    lost: bool = False  # it could be measured before, and cannot be compared now
    neutral: bool = False  # the change is neither good nor bad, so `verdict` only says which way it went
    placements: int = 1  # at how many addresses each side's code was timed; with several, each is one pair
    method: str = ""  # as in a Result
    out_of_time: bool = False  # likewise


@dataclass(frozen=True, kw_only=True)
class KernelRun:
    """One kernel that one launch of a case starts, in one shape. Copies and fills count as kernels."""

    commit: str
    dirty: bool = False
    cell: str
    side: Literal["", "base", "head"] = ""  # empty outside a comparison
    benchmark: str
    case: str = ""
    kernel: str  # demangled, as in the rows of the binary
    launches: int = 1
    seconds: float | None = None  # of all those launches, by a few traced calls and so less exact than a verdict
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    occupancy: float | None = None  # the share of a multiprocessor's threads that its resources allow
    registers: int | None = None
    shared_memory: int | None = None  # static and dynamic
    scratch: int | None = None
    spills: int | None = None
    code_size: int | None = None
    code_hash: str = ""  # empty if the kernel is in none of the build's files
    run: str = ""
    recorded: datetime = field(default_factory=_now)
    kind: Kind = "case"
    purpose: Purpose = ""
    parent_run: str = ""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Why one case changed between two commits, or with the kind "binary" how one kernel's machine code did.

    The lists whose names start alike are the columns of one table.
    """

    base: str
    head: str
    dirty: bool = False
    cell: str
    mode: Mode
    device: str = ""
    benchmark: str
    case: str = ""
    ratio: float | None = None  # of the time; None where it was neither timed nor predicted
    basis: Literal["measured", "predicted"]
    cause: Literal["", Cause] = ""  # empty where nothing changed
    changed: bool = True  # a change was found; "unknown" is also the cause where none could be found or ruled out
    kernel: str = ""  # the one to blame, or else the one whose other code moved the time most
    sentence: str
    evidence_names: tuple[str, ...] = ()  # the weightiest first
    evidence_units: tuple[str, ...] = ()
    evidence_base: tuple[float, ...] = ()  # NaN where it is unknown
    evidence_head: tuple[float, ...] = ()
    counted: str = ""  # the kernel that the counters are of; empty if they are of all that the case launches
    counter_names: tuple[str, ...] = ()
    counter_base: tuple[float, ...] = ()
    counter_head: tuple[float, ...] = ()
    opcode_names: tuple[str, ...] = ()  # those whose number in that kernel's machine code changed
    opcode_base: tuple[int, ...] = ()
    opcode_head: tuple[int, ...] = ()
    kernels: tuple[str, ...] = ()  # a line on each that the case launches
    code_diff: str = ""
    source_diff: str = ""
    notes: tuple[str, ...] = ()  # what could not be found out, and how to get it
    run: str = ""
    recorded: datetime = field(default_factory=_now)
    kind: Kind = "case"
    purpose: Purpose = ""
    parent_run: str = ""
    model: str = ""  # of a prediction from a PTX cell's counts: a digest of the Warpwatch that made it
    doubt: str = ""  # why a sample of the blocks may not stand for them all
    unchecked: bool = False  # the case was counted, but its answer was not checked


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
    kind: Kind = "case"
    out_of_time: bool = False  # the budget ended first, and the same search can go on
    ends_ratio: float | None = None  # of bad over good, where `ratio` is the culprit's own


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
    branch: str = ""  # empty for the project's first branch
    bench: str = ""
    # How many rows it stored in those tables, so that their loss is noticed.
    baselines: int | None = None
    alarms: int | None = None
    shard: str = ""  # as in "2/4": its baselines and alarms are those of that part of the suite alone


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
    kind: Kind = "case"
    cleared: tuple[str, ...] = ()  # the latest commits at which the case was at its accepted level, oldest first
    unchecked: str = ""  # why that night could not compare it
    gone: bool = False  # it has left the suite, and its baseline waits in case it comes back
    unmatched: bool = False  # it came or went on a night that saw only part of the suite, so it may have been renamed
    only_predicted: bool = False  # no night has checked it, and it is followed for its predicted time alone


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """A confirmed regression, or with a `status` other than ok a failure, as it stood after one night.

    The status "skipped" says that the build has lost what the case launches.
    """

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
    kind: Kind = "case"
    told_ratio: float | None = None  # its size when that was last news
    excess: float = 0.0  # how much of it `base` has already, where no older commit can be compared; a log ratio
    traced: bool = False  # `binary_changes` are of the kernels that the case launches, and not of the whole cell

    @property
    def is_open(self) -> bool:
        return self.state in ("new", "known")


TABLES: dict[str, type] = {
    "results": Result,
    "builds": BuildLog,
    "commits": Commit,
    "verdicts": Comparison,
    "kernels": KernelRun,
    "explanations": Explanation,
    "bisections": Bisection,
    "nights": Night,
    "baselines": Baseline,
    "alarms": Alarm,
}
