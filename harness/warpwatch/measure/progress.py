"""Progress in plain lines, with an estimate once work has gone on for a while."""

import time
from collections.abc import Callable

Progress = Callable[[str], None]
_QUIET_SECONDS = 10.0


def silent(message: str) -> None:
    """Drops the message, for callers that want no progress."""


class Estimator:
    """Call it with the steps done and their total."""

    def __init__(self, progress: Progress, subject: str, steps: str) -> None:
        self._progress, self._subject, self._steps = progress, subject, steps
        self._done = 0.0
        self._started = self._spoke = time.monotonic()

    def __call__(self, done: float, total: int) -> None:
        now = time.monotonic()
        done = self._done = max(done, self._done)  # a comparison can find that it needs more than it expected
        if 0 < done < total and now - self._spoke >= _QUIET_SECONDS:
            self._spoke = now
            left = (now - self._started) * (total - done) / done
            wait = f"{left / 60:.0f} min" if left >= 90 else f"{left:.0f} s"
            self._progress(f"{self._subject}: {int(done)} of {total} {self._steps}, about {wait} left")
