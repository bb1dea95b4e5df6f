"""The typed fields of rows that were written without them. Only this module reads meaning out of names and messages.

A rule's parameters are the columns that it reads. The rules describe what the first release wrote, and never change.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from warpwatch.metrics import is_rate
from warpwatch.records import Alarm, Baseline, Bisection, Comparison, Result

if TYPE_CHECKING:
    import pandas as pd

Rule = Callable[..., Any]

_BINARY_METRICS = ("registers", "scalar_registers", "spills", "scratch", "shared_memory", "code_size")
_OUR_SOURCES = ("warpwatch", "paired", "warpwatch-asv")
_TYPED_BY_HAND = ("table", "json")
_READ_DIFFERENTLY = ("table", "triton", "rocblas-hipblaslt", "google-benchmark")
_STARTED_RUN = re.compile(r"(.*)-(paired|confirmed|bisect)")
_FAILED_SIDE = re.compile(r"(base|head)(?: (wrong|expected-failure|crashed|timeout|skipped))?: ")


def _kind(benchmark: str, metric: str) -> str:
    if metric in ("build", "device") and benchmark in (metric, ""):
        return metric
    return "binary" if benchmark == "binary" and metric in _BINARY_METRICS else "case"


def _kind_of_attempt(benchmark: str, metric: str, status: str) -> str:
    return "suite" if benchmark == "suite" and status in ("crashed", "timeout") else _kind(benchmark, metric)


def _kind_of_result(benchmark: str, metric: str, status: str, source: str) -> str:
    if source not in _OUR_SOURCES:
        return "case"
    is_peak = benchmark == "peak" and metric in ("throughput", "bandwidth")
    return "peak" if is_peak else _kind_of_attempt(benchmark, metric, status)


def _derived(benchmark: str, metric: str, source: str) -> bool:
    is_peak = benchmark == "peak" and source in _OUR_SOURCES
    is_rate = metric in ("throughput", "bandwidth", "peak_share") and not is_peak and source not in _TYPED_BY_HAND
    return is_rate or bool(_rival(metric, source))


def _rival(metric: str, source: str) -> str:
    return metric.removeprefix("speedup:") if metric.startswith("speedup:") and source in _OUR_SOURCES else ""


def _outdated(metric: str, unit: str, higher_is_better: bool, source: str) -> str:
    if source in ("warpwatch", "paired", "asv") and metric == "value" and is_rate(unit) and not higher_is_better:
        return "direction"
    return "reading" if source in _READ_DIFFERENTLY else ""


def _not_compared(reason: str) -> str:
    side = _FAILED_SIDE.match(reason)
    return side[1] if side else "identical" if reason == "not run: the builds are identical" else ""


def _neutral(benchmark: str, metric: str) -> bool:
    return _kind(benchmark, metric) == "binary" and metric not in ("spills", "scratch")


def _status(reason: str, verdict: str) -> str:
    if not (side := _FAILED_SIDE.match(reason)):
        return "ok"
    # The verdict on a build named no status.
    has_failed = verdict in (("worse", "same") if side[1] == "head" else ("better",))
    return side[2] or ("build-failed" if has_failed else "skipped")


_OF_RUNS: dict[str, Rule] = {
    "purpose": lambda run: started[2] if (started := _STARTED_RUN.fullmatch(run)) else "",
    "parent_run": lambda run: started[1] if (started := _STARTED_RUN.fullmatch(run)) else "",
}
RULES: dict[type, dict[str, Rule]] = {
    Result: {
        "kind": _kind_of_result,
        "derived": _derived,
        "rival": _rival,
        "outdated": _outdated,
        "command": lambda detail: found[1] if (found := re.search(r"^Reproduce: (.*)\Z", detail, re.M | re.S)) else "",
        **_OF_RUNS,
    },
    Comparison: {"kind": _kind, "not_compared": _not_compared, "status": _status, "neutral": _neutral, **_OF_RUNS},
    Bisection: {"kind": _kind, "out_of_time": lambda reason: "budget ended" in reason},
    Baseline: {"kind": lambda benchmark: benchmark if benchmark in ("binary", "build") else "case"},
    Alarm: {"kind": _kind_of_attempt},
}


@cache
def sources_of(rule: Rule) -> list[str]:
    return list(inspect.signature(rule).parameters)


def missing_fields(row: object, given: Mapping[str, Any] | tuple[()] = ()) -> dict[str, Any]:
    """The typed fields of one record, but for those that its file has `given`."""
    rules = {name: rule for name, rule in RULES[type(row)].items() if name not in given}
    return {name: rule(*(getattr(row, source) for source in sources_of(rule))) for name, rule in rules.items()}


def missing_column(frame: "pd.DataFrame", rule: Rule) -> "pd.Series":
    """Computes one typed field for a whole table. The rule runs once for each distinct set of its sources."""
    import pandas as pd

    sources = frame[sources_of(rule)]
    groups = sources.groupby(list(sources), observed=True, sort=False, dropna=False).ngroup()
    values = pd.Series([rule(*row) for row in sources[~groups.duplicated()].itertuples(index=False)])
    return values.take(groups).set_axis(frame.index)
