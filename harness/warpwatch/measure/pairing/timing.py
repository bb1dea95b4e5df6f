"""Samples two builds that are in one process, until the verdict is clear or the budget ends."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from functools import reduce

from warpwatch.measure.pairing.placement import LARGEST_BIAS, placement_bias
from warpwatch.measure.pairing.verdicts import Row, Verdicts, is_decided
from warpwatch.measure.rows import on_the_host
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Comparison
from warpwatch.worker.protocol import CaseInfo, Samples, Trace

ONE_PROCESS = "one process"
HEAD, BASE = 0, 1
_FIRST_ROUNDS = 16
_SECONDS_A_CASE, _SECONDS_NEAR_AN_ALARM = 3.0, 10.0
_FIRST_PLACEMENTS, _MOST_PLACEMENTS = 12, 40
_ROUNDS_A_PLACEMENT = 4


class Timing:
    def __init__(self, worker: Supervisor, verdicts: Verdicts, info: CaseInfo, cases: int) -> None:
        self._worker, self._verdicts, self._info, self._cases = worker, verdicts, info, cases

    def of_the_launch(self) -> list[Row]:
        """Where one address for each side cannot settle it, the code is timed at many."""
        judge = _Judge(self._verdicts, self._info, self._cases)
        in_place = _growing(self._worker.sample)
        rows = judge(next(in_place))
        if _finely_judged(rows) or not is_decided(rows):
            judge.start_budget()
            if placed := judge.until_decided(self._over_placements(), are_placements=True):
                return placed
        return rows if is_decided(rows) else judge.until_decided(in_place)

    def of_the_host(self) -> list[Row]:
        judge = _Judge(self._verdicts, on_the_host(self._info), self._cases)
        return judge.until_decided(_growing(self._worker.sample_host))

    def _over_placements(self) -> Iterator[Samples]:
        """Each placement is one round. Once all are in use, more visits make each of them finer."""
        placed: dict[int, Samples] = {}
        next_look = _FIRST_PLACEMENTS
        for visit in itertools.count():
            lap, placement = divmod(visit, _MOST_PLACEMENTS)
            if (samples := self._worker.sample_copies(_ROUNDS_A_PLACEMENT << lap, placement)) is None:
                return
            placed[placement] = (placed[placement].extended(samples) if lap else samples).as_one_round()
            if visit + 1 == next_look:
                next_look += min(next_look, _MOST_PLACEMENTS) // 2
                yield reduce(Samples.extended, placed.values())


class _Judge:
    """Counts the looks at one metric of one case, since each spends a share of the allowed error."""

    def __init__(self, verdicts: Verdicts, info: CaseInfo, cases: int) -> None:
        self._verdicts, self._info, self._cases = verdicts, info, cases
        self._looks = 0
        self._started = time.monotonic()
        self.start_budget()

    def start_budget(self) -> None:
        self._budget_started = time.monotonic()

    def __call__(self, samples: Samples, *, are_placements: bool = False) -> list[Row]:
        self._looks += 1
        how = {"pairing": ONE_PROCESS, "seconds": time.monotonic() - self._started}
        how["placements"] = len(samples.values[BASE]) if are_placements else 1
        sides = samples.of_side(BASE), samples.of_side(HEAD)
        return self._verdicts.of_samples(self._info, *sides, how, look=self._looks, cases=self._cases)

    def until_decided(self, growing: Iterator[Samples], *, are_placements: bool = False) -> list[Row]:
        rows: list[Row] = []
        for samples in growing:
            rows = self(samples, are_placements=are_placements)
            budget = (
                _SECONDS_NEAR_AN_ALARM if any(map(self._is_near_an_alarm, _finely_judged(rows))) else _SECONDS_A_CASE
            )
            if is_decided(rows) or time.monotonic() > self._budget_started + budget:
                break
        return rows

    def _is_near_an_alarm(self, row: Comparison) -> bool:
        """Whether it would be an alarm if its estimate were exact, so that more samples can make it one."""
        if not (row.ratio and row.base_value):
            return False
        trace = self._verdicts.head.traces.get(self._info.name, Trace())
        bias = placement_bias(row.base_value, trace, row.placements or 1)
        return abs(math.log(row.ratio)) > math.log1p(row.threshold or 0) + bias


def _finely_judged(rows: list[Row]) -> list[Comparison]:
    """The verdicts whose threshold is so small that an address alone could cross it."""
    return [row for row in rows if isinstance(row, Comparison) and (row.threshold or 0) < LARGEST_BIAS]


def _growing(sample: Callable[[int], Samples | None]) -> Iterator[Samples]:
    samples = sample(_FIRST_ROUNDS)
    while samples:
        yield samples
        more = sample(len(samples.values[BASE]) // 2)
        samples = more and samples.extended(more)
