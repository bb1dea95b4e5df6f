"""Reads what a benchmark's class declares, and says where that is mistaken."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from warpwatch.errors import suggestion
from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.case import SuiteError
from warpwatch.suite.tolerance import described


def bound(method: Callable[..., Any], arrays: Mapping[str, Any], *leading: Any) -> Callable[[], Any]:
    """Binds the method to those of the arrays that it names."""
    parameters = inspect.signature(method).parameters
    required = (p for p in list(parameters.values())[len(leading) :] if p.default is p.empty)
    named = [p.name for p in required if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    if unknown := next((name for name in named if name not in arrays), None):
        raise SuiteError(f"`{method.__name__}` asks for {unknown!r}, and can have {', '.join(arrays) or 'no array'}")
    if clash := next((name for name in list(parameters)[: len(leading)] if name in arrays), None):
        raise SuiteError(f"`{method.__name__}` must take {'`lib` and ' * (len(leading) > 1)}`case` before {clash!r}")
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return partial(method, *leading, **{name: one for name, one in arrays.items() if takes_all or name in parameters})


def unused_settings(benchmark: Benchmark, kind: type[Benchmark]) -> str:
    """Says what a benchmark has that looks like a setting and is none. It may be its own, so it is no error."""
    notes = []
    if benchmark.tolerance is not None and not described(benchmark.tolerance):
        notes.append("its `tolerance` is no warpwatch.Tolerance, so the derived one is used")
    has_both = any({"judge", "reference"} <= {n for n, v in vars(c).items() if v} for c in type(benchmark).__mro__)
    if benchmark._has_judge and has_both and not kind._times_reference:
        notes.append("its `judge` takes the place of its `reference`, which is not used")
    settings = [name for name in ("tolerance", "hard_inputs", "backward", "in_place") if hasattr(kind, name)]
    for name in sorted(set(dir(benchmark)) - {*dir(kind), "judge"}):
        if nearest := suggestion(name, [*settings, "judge"], 0.88):
            notes.append(f"{name!r} is no setting.{nearest}")
    return "; ".join(notes)
