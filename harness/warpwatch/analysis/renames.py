"""Guesses which names are new names of old things. A wrong guess costs a build, and a missed one hides a regression."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

from warpwatch.records import CaseKey

# Beyond this many pairs of names, only those that share a benchmark or their parameters' values are matched.
_MOST_PAIRS = 20_000


def old_names(went: Sequence[CaseKey], came: Sequence[CaseKey]) -> dict[CaseKey, CaseKey]:
    """The old name of each case that has one. The likest names are matched first, one to one."""
    by_benchmark, by_values = defaultdict(list), defaultdict(list)
    for old in went:
        by_benchmark[old.benchmark].append(old)
        by_values[_values(old)].append(old)
    is_few = len(went) * len(came) <= _MOST_PAIRS
    pairs = [
        (new, old)
        for new in came
        for old in (went if is_few else by_values[_values(new)] or by_benchmark[new.benchmark])
    ]
    found: dict[CaseKey, CaseKey] = {}
    taken = set()
    ordered = sorted(sorted(pairs), key=lambda pair: _likeness(*pair), reverse=True)
    for new, old in ordered:
        # Where a benchmark has gained a parameter, several cases stem from one.
        if new not in found and (old not in taken or old.benchmark == new.benchmark):
            found[new] = old
            taken.add(old)
    return found


def are_alike(new: CaseKey, old: CaseKey) -> bool:
    """Whether the two differ only in their benchmark's name, or only in their parameters."""
    return new.benchmark == old.benchmark or _values(new) == _values(old)


def _likeness(new: CaseKey, old: CaseKey) -> tuple[bool, bool, float, float]:
    benchmarks, cases = (SequenceMatcher(None, one, other).ratio() for one, other in zip(new[1:], old[1:], strict=True))
    return new.benchmark == old.benchmark, _values(new) == _values(old), benchmarks, cases


def _values(case: CaseKey) -> tuple[str, ...]:
    return tuple(sorted(re.split(r"(?:^|, )\w+=", case.case)))
