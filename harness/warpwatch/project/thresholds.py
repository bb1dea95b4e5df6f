"""The smallest change that counts, by benchmark and by cell."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from pydantic import Field

from warpwatch.project.validation import Regex, Strict
from warpwatch.records import bench_matches


class Threshold(Strict):
    percent: float = Field(gt=0, allow_inf_nan=False)
    bench: Regex = ""
    cell: str = "*"


def threshold_for(rules: Sequence[Threshold], cell: str, benchmark: str, case: str) -> float | None:
    """The last matching rule's threshold, as a fraction."""
    for rule in reversed(rules):
        if fnmatchcase(cell, rule.cell) and bench_matches(benchmark, case, rule.bench):
            return rule.percent / 100
    return None
