"""Compares two builds of a Kernel inside one process, on the same buffers and stream."""

import itertools
import time
from collections.abc import Iterator

from warpwatch.analysis.verdict import judge_pairs, typical
from warpwatch.measure.measurement import timed_row
from warpwatch.measure.pairing.verdicts import Verdicts
from warpwatch.measure.rows import Rows
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Comparison, Result
from warpwatch.worker.protocol import CaseError, CaseInfo

ONE_PROCESS = "one process"
_FIRST_ROUNDS = 16
_SECONDS_A_CASE = 3.0
_HEAD, _BASE = 0, 1


class UnattributedError(Exception):
    """The worker died while both builds were being timed, so either may be to blame."""


def compare_in_one_process(
    worker: Supervisor, verdicts: Verdicts, info: CaseInfo, seed: int, cases: int
) -> Iterator[Result | Comparison]:
    # Head goes first, so that a faulty base cannot spoil its result.
    head = check_build(worker, verdicts.head, info, seed, load=True)
    base = check_build(worker, verdicts.base, info, seed, load=head.status != "ok")
    timings: list[Result | Comparison] = []
    if base.status == head.status == "ok" and info.timed and verdicts.head.mode != "emulated":
        try:
            timings = _time(worker, verdicts, info, cases)
            head = _check_timed(worker, verdicts.head, info, _HEAD) or head
            base = _check_timed(worker, verdicts.base, info, _BASE) or base
        except CaseError as error:
            if error.scope == "cell":
                raise
            raise UnattributedError from error
    yield from (base, head)
    yield from verdicts.of_outcomes(base, head)
    if base.status == head.status == "ok":
        yield from timings


def check_build(worker: Supervisor, rows: Rows, info: CaseInfo, seed: int, *, load: bool) -> Result:
    try:
        if load:
            worker.load(info, seed)
        worker.add_build(rows.build)
        return rows.checked(info, worker.call("check"))
    except CaseError as error:
        if error.scope == "cell":
            raise
        return rows.failed(info, error)


def _time(worker: Supervisor, verdicts: Verdicts, info: CaseInfo, cases: int) -> list[Result | Comparison]:
    started = time.monotonic()
    samples = worker.sample(_FIRST_ROUNDS)
    threshold = verdicts.threshold(info, samples.timer)
    for look in itertools.count(1):
        head, base = ([typical(launches) for launches in side] for side in samples.values)
        estimate = judge_pairs(base, head, threshold, look=look, cases=cases)
        if estimate.verdict != "unsure" or time.monotonic() - started > _SECONDS_A_CASE:
            break
        samples = samples.extended(worker.sample(len(base) // 2))
    rows = timed_row(verdicts.base, info, samples, _BASE), timed_row(verdicts.head, info, samples, _HEAD)
    how = {"pairing": ONE_PROCESS, "pairs": len(base), "seconds": time.monotonic() - started}
    return verdicts.of_pairs(info, rows[0], rows[1], estimate, **how, threshold=threshold, reason=rows[1].reason)


def _check_timed(worker: Supervisor, rows: Rows, info: CaseInfo, side: int) -> Result | None:
    try:
        worker.call("check_timed", side=side)
    except CaseError as error:
        if error.status != "wrong":
            raise
        return rows.failed(info, error)
    return None
