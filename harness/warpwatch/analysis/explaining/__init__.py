"""Names what made a case's time change, from both sides' facts."""

from collections.abc import Collection, Sequence

from warpwatch.analysis.explaining.facts import CountedLaunch, Diagnosis, Evidence, Side
from warpwatch.analysis.explaining.figures import evidence_for
from warpwatch.analysis.explaining.from_code import causes_by_code
from warpwatch.analysis.explaining.from_counters import causes_by_counters
from warpwatch.analysis.explaining.hardware import hardware_of
from warpwatch.analysis.explaining.work import Work, counterparts, kernels_of, work_of
from warpwatch.records import Cause
from warpwatch.text import quantity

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
    if _is_between_the_kernels(base, head):
        before, after = (sum(run.launches for run in side.kernels) for side in (base, head))
        evidence = costs or [Evidence("launches", before, after)] * (before != after)
        return Diagnosis("host" if evidence else "unknown", clause=_clause(evidence), evidence=evidence)
    old, new, kernel = _where(base, head, ratio)
    hardware, (fast, slow) = hardware_of(head.arch), (old, new) if ratio > 1 else (new, old)
    causes = (causes_by_counters if old.counts and new.counts else causes_by_code)(fast, slow, hardware)
    # A cause that no figure shows is not named.
    shown = {cause: found for cause in causes if (found := list(evidence_for(cause, old, new, hardware, ratio)))}
    evidence = list(dict.fromkeys(one for found in shown.values() for one in found))
    return Diagnosis(next(iter(shown), "unknown"), kernel, _clause(evidence), [*evidence, *costs])


def _is_between_the_kernels(base: Side, head: Side) -> bool:
    """Whether the kernels' own times account for less than a quarter of the change."""
    old, new = (work_of(side, kernels_of(side)).seconds for side in (base, head))
    if not old or not new or base.seconds is None or head.seconds is None or base.seconds == head.seconds:
        return False
    return (new - old) / (head.seconds - base.seconds) < 1 / 4


def _where(base: Side, head: Side, ratio: float) -> tuple[Work, Work, str]:
    """Both sides of the kernel in which most of the change lies, with its name, or else both sides' whole work."""

    def change(pair: tuple[Work, Work]) -> float:
        return ((pair[1].seconds or 0) - (pair[0].seconds or 0)) * (1 if ratio > 1 else -1)

    named, unpaired = counterparts(base, head)
    whole = work_of(base, kernels_of(base)), work_of(head, kernels_of(head))
    pairs = [(work_of(base, old), work_of(head, new)) for old, new in named]
    # Work may have moved into a kernel that only one side has.
    if pairs and not any(unpaired) and change(most := max(pairs, key=change)) > change(whole) / 2:
        return *most, most[1].names[0]
    return *whole, whole[1].names[0] if len(whole[1].names) == 1 else ""


def _clause(evidence: Sequence[Evidence]) -> str:
    if not evidence:
        return ""
    first = evidence[0]
    name = first.name.replace("_", " ")
    return f"{quantity(first.head, first.unit)} {name}, from {quantity(first.base, first.unit)}"
