"""Continuous benchmarking and regression checks for GPU kernel libraries.

Names are imported on first use: a worker has no pandas, and the command line must start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from warpwatch.analysis.changes import detect_changes as detect_changes
    from warpwatch.analysis.history import find_regressions as find_regressions
    from warpwatch.analysis.verdict import judge_pairs as judge_pairs
    from warpwatch.store.loading import load as load
    from warpwatch.suite.arrays import Input as Input
    from warpwatch.suite.arrays import Output as Output
    from warpwatch.suite.arrays import Workspace as Workspace
    from warpwatch.suite.case import Case as Case
    from warpwatch.suite.case import Skip as Skip
    from warpwatch.suite.case import Work as Work
    from warpwatch.suite.kernel import Kernel as Kernel
    from warpwatch.suite.kernel import rival as rival
    from warpwatch.suite.library import Library as Library
    from warpwatch.suite.tolerance import Reference as Reference
    from warpwatch.suite.tolerance import assert_close as assert_close
    from warpwatch.suite.waivers import ExpectFailure as ExpectFailure
    from warpwatch.suite.waivers import Widen as Widen

__version__ = "0.1.0"

_HOMES = {
    "Case": "suite.case",
    "ExpectFailure": "suite.waivers",
    "Input": "suite.arrays",
    "Kernel": "suite.kernel",
    "Library": "suite.library",
    "Output": "suite.arrays",
    "Reference": "suite.tolerance",
    "Skip": "suite.case",
    "Widen": "suite.waivers",
    "Work": "suite.case",
    "Workspace": "suite.arrays",
    "assert_close": "suite.tolerance",
    "detect_changes": "analysis.changes",
    "find_regressions": "analysis.history",
    "judge_pairs": "analysis.verdict",
    "load": "store.loading",
    "rival": "suite.kernel",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'warpwatch' has no attribute {name!r}")
    return getattr(import_module(f"warpwatch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
