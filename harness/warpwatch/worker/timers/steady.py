"""What keeps a busy machine's other programs out of a time that is read from the host's clock."""

import ctypes
import os
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_ALL_THREADS_SHARE = 1.02
_NAP_SECONDS = 2e-4


class Preemption:
    """Takes out of a sample the time for which another program had the core.

    That time is known only if the code never waited of its own accord. Sleep, locks and disks therefore count in full.
    """

    def __init__(self) -> None:
        self._can_tell = _counts_switches()
        self.was_removed = False
        self.only_computed = False  # in the last sample, this thread never waited, and no other worked
        self._start: tuple[resource.struct_rusage, float, float] | None = None

    def start(self) -> None:
        self._start = resource.getrusage(resource.RUSAGE_THREAD), time.process_time(), time.thread_time()

    def removed_from(self, seconds: float) -> float:
        """`seconds` are the wall clock's since `start`."""
        start, self._start = self._start, None
        if start is None:
            return seconds
        cpu, of_all = time.thread_time() - start[2], time.process_time() - start[1]
        before, after = start[0], resource.getrusage(resource.RUSAGE_THREAD)
        never_waited = after.ru_nvcsw == before.ru_nvcsw and self._can_tell
        self.only_computed = never_waited and of_all < cpu * _ALL_THREADS_SHARE
        if never_waited and after.ru_nivcsw > before.ru_nivcsw and 0 < cpu < seconds:
            self.was_removed = True
            return cpu
        return seconds


def own_seconds() -> float:
    """A clock that stands still while this thread is ready to run and has no core, where Linux says so."""
    with suppress(OSError, IndexError, ValueError):
        return time.monotonic() - int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    return time.monotonic()


def _counts_switches() -> bool:
    """Some sandboxes do not. A new fork on a busy machine may have had none yet, so it is given one."""
    if not _switches():
        time.sleep(_NAP_SECONDS)
    return _switches() > 0


def _switches() -> int:
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_nvcsw + usage.ru_nivcsw


@contextmanager
def held_to(core: int) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core} & allowed or allowed)  # a container may have other cores
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def move_to(core: int) -> bool:
    """Moves this thread there, since cores differ in speed. It stays free to leave, and to use the others as well."""
    with held_to(core):
        return current_core() == core


def current_core() -> int:
    return int(_libc().sched_getcpu())


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
