"""What a case asks of an emulated cell."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from warpwatch.suite.case import Case, Skip, Work
from warpwatch.worker.protocol import Settings

ORDER_VARIABLE = "WARPWATCH_EMULATOR_ORDER"
ALLOW_VARIABLE = "WARPWATCH_EMULATOR_ALLOW"
_ARRAYS_VARIABLE = "WARPWATCH_EMULATOR_ARRAYS"
_COUNTS_VARIABLE = "WARPWATCH_EMULATOR_COUNTS"
_MOST_FLOPS = 1e8
_MOST_BYTES = 16e6
_MOST_COUNTED_BYTES = 4e9  # only some blocks run, but all the inputs have to be drawn


def skip_if_too_large(case: Case, work: Work, settings: Settings) -> None:
    fits = work.flops <= _MOST_FLOPS and work.bytes <= _MOST_BYTES
    if not settings.counts and not (fits if case.emulate is None else case.emulate):
        raise Skip("too large to emulate")
    if work.bytes > _MOST_COUNTED_BYTES and not case.emulate:
        raise Skip(f"its arrays take over {_MOST_COUNTED_BYTES / 1e9:g} GB, so time a smaller case beside it")


def record_of(call: Callable[[], None]) -> str:
    """Has a PTX cell's device run a sample of the blocks that the call launches, and returns what it counted."""
    with tempfile.NamedTemporaryFile("r", dir=Path.cwd()) as file:
        os.environ[_COUNTS_VARIABLE] = file.name
        try:
            call()
        finally:
            del os.environ[_COUNTS_VARIABLE]
        return file.read()


def allow_races(settings: Settings, places: Sequence[str]) -> None:
    """Allows races at these files and lines, and at those that the cell allows, until the next call."""
    if settings.backend == "ptx":
        os.environ[ALLOW_VARIABLE] = ",".join(filter(None, [_allowed_by_the_cell(), *places]))


@cache
def _allowed_by_the_cell() -> str:
    return os.environ.get(ALLOW_VARIABLE, "")


@contextmanager
def naming_arrays(settings: Settings, places: Iterable[str]) -> Iterator[None]:
    """Tells a PTX cell's device where the arrays lie, so that it can name them, and the line of a stray access."""
    if settings.backend == "ptx":
        os.environ[_ARRAYS_VARIABLE] = " ".join(places)
    try:
        yield
    finally:
        os.environ.pop(_ARRAYS_VARIABLE, None)


@contextmanager
def threads_in_order(order: str) -> Iterator[None]:
    """The order is "forward" or "reverse"."""
    os.environ[ORDER_VARIABLE] = order
    try:
        yield
    finally:
        os.environ[ORDER_VARIABLE] = "forward"
