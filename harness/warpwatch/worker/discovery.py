"""Finds a suite's benchmarks as asv does, and lists their cases."""

import ast
import importlib
import itertools
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Any

from asv_runner._aux import update_sys_path
from asv_runner.discovery import disc_benchmarks

from warpwatch.worker.failures import as_case_error
from warpwatch.worker.protocol import CaseError, CaseInfo, Settings

_METRICS = {"time": "time", "peakmemory": "peakmem", "memory": "mem"}
_SECONDS = ("s", "seconds")
# At import, these come from the suite's own text whichever commit is measured.
_MISTAKES = (SyntaxError, NameError)


@dataclass(frozen=True)
class Entry:
    info: CaseInfo
    benchmark: Any  # a Kernel, an asv_runner benchmark, or the CaseError of a broken module
    case: Any = None  # a Case, or the index of asv's parameter combination


def discover(suite: Path, settings: Settings) -> dict[str, Entry]:
    update_sys_path(str(suite))
    entries = list(_broken_modules(suite.name, suite))
    # The errors are in `entries` already; asv_runner would print them again.
    with redirect_stderr(StringIO()):
        benchmarks = list(disc_benchmarks(str(suite), ignore_import_errors=True))
    kernels: dict[type, tuple[str, Any]] = {}
    for benchmark in benchmarks:
        owner = getattr(benchmark.func, "__self__", None)
        if _is_kernel(owner):
            name = benchmark.name.rpartition(".")[0]
            # A class that a second module imports is one benchmark, named after its own module.
            if type(owner) not in kernels or f"{suite.name}.{name}".startswith(f"{type(owner).__module__}."):
                kernels[type(owner)] = (name, owner)
        else:
            entries += _plain_entries(benchmark)
    for name, kernel in kernels.values():
        entries += kernel_entries(name, kernel, settings)
    return {entry.info.name: entry for entry in entries}


def kernel_entries(name: str, kernel: Any, settings: Settings) -> Iterator[Entry]:
    from warpwatch.suite.case import Case
    from warpwatch.suite.waivers import ExpectFailure

    seen = set()
    for case in kernel.cases:
        if not isinstance(case, Case):
            raise CaseError("crashed", f"{name}.cases holds {case!r}: write each as Case(name=value)", scope="suite")
        if (label := repr(case)) in seen:
            raise CaseError("crashed", f"{name}.cases lists ({label}) twice: remove one", scope="suite")
        seen.add(label)
        waivers = [waiver for waiver in kernel.waivers if waiver.covers(settings.cell, label)]
        info = CaseInfo(
            benchmark=name,
            case=label,
            kind="kernel",
            version=str(kernel.version),
            timeout=kernel.timeout,
            timed=case.timed,
            library=kernel.library,
            waiver="; ".join(map(str, waivers)),
            expect_failure=any(isinstance(waiver, ExpectFailure) for waiver in waivers),
        )
        yield Entry(info, kernel, case)


def _is_kernel(owner: object) -> bool:
    # Looked up, not imported: a plain suite does not need NumPy.
    module = sys.modules.get("warpwatch.suite.kernel")
    return module is not None and isinstance(owner, module.Kernel)


def _broken_modules(name: str, suite: Path) -> Iterator[Entry]:
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        failure = as_case_error(error, suite)
        if isinstance(error, _MISTAKES) and f"({suite.name}/" in failure.reason:
            raise replace(failure, scope="suite") from None
        yield Entry(CaseInfo(benchmark=name.partition(".")[2] or name, kind="broken"), failure)
        return
    for child in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
        yield from _broken_modules(child.name, suite)


def _plain_entries(benchmark: Any) -> Iterator[Entry]:
    flags = (getattr(source, "higher_is_better", None) for source in benchmark._attr_sources)
    info = CaseInfo(
        benchmark=benchmark.name,
        kind="plain",
        metric=_METRICS.get(benchmark.type, "value"),
        unit="s" if benchmark.unit in _SECONDS else str(benchmark.unit),
        higher_is_better=bool(next((flag for flag in flags if flag is not None), False)),
        version=benchmark.version,
        timeout=benchmark.timeout,
        setup_timeout=(benchmark.setup_cache_timeout or 0) if benchmark.setup_cache_key else None,
    )
    # '1' and 1 must stay two cases, so a parameter keeps its quotes where dropping them would merge values.
    axes = [bare if len(set(bare := list(map(_unquoted, axis)))) == len(axis) else axis for axis in benchmark.params]
    for index, values in enumerate(itertools.product(*axes)):
        label = ", ".join(f"{name}={value}" for name, value in zip(benchmark.param_names, values, strict=True))
        yield Entry(replace(info, case=label), benchmark, index)


def _unquoted(text: str) -> str:
    if text[:1] not in ("'", '"'):
        return text
    try:
        return str(ast.literal_eval(text))
    except (ValueError, SyntaxError):
        return text
