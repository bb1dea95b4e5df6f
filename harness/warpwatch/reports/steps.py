"""The order in which a report lists the steps of a history."""

import math
from collections.abc import Iterable

from warpwatch.analysis.history import Change, by_commit


def largest_first(changes: Iterable[Change]) -> list[Change]:
    """A case's steps come before those of the binary, and a rise from zero is the largest."""
    return sorted(changes, key=lambda c: (c.kind == "binary", -abs(math.log(c.ratio)) if c.ratio else -math.inf))


def steps_by_commit(changes: Iterable[Change]) -> list[list[Change]]:
    """The commit with the largest step comes first."""
    return by_commit(largest_first(changes))


def in_order(changes: Iterable[Change]) -> list[Change]:
    return [change for group in steps_by_commit(changes) for change in group]
