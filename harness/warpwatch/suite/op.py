"""The base class of a benchmark whose operation makes its own inputs and returns its result."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from warpwatch.metrics import ERROR
from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.case import Case, Skip, Work


class Op(Benchmark):
    """An operation to check and time, in PyTorch, CuPy or NumPy."""

    backward = False  # adds the benchmark `NAME.backward`, which checks and times the gradients
    in_place = False  # it may overwrite inputs that it does not return

    _timed_methods = ("inputs", "call")
    _times_reference = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._has_judge = callable(getattr(cls, "judge", None))
        if cls._has_judge and getattr(cls.reference, "__isabstractmethod__", False):
            cls.reference = None  # type: ignore[assignment]
        for name, method in _BACKWARD_FOR_ASV.items():
            setattr(cls, name, method if cls.backward else None)

    @abstractmethod
    def inputs(self, case: Case, device: str) -> Any:
        """A tuple of arguments, or a dict of keywords. It is not timed, and the framework's generators are seeded."""

    @abstractmethod
    def call(self, *args: Any, **keywords: Any) -> Any:
        """The code under test. It returns an array, or any nest of them."""

    @abstractmethod
    def reference(self, *args: Any, **keywords: Any) -> Any:
        """The plain formula, in the same framework.

        Where several answers are right, write `judge(self, output, *inputs)` instead, which raises AssertionError at a
        wrong one.
        """

    def work(self, case: Case) -> Work:
        return Work()


def _for_asv(name: str, unit: str, read: Callable[[Any], Any]) -> Callable[[Op, Case], Any]:
    def track(self: Op, case: Case) -> Any:
        assert Benchmark._check_for_asv is not None
        try:
            return read(Benchmark._check_for_asv(self, case, ".backward"))
        except Skip:
            return float("nan")  # asv's word for a skip, once `setup` is over

    track.__name__, track.__dict__["unit"] = name, unit
    return track


_BACKWARD_FOR_ASV = {
    track.__name__: track
    for track in (
        _for_asv("track_backward_error", ERROR.unit, lambda checked: float(checked.share)),
        _for_asv("track_backward_time", "seconds", lambda checked: checked.time()),
    )
}
