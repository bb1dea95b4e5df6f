"""Runs under a profiler, and shows it one warmed-up launch of each chosen case. Nothing is checked."""

import argparse
import fcntl
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from warpwatch.worker.cases import Context, Entry
from warpwatch.worker.cases._timed import TimedCase
from warpwatch.worker.discovery import discover
from warpwatch.worker.failures import as_case_error
from warpwatch.worker.protocol import CaseError, Settings
from warpwatch.worker.recovery import make_room

# On CUDA a case's launch lies in an NVTX range with this name and the case's number.
RANGE = "warpwatch-case-"
# On ROCm it follows this kernel, whose grid is FIRST_MARK plus the case's number, and ends at one with a grid of 1.
MARK, FIRST_MARK = "warpwatch_mark", 2
# Nsight Compute replays each kernel several times, so it is told to pass over those that start later than this.
SECONDS_A_CASE = 2.5


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("turns", type=Path, help="a file that is locked while this process uses the GPU")
    parser.add_argument("outcomes", type=Path, help="gets a line for each case: its failure, or an empty string")
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    settings = replace(Settings.from_environment(), tests=())  # they are slow to list
    entries = discover(arguments.suite, settings)
    context = Context(settings)
    context.device.synchronize()
    for number, name in enumerate(arguments.names):
        with arguments.turns.open() as turns, arguments.outcomes.open("a") as outcomes:
            fcntl.flock(turns, fcntl.LOCK_EX)
            try:
                _show(entries.get(name), context, arguments.seed, number)
                failure = ""
            except Exception as error:
                failure = as_case_error(error, arguments.suite).reason or type(error).__name__
            print(json.dumps(failure), file=outcomes)


def _show(entry: Entry | None, context: Context, seed: int, number: int) -> None:
    make_room(context.settings)
    case = entry and entry.open(context, seed)
    if not isinstance(case, TimedCase):
        raise CaseError("skipped", "only the suite's Kernels and Ops are counted")
    case.add_build(Path(os.environ["WARPWATCH_BUILD"]))
    case.warm_up()
    case.launch()
    side = case.sides()[-1]
    case.operands().reset(side)
    context.device.synchronize()
    with _between_marks(context, number) if context.settings.backend == "rocm" else _in_range(number):
        side()
        context.device.synchronize()


@contextmanager
def _in_range(number: int) -> Iterator[None]:
    from cupy.cuda import nvtx, runtime

    # Unlike a pushed range, this kind holds the launches of other threads too, such as a backward pass's.
    identity = nvtx.RangeStart(f"{RANGE}{number}", None)
    deadline = threading.Timer(SECONDS_A_CASE, runtime.profilerStop)
    runtime.profilerStart()
    deadline.start()
    try:
        yield
    finally:
        deadline.cancel()
        deadline.join()
        runtime.profilerStop()
        nvtx.RangeEnd(identity)


@contextmanager
def _between_marks(context: Context, number: int) -> Iterator[None]:
    """rocprofv3 counts every kernel of the process in one pass, and leaves the caches as they are."""
    from warpwatch.worker.timers.flush import cache_flush
    from warpwatch.worker.timers.kernels import kernel

    if not context.settings.warm:
        cache_flush()()
    kernel("mark")((FIRST_MARK + number,), (1,), ())
    context.device.synchronize()
    try:
        yield
    finally:
        kernel("mark")((1,), (1,), ())
        context.device.synchronize()


if __name__ == "__main__":
    main()
