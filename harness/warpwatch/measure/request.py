"""What a job asks of each cell."""

import secrets
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from warpwatch.errors import UsageError
from warpwatch.project.edits import Edit
from warpwatch.records import CaseKey, Purpose
from warpwatch.selection import check_pattern
from warpwatch.worker.timers import AUTO, TIMERS

_TIMERS = (AUTO, *TIMERS)


@dataclass(frozen=True, kw_only=True)
class BaseFacts:
    """What tells a base that has lost a case from one that never had it."""

    measured: Collection[CaseKey] = ()  # the cases that have passed at that commit before
    suite: Mapping[str, bytes] | None = None  # the files of the commit's own suite, if it is known to be another
    is_extended: bool = False  # today's suite only adds to that one, so their common benchmarks do the same work
    has_own_recipe: bool = False  # its project file builds it another way than today's


@dataclass(frozen=True, kw_only=True)
class Priorities:
    """What decides the order of the cases under a time limit. The keys are a cell's name and a case's."""

    last_measured: Mapping[tuple[str, str], tuple[float, ...]] = field(default_factory=dict)
    doubtful: Collection[tuple[str, str]] = ()  # they last failed, or were worse or unsure
    changed_words: Collection[str] = ()  # in the names of the files that have changed


@dataclass(frozen=True, kw_only=True)
class Request:
    bench: str = ""  # a regular expression
    seed: int = field(default_factory=lambda: secrets.randbits(32))
    warm: bool = False
    timer: str = AUTO
    run: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}")
    purpose: Purpose = ""
    parent_run: str = ""
    shard: str = ""
    quick: bool = False  # each case runs once
    deadline: float | None = None  # by the calendar's clock, which a fleet's hosts share; no case starts after it
    priorities: Priorities = Priorities()
    predicts: bool = True  # a PTX cell counts its timed cases, if the project lets it
    # The rest is for comparisons.
    followed: str = ""  # a predicted metric that is to get verdicts, for a bisection to choose from
    threshold: float | None = None  # a fraction; by default the project's, then the metric's
    skip_identical: bool = False
    skip_unchanged: bool = False  # see pairing/unchanged.py
    may_reuse_seed: bool = False  # that of the base's earlier checks will do, in place of `seed`
    cells: int = 1  # how many share the allowance for false alarms
    base: BaseFacts = BaseFacts()
    explain: bool = False
    edits: Sequence[Edit] = ()  # between the two sources, for the explanations
    kernels_to_explain: Collection[str] = ()  # if there are any, only their machine code is explained and no case runs

    def __post_init__(self) -> None:
        check_pattern(self.bench)
        if self.timer not in _TIMERS:
            raise UsageError(f"--timer: {self.timer!r} is no timer. Choose one of {', '.join(_TIMERS)}.")
        if self.threshold is not None and not 0 <= self.threshold < float("inf"):
            raise UsageError("--threshold: give a percentage of 0 or more, as in --threshold 2.")

    def for_purpose(self, purpose: Purpose) -> "Request":
        """A run that this one starts. Its own name keeps the rows of old commits out of this run's report."""
        return replace(self, run=f"{self.run}-{purpose}", purpose=purpose, parent_run=self.run)

    @property
    def is_out_of_time(self) -> bool:
        return self.seconds_left <= 0

    @property
    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else max(0.0, self.deadline - time.time())

    def with_share_of_time(self, share: float) -> "Request":
        """The request with a deadline that leaves the rest of the time to later ones."""
        return self if self.deadline is None else replace(self, deadline=time.time() + share * self.seconds_left)

    def seeded(self, seed: int | None) -> "Request":
        return self if seed is None else replace(self, seed=seed)

    @property
    def run_columns(self) -> dict[str, str]:
        return {"run": self.run, "purpose": self.purpose, "parent_run": self.parent_run}
