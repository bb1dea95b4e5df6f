"""Names what made a case's time change, from both sides' facts."""

from collections.abc import Collection

from warpwatch.analysis.explaining.facts import CountedLaunch, Diagnosis, Evidence, Side
from warpwatch.records import Cause

__all__ = ["CAUSE_WORDS", "CountedLaunch", "Diagnosis", "Evidence", "Side", "diagnose"]

CAUSE_WORDS: dict[Cause, str] = {
    "coalescing": "coalescing",
    "bank-conflicts": "bank conflicts",
    "traffic": "memory traffic",
    "atomics": "atomics",
    "local-memory": "local memory",
    "occupancy": "occupancy",
    "latency": "exposed latency",
    "barriers": "barriers",
    "divergence": "divergence",
    "instructions": "instructions",
    "fp64": "double precision",
    "host": "the host",
    "unknown": "cause unknown",
}


def diagnose(base: Side, head: Side, ratio: float | None, changed_costs: Collection[str] = ()) -> Diagnosis:
    """`ratio` is the head's time over the base's, or None if the time did not change.

    `changed_costs` names the metrics among the sides' `costs` that a comparison found to have changed.
    """
    costs = [Evidence(name, base.costs.get(name), head.costs.get(name)) for name in changed_costs]
    if ratio is None:
        return Diagnosis("host" if costs else None, evidence=costs)
    return Diagnosis("unknown", evidence=costs)
