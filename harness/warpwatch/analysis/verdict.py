"""A verdict from paired measurements, valid however often it is looked at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from warpwatch.records import Verdict

# The chance of any false `worse` or `better` in a whole suite, were every case exactly at its threshold.
FALSE_ALARM = 0.01
# The chance, for one case, of `same` when the change is past the threshold.
FALSE_SAME = 0.05
# Fewer pairs of a flickering value can agree by chance.
FEWEST_FOR_ALARM = 6
_FEWEST_TO_TRIM = 8
_TRIMMED = 0.2


@dataclass(frozen=True)
class Estimate:
    """`ratio` is head over base; None when the base is zero."""

    verdict: Verdict
    ratio: float | None
    low: float | None
    high: float | None


def judge_pairs(
    base: Sequence[float],
    head: Sequence[float],
    threshold: float,
    *,
    higher_is_better: bool = False,
    look: int = 1,
    cases: int = 1,
    bias: float = 0.0,
) -> Estimate:
    """`worse` or `better` when the whole interval is past the threshold, `same` when it is all inside.

    `look` counts the calls on this growing sample, and `cases` the comparisons in the suite. Look k spends
    1/(k(k+1)) of the allowed error, and those shares add up to 1. `bias` is a relative error that all the pairs may
    share, by which an alarm's interval is widened.
    """
    share = 1 / (look * (look + 1))
    limit = math.log1p(threshold)
    if in_logs := min(*base, *head) > 0:
        changes = [math.log(after / before) for before, after in zip(base, head, strict=True)]
    else:
        scale = abs(fmean(base))
        changes = [(after - before) / (scale or 1.0) for before, after in zip(base, head, strict=True)]
        limit = threshold if scale else 0.0

    def estimate(verdict: Verdict, margin: float) -> Estimate:
        if not in_logs and not scale:
            return Estimate(verdict, *[1.0 if verdict == "same" else None] * 3)
        ends = (centre, centre - margin, centre + margin)
        ratios = (math.exp(min(end, 700)) if in_logs else 1 + end for end in ends)
        return Estimate(
            verdict, *(ratio if math.isfinite(margin) or not index else None for index, ratio in enumerate(ratios))
        )

    centre, strict = centre_and_margin(changes, FALSE_ALARM * share / cases)
    strict += bias
    if abs(centre) - strict > limit and len(changes) >= FEWEST_FOR_ALARM:
        return estimate("better" if (centre > 0) == higher_is_better else "worse", strict)
    _, lenient = centre_and_margin(changes, FALSE_SAME * share)
    return estimate("same", lenient) if abs(centre) + lenient <= limit else estimate("unsure", strict)


def judge_exact(
    base: float, head: float, *, factor: float = 1.0, floor: float = 0.0, higher_is_better: bool = False
) -> Estimate:
    """The verdict on a value with no noise. A change must exceed both `factor` and `floor`."""
    verdict: Verdict = "same"
    if max(base, head) > factor * min(base, head) and abs(head - base) > floor:
        verdict = "better" if (head > base) == higher_is_better else "worse"
    ratio = head / base if base else (None if head else 1.0)
    return Estimate(verdict, ratio, ratio, ratio)


def typical(values: Sequence[float]) -> float:
    """The mean of the middle values: steady like a median, and finer than the timer's tick."""
    ordered = sorted(values)
    cut = (len(ordered) + 1) // 4
    middle = ordered[cut : len(ordered) - cut]
    return middle[0] if middle[0] == middle[-1] else fmean(middle)


def typical_ratio(base: Sequence[float], head: Sequence[float]) -> float:
    """The mean of the middle fifth of the ratios of each head time to each base time, after Hodges and Lehmann.

    A GPU stalls now and then, so a kernel's times have two peaks, between which each side's own middle wanders.
    At least half of these ratios are of two times from one peak.
    """
    changes = np.subtract.outer(np.log(head), np.log(base)).ravel()
    cut = 2 * len(changes) // 5
    changes.partition([cut, len(changes) - cut - 1])
    return math.exp(changes[cut : len(changes) - cut].mean())


def centre_and_margin(values: Sequence[float], error_rate: float) -> tuple[float, float]:
    """A trimmed mean and half its interval (Tukey and McLaughlin), so that a few spikes move neither."""
    from scipy.special import stdtrit

    ordered = sorted(values)
    count = len(ordered)
    cut = int(_TRIMMED * count) if count >= _FEWEST_TO_TRIM else 0
    kept = ordered[cut : count - cut]
    if len(kept) < 2:
        return kept[0], math.inf
    clipped = [kept[0]] * cut + kept + [kept[-1]] * cut
    middle = fmean(clipped)
    variance = math.fsum((value - middle) ** 2 for value in clipped) / (len(kept) * (len(kept) - 1))
    return fmean(kept), float(stdtrit(len(kept) - 1, 1 - error_rate / 2)) * math.sqrt(variance)
