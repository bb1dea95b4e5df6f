"""Compares two builds of a checked case inside one process, on the same buffers and stream."""

from warpwatch.measure.checking import check_and_trace
from warpwatch.measure.pairing.retries import Retries
from warpwatch.measure.pairing.timing import BASE, HEAD, Timing
from warpwatch.measure.pairing.unchanged import Unchanged
from warpwatch.measure.pairing.verdicts import Verdicts
from warpwatch.measure.rows import Rows
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Comparison, Result
from warpwatch.worker.protocol import CaseError, CaseInfo

_NOT_TIMED = "not timed on the GPU: the kernels and their launches are unchanged"


class ApartError(Exception):
    """The case has to be compared by process pairs, for the reason given."""


class HazardError(ApartError):
    """The two revisions have come to share something in the worker."""


def compare_in_one_process(
    worker: Supervisor, verdicts: Verdicts, info: CaseInfo, seed: int, cases: int, unchanged: Unchanged
) -> list[Result | Comparison]:
    retries, known = Retries(), unchanged.on_these_inputs(info)
    # Head goes first, so that a faulty base cannot spoil its result.
    while True:
        head = _check_apart(worker, verdicts.head, info, seed, unchanged, load=True)
        if known and unchanged.is_on and not info.sampled:
            base = known.rows(verdicts.base, info)
        else:
            base = _check_apart(worker, verdicts.base, info, seed, unchanged, load=head[0].status != "ok")
        if not retries.are_due({"base": base[0], "head": head[0]}):
            break
        worker.stop()
    timings: list[Result | Comparison] = []
    if base[0].status == head[0].status == "ok" and info.sampled:
        timing, is_same = Timing(worker, verdicts, info, cases), unchanged.launches_the_same(info)
        try:
            timings = [verdicts.identical(info, _NOT_TIMED)] if is_same else timing.of_the_launch()
            timings += timing.of_the_host()
            head = _check_timed(worker, verdicts.head, info, HEAD) or head
            base = _check_timed(worker, verdicts.base, info, BASE) or base
        except CaseError as error:
            raise ApartError("the worker failed with both builds in it") from error
    _refuse_hazards(worker, info, is_last=True)
    is_timed = base[0].status == head[0].status == "ok"
    return retries.noted([*verdicts.of_outcomes(base, head), *(timings if is_timed else ())])


def _check_apart(
    worker: Supervisor, rows: Rows, info: CaseInfo, seed: int, unchanged: Unchanged, *, load: bool
) -> list[Result]:
    """Checks one build, and raises if the other may have had a part in the outcome."""
    checked = check_build(worker, rows, info, seed, unchanged, load=load)
    if info.takes_revisions and worker.second_revision and checked[0].status in ("crashed", "timeout"):
        raise ApartError(f"it failed with both builds in one process: {checked[0].reason}")
    _refuse_hazards(worker, info, is_last=False)
    return checked


def _refuse_hazards(worker: Supervisor, info: CaseInfo, *, is_last: bool) -> None:
    if info.takes_revisions and worker.second_revision:
        try:
            hazard = worker.call("hazard", is_last=is_last)
        except CaseError as error:
            hazard = f"what the builds would share is unknown: {error.reason}"
        if hazard:
            raise HazardError(hazard)


def check_build(
    worker: Supervisor, rows: Rows, info: CaseInfo, seed: int, unchanged: Unchanged | None = None, *, load: bool
) -> list[Result]:
    """The rows of one build's check. The first has its status."""
    try:
        if load:
            worker.load(info, seed)
            if unchanged and (folder := unchanged.references(info)):
                worker.call("keep_references", folder=str(folder))
            if unchanged and (known := unchanged.on_these_inputs(info)):
                worker.call("trust", answer=known.trace.answer, readings=known.readings)
        worker.add_build(rows.build)
        return check_and_trace(worker, rows, info)
    except CaseError as error:
        return [rows.failed(info, error)]


def _check_timed(worker: Supervisor, rows: Rows, info: CaseInfo, side: int) -> list[Result]:
    try:
        worker.call("check_timed", side=side)
    except CaseError as error:
        if error.status != "wrong":
            raise
        return [rows.failed(info, error)]
    return []
