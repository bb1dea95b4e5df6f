"""Restates verdicts against a commit that is itself worse than the accepted level."""

import math
from collections.abc import Sequence
from dataclasses import replace

from warpwatch.analysis.alarms import loss
from warpwatch.analysis.night.state import Draft, Level
from warpwatch.records import CaseKey, Comparison

_ROUNDING = 1e-9


def against_level(
    draft: Draft, case: CaseKey, level: Level, rows: Sequence[Comparison], first: Sequence[Comparison]
) -> list[Comparison]:
    """`rows` are against the level's commit, and are none if that is the head. `first` are against the baseline."""
    if not level.excess:
        return list(rows)
    baseline = draft.baselines[case].commit
    if level.commit == draft.head:
        rows = [replace(row, verdict="same", ratio=1.0, low=1.0, high=1.0, base_value=row.head_value) for row in first]
    restated = []
    for row in rows:
        excess = 0.0 if row.not_compared else level.excess.get(row.metric, 0.0)
        if excess and math.isinf(excess):
            # No ratio can carry a rise from zero, which lasts for as long as the value is not zero again.
            zero = {"base_value": 0.0, "ratio": None, "low": None, "high": None}
            restated.append(replace(row, **zero, base=baseline, verdict="worse" if row.head_value else "same"))  # type: ignore[arg-type]
        else:
            restated.append(replace(_shifted(row, excess) if excess else row, base=baseline))
    return restated


def least_loss(row: Comparison) -> float:
    """The loss at the kinder end of a verdict's interval."""
    return min(loss(replace(row, ratio=end)) for end in (row.low, row.high))


def _shifted(row: Comparison, excess: float) -> Comparison:
    if row.ratio is None or row.base_value is None:
        return row
    factor = math.exp(-excess if row.higher_is_better else excess)
    low, high = (None if end is None else end * factor for end in (row.low, row.high))
    moved = replace(row, ratio=row.ratio * factor, low=low, high=high, base_value=row.base_value / factor)
    limit = math.log1p(row.threshold or 0) + _ROUNDING
    # The sampling stopped when it was clear about the commit, so the interval may be too wide to show `same`.
    if least_loss(moved) > limit:
        return replace(moved, verdict="worse")
    return replace(moved, verdict="same" if loss(moved) <= limit and row.verdict != "unsure" else "unsure")
