"""What a supervisor and its worker say to each other: one JSON object a line."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from warpwatch.metrics import TIME
from warpwatch.records import Kind, Mode, Status, case_of

# Starts each reply, so that stray output on the channel cannot be taken for one.
REPLY_MARK = b"\x1ewarpwatch "
SETTINGS_VARIABLE = "WARPWATCH_WORKER"
HOST_CLOCK = "host-clock"
# The words of a row's `method`.
INTERLEAVED, ONE_CORE, CPU_TIME, AT_ONCE = "interleaved", "one-core", "cpu-time", "at-once"


@dataclass(frozen=True)
class Settings:
    cell: str
    backend: str
    arch: str
    mode: Mode
    warm: bool = False
    timer: str = "auto"
    tests: Sequence[str] = ()  # pytest's files, folders and ids, each of whose tests is a case
    counts: bool = False  # the worker only counts calls, of any size, in a PTX cell; it checks nothing
    multiprocessors: int = 0  # that its device then claims, since a library may size its grids by them

    def variables(self) -> dict[str, str]:
        device = {"WARPWATCH_EMULATOR_MULTIPROCESSORS": str(self.multiprocessors)} if self.multiprocessors else {}
        return {SETTINGS_VARIABLE: json.dumps(asdict(self)), **device}

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls(**json.loads(os.environ[SETTINGS_VARIABLE]))


@dataclass(frozen=True, kw_only=True)
class CaseInfo:
    """All that the harness knows of a case. It goes by these traits, and never asks what class of benchmark it is."""

    kind: Kind = "case"
    benchmark: str
    case: str = ""
    metric: str = TIME.name
    unit: str = TIME.unit
    higher_is_better: bool = False
    version: str = ""
    timeout: float | None = None
    setup_timeout: float | None = None  # of its setup_cache, if it has one; 0 for the default
    broken: bool = False  # it stands for a module or a program whose cases could not be listed
    checked: bool = False  # it has seeded inputs and a right answer, and is told which build to launch
    timed: bool = True  # as its author declared it
    sampled: bool = True  # whether its metric is measured in this cell
    countable: bool = False  # it says what one call is, so that a PTX cell can count that
    self_sampled: bool = False  # it chooses how many samples to take, as asv does, and its value is their median
    isolated: bool = False  # it must see nothing that another case has done, and leave nothing behind
    cache_key: str = ""  # the cases with one key share a setup_cache
    fresh_process: bool = False  # what ran before it in the process would change its value
    library: str = ""
    takes_revisions: bool = False  # it launches each build's Python code through `Context.revision`
    is_test: bool = False  # one of the project's own tests, which may be flaky, and which the base need not pass
    program: str = ""  # the benchmark program that reports it, if no module of the suite does
    waiver: str = ""
    tolerance: str = ""  # its own in words, or "derived"
    note: str = ""  # about how it is written, for the row of its check
    expect_failure: bool = False

    @property
    def name(self) -> str:
        return case_of(self).name


# By side, then by round: that side's launches in that round.
Rounds = list[list[list[float]]]


@dataclass(frozen=True, kw_only=True)
class Samples:
    values: Rounds  # of the case's own metric
    others: Mapping[str, Rounds] = field(default_factory=dict)  # of any more metrics of the same launches, by name
    timer: str = ""
    by_host_clock: bool = False
    busy_only: bool = False  # the time for which the GPU waited for the host is left out
    note: str = ""
    clock_mhz: float | None = None
    tunings: Sequence[str] = ()  # by side, what its autotuners chose
    method: Sequence[str] = ()  # what was done against the host's noise
    core: int | None = None  # on which the last sample ended
    can_share_core: bool = False  # its calls are long, and are all one thread's computing
    is_spent: bool = False  # the benchmark allows this process no more samples

    def extended(self, later: "Samples") -> "Samples":
        def joined(old: Rounds, new: Rounds) -> Rounds:
            return [before + after for before, after in zip(old, new, strict=True)]

        method = sorted({*self.method, *later.method})
        others = {name: joined(rounds, later.others[name]) for name, rounds in self.others.items()}
        return replace(later, values=joined(self.values, later.values), others=others, method=method)

    def of_side(self, side: int) -> "Samples":
        return replace(self._each(lambda rounds: [rounds[side]]), tunings=self.tunings[side : side + 1])

    def as_one_round(self) -> "Samples":
        return self._each(lambda rounds: [[[value for launches in side for value in launches]] for side in rounds])

    def _each(self, change: Callable[[Rounds], Rounds]) -> "Samples":
        return replace(self, values=change(self.values), others={n: change(r) for n, r in self.others.items()})


@dataclass(frozen=True, kw_only=True)
class TracedKernel:
    """A kernel, a copy or a fill that a launch started."""

    name: str  # as the runtime gives it, mangled or not
    grid: Sequence[int] = ()
    block: Sequence[int] = ()
    seconds: float | None = None
    registers: int | None = None
    shared_memory: int | None = None
    scratch: int | None = None
    occupancy: float | None = None


@dataclass(frozen=True, kw_only=True)
class Trace:
    """What one launch does, after warm-up."""

    method: str = ""  # the `timer` of its metrics' rows
    costs: Mapping[str, float] = field(default_factory=dict)  # by metric; one that cannot be told here is left out
    kernels: Sequence[TracedKernel] = ()  # in the order of the host's calls
    note: str = ""  # what this method does not see
    # A digest of all that the launch asks of the GPU, arguments included, but not code. Empty if a part is unknown.
    requests: str = ""
    earlier: Sequence[str] | None = None  # the kernels that only the launches before it started, if they were seen
    answer: str = ""  # a digest of the inputs and of the outputs that passed the check

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Trace":
        return cls(**{**fields, "kernels": [TracedKernel(**kernel) for kernel in fields["kernels"]]})


@dataclass(eq=False)
class CaseError(Exception):
    """A case gave no result, or a wrong one."""

    status: Status
    reason: str
    detail: str = ""
    share: float | None = None  # of the tolerance, when it is finite
    # "suite": a mistake in the user's benchmarks. "cell": nothing that needs this device can run.
    scope: Literal["case", "suite", "cell"] = "case"
    absent: bool = False  # the build lacks the case's function, its library or the case itself
    survivable: bool = False  # the worker is as sound as before, so the next case needs no fresh one

    def fields(self) -> Mapping[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return f"{self.reason}\n{self.detail}".strip()
