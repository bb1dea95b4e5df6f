"""The base class of a benchmark that launches a kernel on buffers which the harness owns."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeVar

import numpy as np

from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.case import Case, Work
from warpwatch.suite.library import Library

_Method = TypeVar("_Method", bound=Callable[..., Any])


def rival(name: str, *, checked: bool = True) -> Callable[[_Method], _Method]:
    """Marks a method whose work is timed beside the benchmark's own. Unless it does other work, its answer is checked.

    A Kernel's is `(self, case, **arrays)`, and returns a function to time. An Op's is like `call`.
    """

    def mark(method: _Method) -> _Method:
        method.__dict__.update(rival=name, checks_answer=checked)
        return method

    return mark


class Kernel(Benchmark):
    """An operation to check and time.

    `launch`, `reference`, `objective` and rivals receive, by name, those entries of `arrays` that they ask for.
    """

    library = ""  # a file in the build's folder; none for a Python kernel
    framework: Literal["", "torch"] = ""  # whose arrays `launch` gets; by default CuPy's on a GPU, else NumPy's
    error_function = ""  # a C function `const char* f(void)` that explains the last error code
    skip_codes: Collection[int] = ()  # error codes that mean "not supported here"
    gradients: Mapping[str, str] = {}  # output -> the input that it is the gradient of `objective` in

    _timed_methods = ("arrays", "launch")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A method of that name which takes no case is the benchmark's own helper.
        judge = getattr(cls, "judge", None)
        cls._has_judge = callable(judge) and list(inspect.signature(judge).parameters)[1:2] == ["case"]
        if cls._has_judge and getattr(cls.reference, "__isabstractmethod__", False):
            cls.reference = None  # type: ignore[assignment]

    @abstractmethod
    def arrays(self, case: Case, rng: np.random.Generator) -> Mapping[str, Any]:
        """Inputs, outputs and workspaces by name. Any other value is handed on as it is."""

    @abstractmethod
    def launch(self, lib: Library, case: Case, *args: Any, **arrays: Any) -> None:
        """Start the operation on `lib.stream`."""

    @abstractmethod
    def reference(self, case: Case, *args: Any, **inputs: Any) -> Any:
        """The plain NumPy formula for the output, or a Reference; or a dict of them by name. Floats arrive as float64.

        Where several answers are right, write `judge(self, case, ...)` instead. It asks for inputs and outputs by name,
        and raises AssertionError at a wrong answer.
        """

    def work(self, case: Case) -> Work:
        return Work()

    def objective(self, case: Case, *args: Any, **inputs: Any) -> float | None:
        """The number whose finite differences check `gradients`; None for a case that they do not apply to."""
        return None
