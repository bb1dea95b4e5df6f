"""Which way is better, for imported values whose files do not say."""

from collections.abc import Sequence
from typing import Literal

from warpwatch.project.validation import Regex, Strict
from warpwatch.records import CaseKey
from warpwatch.selection import case_matches


class Direction(Strict):
    bench: Regex
    better: Literal["higher", "lower"]


def stated_direction(rules: Sequence[Direction], case: CaseKey) -> str:
    """That of the last rule that matches, or an empty string."""
    return next((rule.better for rule in reversed(rules) if case_matches(case, rule.bench)), "")
