"""The smallest change that counts, by benchmark and by cell."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pydantic import Field, field_validator

from warpwatch.project.validation import Strict


class Threshold(Strict):
    percent: float = Field(gt=0, allow_inf_nan=False)
    bench: str = ""
    cell: str = "*"

    @field_validator("bench")
    @classmethod
    def _is_regex(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"this is not a regular expression ({error}). Escape brackets with \\\\.") from None
        return pattern


def threshold_for(rules: Sequence[Threshold], cell: str, benchmark: str, case: str) -> float | None:
    """The last matching rule's threshold, as a fraction."""
    for rule in reversed(rules):
        names = (benchmark, f"{benchmark}({case})")
        if fnmatchcase(cell, rule.cell) and any(re.search(rule.bench, name) for name in names):
            return rule.percent / 100
    return None
