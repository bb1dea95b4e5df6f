"""What a job asks of each cell."""

import re
import secrets
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from warpwatch.errors import UsageError
from warpwatch.records import full_name

_TIMERS = ("auto", "cupti", "events")


def _run_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"


@dataclass(frozen=True, kw_only=True)
class Request:
    bench: str = ""  # a regular expression
    seed: int = field(default_factory=lambda: secrets.randbits(32))
    warm: bool = False
    timer: str = "auto"
    run: str = field(default_factory=_run_name)
    # The rest is for comparisons.
    threshold: float | None = None  # a fraction; by default the project's, then the metric's
    skip_identical: bool = False
    cells: int = 1  # how many share the allowance for false alarms

    def __post_init__(self) -> None:
        try:
            re.compile(self.bench)
        except re.error as error:
            raise UsageError(
                f"--bench: {self.bench!r} is no regular expression ({error}). Escape brackets with \\."
            ) from None
        if self.timer not in _TIMERS:
            raise UsageError(f"--timer: {self.timer!r} is no timer. Choose one of {', '.join(_TIMERS)}.")
        if self.threshold is not None and not 0 <= self.threshold < float("inf"):
            raise UsageError("--threshold: give a percentage of 0 or more, as in --threshold 2.")


def exact_pattern(benchmark: str, case: str) -> str:
    """The --bench pattern for one case."""
    name = full_name(benchmark, case)
    return "^" + re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", name) + "$"
