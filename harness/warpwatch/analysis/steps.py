"""Judges the candidate steps of a series against its own noise, and drops the weakest until the rest convince."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from warpwatch.analysis.candidates import SHORTEST_LEVEL, propose_cuts
from warpwatch.analysis.lookalikes import Step, is_drift, without_lookalikes
from warpwatch.analysis.noise import Floats, Noise, calm_width, median, shift

EVIDENCE = 1.0  # the log likelihood ratio, averaged over positions, that a step needs
WILD_PENALTY = 2.0  # more evidence where there are spikes, which come in clusters
SHORT_PENALTY = 25.0  # more evidence for a short level: this over its length
VAGUE_PENALTY = 3.0  # more evidence for a step that could be anywhere
SLIGHT_PENALTY = 16.0  # more evidence for a step that is no larger than the level's own wandering
SLIGHT_POINTS = 100  # over fewer points, wandering gathers less evidence, and the penalty is less in proportion
WANDER = (0.75, 1.2)  # noise widths by which a level moves unprompted, in tame and in wild noise
ROUGH_SHARE = 0.35  # of a level's own noise, that the width it is judged by must reach
NEAR = 5  # points; a step placed this closely is not vague
WARM_UP = 8  # a history's first few points are often taken while its machine is still being set up
REACH = 150  # points on each side that a step is judged by
_NOISE_BLOCK = 128
_OFFSETS = np.linspace(-0.75, 0.75, 11)
_SPREAD = np.array([0.025, 0.5, 0.975])


def find_steps(values: Floats, floor: float, least_step: float, logarithmic: bool) -> list[Step]:
    """`floor` is the least noise that `values` are taken to have; `least_step` is a fraction of the level."""
    cuts = propose_cuts(values, floor) if len(values) >= 2 * SHORTEST_LEVEL else []
    steps: list[Step] = []
    # False cuts hide some of the noise, so it is fitted a second time, once they are gone.
    for _ in range(2):
        steps = _Judge(values, cuts, floor, least_step, logarithmic).prune(cuts) if cuts else []
        kept = [step.position for step in steps]
        if kept == cuts:
            break
        cuts = kept
    return steps


class _Judge:
    def __init__(self, values: Floats, cuts: list[int], floor: float, least_step: float, logarithmic: bool) -> None:
        self._values, self._floor, self._least_step, self._logarithmic = values, floor, least_step, logarithmic
        self._noises: dict[int, Noise] = {}
        self._judged: dict[tuple[int, int, int], Step] = {}
        self._residuals = values.copy()
        for start, stop in pairwise([*cuts, len(values)]):
            self._residuals[start:stop] -= shift(self._residuals[max(start - REACH, 0) : start], values[start:stop])

    def prune(self, cuts: list[int]) -> list[Step]:
        while cuts:
            edges = [0, *cuts, len(self._values)]
            judged = [self._judge(*edges[index : index + 3]) for index in range(len(cuts))]
            evidence = [np.inf, *(step.evidence for step in judged), np.inf]
            if min(evidence) >= EVIDENCE:
                steps = _spaced(judged)
                lasting = without_lookalikes(steps, self._values)
                if len(lasting) == len(steps):
                    return steps
                cuts = [step.cut for step in sorted(lasting, key=lambda step: step.cut)]
                continue
            # Dropping a cut lengthens its neighbours' levels, so only the weakest among neighbours goes. Rounding
            # and alternation break ties, or a long row of ever weaker cuts would lose just one in each round.
            ranks = [(np.floor(own), index % 2) for index, own in enumerate(evidence)]
            cuts = [
                cut
                for index, cut in enumerate(cuts, 1)
                if evidence[index] >= EVIDENCE
                or any(evidence[other] < EVIDENCE and ranks[other] < ranks[index] for other in (index - 1, index + 1))
            ]
        return []

    def _noise_at(self, position: int) -> Noise:
        """Noise changes over a long history, so each block of it has its own."""
        block = min(position // _NOISE_BLOCK, max(len(self._values) // _NOISE_BLOCK - 1, 0))
        if block not in self._noises:
            start = max(block * _NOISE_BLOCK - _NOISE_BLOCK // 2, 0)
            self._noises[block] = Noise.fit(self._residuals[start : (block + 2) * _NOISE_BLOCK], self._floor)
        return self._noises[block]

    def _judge(self, start: int, cut: int, stop: int) -> Step:
        key = (max(start, cut - REACH), cut, min(stop, cut + REACH))
        if key not in self._judged:
            self._judged[key] = self._weigh(*key)
        return self._judged[key]

    def _weigh(self, start: int, cut: int, stop: int) -> Step:
        """Weighs two levels against one, with the step anywhere between the neighbouring cuts."""
        values, sides = self._values[start:stop], (self._values[start:cut], self._values[cut:stop])
        before, after = map(median, sides)
        least = self._least_step * (1 if self._logarithmic else max(abs(before), abs(after)))
        if abs(after - before) <= least / 2:
            return Step(cut, cut, cut, cut, -10)
        noise = self._noise_at(cut)
        roughness = ROUGH_SHARE * max(map(calm_width, sides))
        if roughness > noise.width:  # a burst of noise is not a row of little steps
            noise = replace(noise, width=roughness)
        levels = np.concatenate([noise.level(side) + _OFFSETS * noise.width for side in sides])
        sums = noise.log_likelihood(values, levels).cumsum(axis=1)
        left = sums[:, SHORTEST_LEVEL - 1 : -SHORTEST_LEVEL]
        gains = left.max(axis=0) + (sums[:, -1:] - left).max(axis=0) - sums[:, -1].max()
        peak = float(gains.max())
        mass = np.exp(gains - peak).cumsum()
        evidence = peak / noise.memory + float(np.log(mass[-1] / max(len(mass), 50))) - WILD_PENALTY * noise.wildness
        if evidence < EVIDENCE:
            return Step(cut, cut, cut, cut, evidence)

        earliest, middle, latest = mass.searchsorted(mass[-1] * _SPREAD).tolist()
        near = mass[min(middle + NEAR, len(mass) - 1)] - (mass[middle - NEAR - 1] if middle > NEAR else 0)
        split = SHORTEST_LEVEL + middle
        evidence -= SHORT_PENALTY / min(split, len(values) - split) + VAGUE_PENALTY * float(1 - near / mass[-1])
        size = shift(values[:split], values[split:])
        # Runs are not quite independent, so many points do not make a slight shift as sure as it seems.
        wander = noise.jitter * (WANDER[0] + (WANDER[1] - WANDER[0]) * noise.wildness)
        evidence -= SLIGHT_PENALTY * min(len(values) / SLIGHT_POINTS, 1) / (1 + (size / wander) ** 4)
        warming_up = start + split < WARM_UP and len(self._values) > 4 * WARM_UP
        if evidence >= EVIDENCE and (
            abs(size) < least or warming_up or is_drift((values[:split], values[split:]), 0, noise.width)
        ):
            evidence = EVIDENCE - 0.01
        first = start + SHORTEST_LEVEL
        return Step(cut, first + middle, first + earliest, first + latest, evidence, before, before + size, least)


def _spaced(steps: list[Step]) -> list[Step]:
    """Keeps the more convincing of two cuts that have moved on to the same step."""
    kept: list[Step] = []
    for step in sorted(steps, key=lambda step: step.position):
        if not kept or step.position >= kept[-1].position + SHORTEST_LEVEL:
            kept.append(step)
        elif step.evidence > kept[-1].evidence:
            kept[-1] = step
    return kept
