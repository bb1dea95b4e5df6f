"""The base class of a GPU benchmark."""

import ast
import hashlib
import inspect
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from warpwatch.suite.case import Case, Work
from warpwatch.suite.library import Library
from warpwatch.suite.waivers import Waiver

_Method = TypeVar("_Method", bound=Callable[..., Any])


def rival(name: str) -> Callable[[_Method], _Method]:
    """Marks a method `(self, case, **arrays)` that returns a function to time beside `launch`, on a GPU."""

    def mark(method: _Method) -> _Method:
        method.__dict__["rival"] = name
        return method

    return mark


class Kernel(ABC):
    """An operation to check and time.

    `launch`, `reference`, `objective` and rivals receive, by name, those entries of `arrays` that they ask for.
    """

    cases: Sequence[Case] = ()
    library = ""  # a file in the build's folder; none for a Python kernel
    framework: Literal["", "torch"] = ""  # whose arrays `launch` gets; by default CuPy's on a GPU, else NumPy's
    error_function = ""  # a C function `const char* f(void)` that explains the last error code
    skip_codes: Collection[int] = ()  # error codes that mean "not supported here"
    cache: Literal["cold", "warm"] = "cold"
    atomics = False  # the order of sums may differ from launch to launch
    gradients: Mapping[str, str] = {}  # output -> the input that it is the gradient of `objective` in
    waivers: Sequence[Waiver] = ()
    timeout = 120.0  # seconds, for each step of a case
    version: str  # set it to keep one history through edits of the class

    @abstractmethod
    def arrays(self, case: Case, rng: np.random.Generator) -> Mapping[str, Any]:
        """Inputs, outputs and workspaces by name. Any other value is handed on as it is."""

    @abstractmethod
    def launch(self, lib: Library, case: Case, *args: Any, **arrays: Any) -> None:
        """Start the operation on `lib.stream`."""

    @abstractmethod
    def reference(self, case: Case, *args: Any, **inputs: Any) -> Any:
        """A Reference for the output, or a dict of them by name. Float inputs arrive as float64."""

    def work(self, case: Case) -> Work:
        return Work()

    def objective(self, case: Case, *args: Any, **inputs: Any) -> float | None:
        """The number whose finite differences check `gradients`; None for a case that they do not apply to."""
        return None

    def __init_subclass__(cls) -> None:
        if "version" not in vars(cls) and not getattr(cls, "_version_is_set", False):
            cls.version = _source_hash(cls)
        else:
            cls._version_is_set = True
        # What stock asv reads.
        cls.params = [list(cls.cases)]
        cls.param_names = ["case"]

    _version_is_set: bool
    params: list[list[Case]]
    param_names: list[str]

    def setup(self, case: Case) -> None:
        """For stock asv, which takes only an error in `setup` as a skip."""
        from warpwatch.worker.asv_bridge import CheckedCase

        self._checked = CheckedCase(self, case)

    def track_error(self, case: Case) -> float:
        """For stock asv: the share of the tolerance used."""
        return self._checked.share

    def track_time(self, case: Case) -> Any:
        """For stock asv: device time, with its samples."""
        return self._checked.time()

    track_error.__dict__["unit"] = "share of tolerance"
    track_time.__dict__["unit"] = "seconds"


def _source_hash(cls: type) -> str:
    """Of the methods that decide what is timed, without their comments and layout. Adding a case changes nothing."""
    digest = hashlib.sha256()
    for base in cls.__mro__:
        for name in ("arrays", "launch"):
            if base is not Kernel and (method := vars(base).get(name)) is not None:
                try:
                    digest.update(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(method)))).encode())
                except (OSError, TypeError, SyntaxError):
                    digest.update(name.encode())
    return digest.hexdigest()[:16]
