"""Compares builds that cannot share a process. Each process has a bias of its own, so a fresh pair is one sample."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median

from warpwatch.analysis.verdict import FEWEST_FOR_ALARM, judge_pairs, typical
from warpwatch.measure.measurement import timed_row
from warpwatch.measure.pairing.verdicts import Verdicts
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Comparison, Result
from warpwatch.worker.protocol import CaseError, CaseInfo, Samples

PROCESS_PAIRS = "process pairs"
_LOOKS = (3, FEWEST_FOR_ALARM, 9, 13, 20, 30, 45)
_SECONDS_A_CASE = 30.0
# The turns that each side takes within one pair, unless they are slow. A Kernel's turn is several launches.
_TURNS = {"plain": 6, "kernel": 2}
_SECONDS_A_PAIR = 0.5
_BASE, _HEAD = 0, 1


@dataclass
class _Tally:
    info: CaseInfo
    why: str  # one process would not do
    checks: dict[int, Result] = field(default_factory=dict)
    failures: dict[int, Result] = field(default_factory=dict)
    samples: dict[int, Samples] = field(default_factory=dict)  # one round for each pair
    seconds: float = 0.0


class ProcessPairs:
    def __init__(self, base: Supervisor, head: Supervisor, verdicts: Verdicts, seed: int, cases: int) -> None:
        self._workers = (base, head)
        self._rows = (verdicts.base, verdicts.head)
        self._verdicts, self._seed, self._cases = verdicts, seed, cases

    def compare(self, cases: Mapping[CaseInfo, str], left: Callable[[float], None]) -> Iterator[Result | Comparison]:
        """Every pair serves all the cases that are still undecided. `left` hears how many cases' work remains."""
        pending = [_Tally(info, why) for info, why in cases.items()]
        pairs = 0
        while pending:
            pairs += 1
            for side in _either_order():
                self._workers[side].restart()
            expected = next((look for look in _LOOKS if look > pairs), pairs)
            for tally in list(pending):
                started = time.monotonic()
                self._measure(tally, first=pairs == 1)
                # One run of a program serves all its cases, and uses up the time of all.
                for payer in [each for each in pending if each.info.program == tally.info.program != ""] or [tally]:
                    payer.seconds += time.monotonic() - started
                left(len(pending) * (1 - pairs / expected))
                if (rows := self._conclusion(tally, pairs)) is not None:
                    pending.remove(tally)
                    yield from rows

    def _measure(self, tally: _Tally, *, first: bool) -> None:
        info = tally.info
        taken: dict[int, list[Samples]] = {_BASE: [], _HEAD: []}

        def on_each(step: Callable[[int, Supervisor], object]) -> None:
            for side in _either_order():
                try:
                    if side not in tally.failures:
                        step(side, self._workers[side])
                except CaseError as error:
                    if error.scope == "cell":
                        raise
                    tally.failures[side] = self._rows[side].failed(info, error)

        on_each(lambda _, worker: worker.load(info, self._seed))
        if info.kind == "kernel":
            on_each(lambda side, worker: worker.add_build(self._rows[side].build))
            if first:
                on_each(
                    lambda side, worker: tally.checks.update(
                        {side: self._rows[side].checked(info, worker.call("check"))}
                    )
                )
            if tally.failures or not self._is_timed(info):
                return
        deadline = time.monotonic() + _SECONDS_A_PAIR
        for turn in range(_TURNS.get(info.kind, 1) if info.metric == "time" else 1):
            if turn < 2 or time.monotonic() < deadline:
                on_each(lambda side, worker: taken[side].append(worker.sample(1)))
        if info.kind == "kernel" and first:
            on_each(lambda _, worker: worker.call("check_timed", side=0))
        on_each(lambda _, worker: worker.call("unload"))
        for side in taken.keys() - tally.failures.keys():
            last = taken[side][-1]
            values = [value for samples in taken[side] for value in samples.values[0][0]]
            pair = Samples(values=[[values]], timer=last.timer, note=last.note, clock_mhz=last.clock_mhz)
            tally.samples[side] = tally.samples[side].extended(pair) if side in tally.samples else pair

    def _conclusion(self, tally: _Tally, pairs: int) -> list[Result | Comparison] | None:
        info, verdicts = tally.info, self._verdicts
        if tally.failures or not self._is_timed(info):
            base, head = (self._outcome(tally, side) for side in (_BASE, _HEAD))
            return [base, head, *verdicts.of_outcomes(base, head)]
        # Emulated time never gates, so it is not worth a long look.
        spent = tally.seconds > _SECONDS_A_CASE or (verdicts.head.mode == "emulated" and info.unit == "s")
        is_last = pairs == _LOOKS[-1] or (spent and pairs >= FEWEST_FOR_ALARM)
        if pairs not in _LOOKS and not is_last:
            return None
        centre = typical if info.kind == "kernel" else median
        base_values, head_values = ([centre(pair) for pair in tally.samples[side].values[0]] for side in (_BASE, _HEAD))
        threshold = verdicts.threshold(info, tally.samples[_HEAD].timer)
        look = 1 + sum(earlier < pairs for earlier in _LOOKS)
        estimate = judge_pairs(
            base_values, head_values, threshold, higher_is_better=info.higher_is_better, look=look, cases=self._cases
        )
        if estimate.verdict == "unsure" and not is_last:
            return None
        base, head = (timed_row(self._rows[side], info, tally.samples[side], 0) for side in (_BASE, _HEAD))
        how = {"pairing": PROCESS_PAIRS, "pairs": pairs, "seconds": tally.seconds, "threshold": threshold}
        reason = "; ".join(filter(None, (tally.why, head.reason)))
        checks = [tally.checks[_BASE], tally.checks[_HEAD]] if tally.checks else []
        check_verdicts = verdicts.of_outcomes(*checks) if checks else ()
        return [*checks, *check_verdicts, *verdicts.of_pairs(info, base, head, estimate, **how, reason=reason)]

    def _outcome(self, tally: _Tally, side: int) -> Result:
        known = tally.failures.get(side) or tally.checks.get(side)
        return known or timed_row(self._rows[side], tally.info, tally.samples[side], 0)

    def _is_timed(self, info: CaseInfo) -> bool:
        return info.kind != "kernel" or (info.timed and self._verdicts.head.mode != "emulated")


def _either_order() -> list[int]:
    return random.SystemRandom().sample((_BASE, _HEAD), 2)
