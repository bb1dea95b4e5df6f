"""The second launch, which must give the first one's bits."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from warpwatch.worker.frameworks.arrays import count_differences
from warpwatch.worker.protocol import CaseError

KEPT_ANSWER = (
    "It is the answer of the launch before, on other contents at the same addresses: it is kept, or an input is unread"
)


def check_twice(
    launched: Callable[[bool], dict[str, float]], outputs: Callable[[], Mapping[str, Any]], *, is_emulated: bool
) -> dict[str, float]:
    """`launched` makes the first or the second launch, and judges it. `outputs` gives those that must repeat."""
    readings, first = launched(False), outputs()
    threads = ", with the threads in reverse order" if is_emulated else ""
    with while_judging(f"on the second launch{threads}: "):
        second = launched(True)
    for name, output in outputs().items():
        if name in first and (differing := count_differences(output, first[name])):
            raise CaseError(
                "wrong",
                f"{differing} elements of {name} differ between two launches on the same inputs{threads}",
                "That is a race, or a read of unwritten memory. If it sums with atomics, set `atomics = True`.",
            )
    return {metric: max(value, second.get(metric, value)) for metric, value in readings.items()}


@contextmanager
def while_judging(when: str) -> Iterator[None]:
    """Starts the reason of a wrong result with those words."""
    try:
        yield
    except CaseError as error:
        raise replace(error, reason=when + error.reason) from None
