"""Finds launches that cannot be timed behind the gate: those that synchronise, or that leave our stream."""

import time

import cupy

from warpwatch.worker.timers.gate import Gate
from warpwatch.worker.timers.stopwatch import Operands, Side

_LONGEST_WAIT = 0.05
_SHORTEST_WAIT = 1e-3
# Far more than waiting for an idle device takes.
_STRAGGLER_SECONDS = 50e-6


def synchronises(side: Side, gate: Gate, operands: Operands) -> bool:
    # Twice, since a stalled host can miss one gate.
    for _ in range(2):
        operands.reset(side)
        with gate.closed():
            side()
        cupy.cuda.runtime.deviceSynchronize()
        if not gate.gave_up:
            return False
    return True


def leaves_stream(side: Side, gate: Gate, operands: Operands) -> bool:
    return _outlasts_stream(side, operands) or _runs_behind_closed_gate(side, gate, operands)


def _outlasts_stream(side: Side, operands: Operands) -> bool:
    for _ in range(3):
        operands.reset(side)
        side()
        cupy.cuda.get_current_stream().synchronize()
        start = time.perf_counter()
        cupy.cuda.runtime.deviceSynchronize()
        if time.perf_counter() - start < _STRAGGLER_SECONDS:
            return False
    return True


def _runs_behind_closed_gate(side: Side, gate: Gate, operands: Operands) -> bool:
    operands.reset(side)
    start = time.perf_counter()
    side()
    cupy.cuda.runtime.deviceSynchronize()
    wait = min(_LONGEST_WAIT, _SHORTEST_WAIT + 2 * (time.perf_counter() - start))
    operands.poison()
    operands.reset(side)
    glimpses = operands.glimpses()
    before = [glimpse.get().tobytes() for glimpse in glimpses]
    onlooker = cupy.cuda.Stream(non_blocking=True)
    with gate.closed():
        side()
        time.sleep(wait)
        during = [glimpse.get(stream=onlooker).tobytes() for glimpse in glimpses]
    cupy.cuda.runtime.deviceSynchronize()
    return during != before and not gate.gave_up
