"""The smallest change that counts, by benchmark and by cell."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pydantic import Field

from warpwatch.project.validation import Regex, Strict


class Threshold(Strict):
    percent: float = Field(gt=0, allow_inf_nan=False)
    bench: Regex = ""
    cell: str = "*"


def bench_matches(benchmark: str, case: str, pattern: str) -> bool:
    return any(re.search(pattern, name) for name in (benchmark, f"{benchmark}({case})" if case else benchmark))


def threshold_for(rules: Sequence[Threshold], cell: str, benchmark: str, case: str) -> float | None:
    """The last matching rule's threshold, as a fraction."""
    for rule in reversed(rules):
        if fnmatchcase(cell, rule.cell) and bench_matches(benchmark, case, rule.bench):
            return rule.percent / 100
    return None
