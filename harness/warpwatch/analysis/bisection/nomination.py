"""Where a case's predicted time steps. That chooses which commits are timed first, and is never evidence."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from warpwatch.analysis.bisection.observations import log_ratio

# A predicted step is of interest from this share of the measured one, or from this size, whichever is less.
_LEAST_SHARE, _LEAST_SIZE = 0.25, math.log(1.05)
_SPARE_COUNTS = 2  # beyond the ends and the halving, for commits that have no prediction

# The predicted times that are known, by commit. It is None for a commit that turned out to have none.
Predicted = Mapping[str, float | None]


def nominate(
    commits: Sequence[str], size: float, known: Predicted, count: Callable[[str], Predicted | None]
) -> Sequence[str]:
    """The commit at which the prediction steps as the measured log ratio `size` does, or the fewest that hold it.

    `count` predicts one more commit, and returns all that is then known, or None if it can count no more.
    """
    ends, least = (commits[0], commits[-1]), min(_LEAST_SHARE * abs(size), _LEAST_SIZE)
    counts_left = 2 + math.ceil(math.log2(len(commits) - 1)) + _SPARE_COUNTS
    while True:
        suspects: Sequence[str] = ()
        wanted = [end for end in ends if end not in known]
        if any(end in known and known[end] is None for end in ends):
            return ()
        if not wanted:
            if not (step := _largest_step(commits, known, math.copysign(least, size))):
                return ()
            low, high = step
            suspects = commits[low + 1 : high + 1] if high - low < len(commits) - 1 else ()
            inside = sorted(range(low + 1, high), key=lambda number: abs(2 * number - low - high))
            wanted = [commits[number] for number in inside if commits[number] not in known]
        if not wanted or not counts_left or (learnt := count(wanted[0])) is None:
            return suspects
        known, counts_left = learnt, counts_left - 1


def _largest_step(commits: Sequence[str], known: Predicted, least: float) -> tuple[int, int] | None:
    """The neighbours among the predicted commits that differ most. None unless they and the ends differ by `least`."""
    times = {number: time for number, commit in enumerate(commits) if (time := known.get(commit)) is not None}

    def share(pair: tuple[int, int]) -> float:
        return log_ratio(times[pair[0]], times[pair[1]]) / least

    step = max(pairwise(times), key=share)
    return step if min(share(step), share((0, len(commits) - 1))) >= 1 else None
