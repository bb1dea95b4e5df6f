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
    from warpwatch.suite.assertion import assert_close as assert_close
    from warpwatch.suite.case import Case as Case
    from warpwatch.suite.case import Skip as Skip
    from warpwatch.suite.case import Work as Work
    from warpwatch.suite.case import grid as grid
    from warpwatch.suite.kernel import Kernel as Kernel
    from warpwatch.suite.kernel import rival as rival
    from warpwatch.suite.library import Library as Library
    from warpwatch.suite.op import Op as Op
    from warpwatch.suite.tolerance import Reference as Reference
    from warpwatch.suite.tolerance import Tolerance as Tolerance
    from warpwatch.suite.waivers import AllowRace as AllowRace
    from warpwatch.suite.waivers import ExpectFailure as ExpectFailure
    from warpwatch.suite.waivers import Widen as Widen

__version__ = "0.1.0"

_NAMES = {
    "analysis.changes": ["detect_changes"],
    "analysis.history": ["find_regressions"],
    "analysis.verdict": ["judge_pairs"],
    "store.loading": ["load"],
    "suite.arrays": ["Input", "Output", "Workspace"],
    "suite.case": ["Case", "Skip", "Work", "grid"],
    "suite.kernel": ["Kernel", "rival"],
    "suite.library": ["Library"],
    "suite.op": ["Op"],
    "suite.tolerance": ["Reference", "Tolerance"],
    "suite.assertion": ["assert_close"],
    "suite.waivers": ["AllowRace", "ExpectFailure", "Widen"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(name for name, home in _HOMES.items() if home.startswith("suite."))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'warpwatch' has no attribute {name!r}")
    return getattr(import_module(f"warpwatch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
