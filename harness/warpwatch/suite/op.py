"""The base class of a benchmark whose operation makes its own inputs and returns its result."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.case import Case, Work


class Op(Benchmark):
    """An operation to check and time, in PyTorch, CuPy or NumPy."""

    backward = False  # adds the benchmark `NAME.backward`, which checks and times the gradients
    cache: Literal["cold", "warm"] = "cold"
    atomics = False  # the order of sums may differ from launch to launch
    in_place = False  # it may overwrite inputs that it does not return

    _timed_methods = ("inputs", "call")
    _has_judge: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._has_judge = callable(getattr(cls, "judge", None))
        if cls._has_judge and getattr(cls.reference, "__isabstractmethod__", False):
            cls.reference = None  # type: ignore[assignment]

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
