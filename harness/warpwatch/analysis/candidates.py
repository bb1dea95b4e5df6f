"""Places where a series may have stepped. Generous on purpose: each one is judged afterwards."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from warpwatch.analysis.noise import Floats, noise_width

SHORTEST_LEVEL = 5  # points; anything shorter is a spike
WINDOW = 200  # no scan looks at more points at once, which keeps the cost linear
JUMP_WIDTHS = 3.5  # noise widths
RANK_SCORE = 2.2  # standard errors


def propose_cuts(values: Floats, floor: float) -> list[int]:
    """Returns sorted positions that are at least SHORTEST_LEVEL from each other and from the ends."""
    jumps = _jumps(values, floor)
    cuts = list(jumps)
    for start, end in pairwise([0, *jumps, len(values)]):
        last = start
        while True:
            stop = min(start + WINDOW, end)
            found = [cut for cut in _rank_cuts(values, start, stop) if cut >= last + SHORTEST_LEVEL]
            cuts += found
            if stop == end:
                break
            last = max(found, default=last)
            start = max(last, start + WINDOW // 2)
    return sorted(cuts)


def _jumps(values: Floats, floor: float) -> list[int]:
    """Finds sharp steps, and so short excursions, which hardly move the ranks of a long stretch."""
    span, count = SHORTEST_LEVEL, len(values)
    smooth = median_filter(values, size=span, mode="nearest")[span // 2 : count - (span - 1) // 2]
    before, after = smooth[:-span], smooth[span:]
    gaps = np.abs(after - before)
    if len(gaps) <= 2 * WINDOW:
        large = gaps > JUMP_WIDTHS * noise_width(values, floor)
    else:
        widths = [noise_width(values[start : start + WINDOW], floor) for start in range(0, len(gaps), WINDOW)]
        large = gaps > JUMP_WIDTHS * np.repeat(widths, WINDOW)[: len(gaps)]
    places = large.nonzero()[0]
    if not len(places):
        return []
    # The medians differ alike for a few points round a step; the means peak at the step itself.
    low, high = np.minimum(before, after)[places, None], np.maximum(before, after)[places, None]
    near = np.minimum(np.maximum(values[places[:, None] + np.arange(2 * span)], low), high)
    sharpness = np.abs(near[:, span:].sum(axis=1) - near[:, :span].sum(axis=1))
    taken = np.zeros(count, dtype=bool)
    cuts = []
    for cut in (places[np.argsort(-sharpness, kind="stable")] + span).tolist():
        if not taken[cut]:
            cuts.append(cut)
            taken[cut - span + 1 : cut + span] = True
    return sorted(cuts)


def _rank_cuts(values: Floats, start: int, stop: int) -> list[int]:
    """Binary segmentation by the Mann-Whitney statistic."""
    count = stop - start
    if count < 2 * SHORTEST_LEVEL:
        return []
    stretch = values[start:stop]
    ordered = np.sort(stretch)
    ranks = ordered.searchsorted(stretch, "left") + ordered.searchsorted(stretch, "right") - count
    sizes = np.arange(SHORTEST_LEVEL, count - SHORTEST_LEVEL + 1)
    scores = ranks.cumsum()[SHORTEST_LEVEL - 1 : count - SHORTEST_LEVEL] ** 2 / (sizes * (count - sizes))
    best = int(scores.argmax())
    if scores[best] * count * (count - 1) <= RANK_SCORE**2 * (ranks @ ranks):
        return []
    cut = start + SHORTEST_LEVEL + best
    return [*_rank_cuts(values, start, cut), cut, *_rank_cuts(values, cut, stop)]
