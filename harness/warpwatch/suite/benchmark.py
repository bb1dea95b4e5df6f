"""What every benchmark class of ours has: its cases, its version, and the methods that stock asv calls."""

import ast
import hashlib
import inspect
import textwrap
from abc import ABC
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

from warpwatch.metrics import ERROR
from warpwatch.suite.case import Case, with_hard_inputs
from warpwatch.suite.tolerance import Tolerance
from warpwatch.suite.waivers import Waiver


class Benchmark(ABC):
    cases: Sequence[Case] = ()
    waivers: Sequence[Waiver] = ()
    # A Tolerance, or a dict of them by output or by type, in place of the derived tolerance.
    tolerance: Tolerance | Mapping[str, Tolerance] | None = None
    hard_inputs: bool | Sequence[str] = False  # adds checks of each case on "shifted", "wide" and "repeated" inputs
    cache: Literal["cold", "warm"] = "cold"
    atomics = False  # the order of sums may differ from launch to launch
    timeout = 120.0  # seconds, for each step of a case
    version: str  # set it to keep one history through edits of the class

    _timed_methods: ClassVar[tuple[str, ...]] = ()  # their source makes the version
    _version_is_set = False
    _has_judge: ClassVar[bool] = False
    _times_reference: ClassVar[bool] = False  # as a rival
    # Checks a case for stock asv. The worker sets it, since a suite knows nothing of what runs it.
    _check_for_asv: ClassVar[Callable[..., Any] | None] = None

    params: list[list[Case]]
    param_names: list[str]

    def __init_subclass__(cls) -> None:
        cls._version_is_set = cls._version_is_set or "version" in vars(cls)
        if not cls._version_is_set:
            cls.version = _source_hash(cls)
        # What stock asv reads.
        cls.params = [with_hard_inputs(cls.cases, cls.hard_inputs)]
        cls.param_names = ["case"]

    def setup(self, case: Case) -> None:
        """Checks the case for stock asv, which takes only an error in `setup` as a skip."""
        if Benchmark._check_for_asv is None:
            raise RuntimeError(
                'This benchmark needs a cell. Add "plugins": [".warpwatch.plugins.asv"] and '
                '"environment_type": "warpwatch" to asv.conf.json.'
            )
        self._checked = Benchmark._check_for_asv(self, case)

    def track_error(self, case: Case) -> float:
        """Gives stock asv the share of the tolerance that the case uses."""
        return float(self._checked.share)

    def track_time(self, case: Case) -> Any:
        """Gives stock asv the device time, with its samples."""
        return self._checked.time()

    track_error.__dict__["unit"] = ERROR.unit
    track_time.__dict__["unit"] = "seconds"


def _source_hash(cls: type[Benchmark]) -> str:
    """A hash of the methods that decide what is timed, without their comments and layout."""
    digest = hashlib.sha256()
    for base in (base for base in cls.__mro__ if "_timed_methods" not in vars(base)):
        for name in cls._timed_methods:
            if (method := vars(base).get(name)) is not None:
                try:
                    digest.update(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(method)))).encode())
                except (OSError, TypeError, SyntaxError):
                    digest.update(name.encode())
    return digest.hexdigest()[:16]
