"""What a case asks of an emulated cell."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from warpwatch.suite.case import Case, Skip, Work

ORDER_VARIABLE = "WARPWATCH_EMULATOR_ORDER"
_MOST_FLOPS = 1e8
_MOST_BYTES = 16e6


def skip_if_too_large(case: Case, work: Work) -> None:
    fits = work.flops <= _MOST_FLOPS and work.bytes <= _MOST_BYTES
    if not (fits if case.emulate is None else case.emulate):
        raise Skip("too large to emulate")


@contextmanager
def threads_in_order(order: str) -> Iterator[None]:
    """The order is "forward" or "reverse"."""
    os.environ[ORDER_VARIABLE] = order
    try:
        yield
    finally:
        os.environ[ORDER_VARIABLE] = "forward"
