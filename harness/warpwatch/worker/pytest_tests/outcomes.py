"""pytest's reports, as the status and the reason of a case."""

import traceback
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from warpwatch.worker.failures import as_case_error, places_in
from warpwatch.worker.frameworks.gpu_errors import lack_of_a_gpu
from warpwatch.worker.protocol import CaseError, Settings
from warpwatch.worker.pytest_tests.layout import Layout
from warpwatch.worker.pytest_tests.waiting import gpu_waiter
from warpwatch.worker.triton_kernels.no_gpu import causes, explained

_LINES_SHOWN = 4
_LONGEST_MESSAGE = 400
_LONGEST_DETAIL = 20_000


class Outcomes:
    """A plugin for pytest."""

    def __init__(self, layout: Layout, settings: Settings) -> None:
        self._layout, self._settings = layout, settings
        self._reports: list[pytest.TestReport] = []
        self._errors: dict[int, BaseException | None] = {}  # by the id of their report
        self._latest: BaseException | None = None
        self.uncollected: dict[str, CaseError] = {}  # by the name of the file or folder

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.passed or not collector.path.is_relative_to(self._layout.root):
            return
        inner = collector.nodeid.split("::")[1:]
        name = self._layout.name_of("::".join([str(collector.path), *inner]))
        if report.skipped:
            self.uncollected[name] = _skipped(report)
        else:
            self.uncollected[name] = self.of_collection(report.call.excinfo.value, collector.path)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self._latest = self._errors[id(report)] = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        if _is_of_subtest(report):
            self._errors[id(report)] = self._latest  # it is a copy of the report that was made last

    def of_collection(self, error: BaseException, path: Path) -> CaseError:
        """A file that cannot be imported has run no test, so it is never `wrong`."""
        # pytest wraps what an import raised.
        cause = error.__cause__ if error.__cause__ and type(error).__module__.startswith("_pytest") else error
        if isinstance(cause, pytest.skip.Exception):
            return CaseError("skipped", str(cause))
        frames = cause.__traceback__
        while frames and frames.tb_next and not frames.tb_frame.f_code.co_filename.startswith(str(self._layout.root)):
            frames = frames.tb_next
        failure = self._of_error(cause.with_traceback(frames), path)
        if failure.status == "crashed":
            return replace(failure, reason=f"the tests cannot be collected: {failure.reason}")
        return failure

    def raise_unless_passed(self, item: pytest.Item) -> None:
        """Is about the test that has just run. A failure goes before a skip."""
        reports, errors = self._reports, self._errors
        self._reports, self._errors, self._latest = [], {}, None
        if wait := gpu_waiter(self._settings):
            try:
                wait()
            except Exception as fault:  # a kernel's fault shows late, and belongs to this test and not to the next
                raise self._of_error(fault, item.path) from fault
        # A subtest that is skipped leaves the others to decide.
        stopped = (r for r in reports if r.failed or (r.skipped and not _is_of_subtest(r)))
        if report := min(stopped, key=lambda report: not report.failed, default=None):
            error = errors.get(id(report))
            raise self._of_report(report, error, item) from error

    def _of_report(self, report: pytest.TestReport, error: BaseException | None, item: pytest.Item) -> CaseError:
        if report.skipped and not hasattr(report, "wasxfail"):
            return _skipped(report)
        failure = self._of_error(error, item.path) if error else CaseError("wrong", report.longreprtext)
        if failure.status == "skipped":
            return failure
        if report.skipped:
            why = report.wasxfail.removeprefix("reason: ")
            return CaseError("expected-failure", f"xfail: {why or failure.reason}")
        detail = self._shortened("\n".join(filter(None, [report.longreprtext, report.capstdout[-2000:]])))
        if report.when != "call":
            return replace(failure, reason=f"in its {report.when}: {failure.reason}", detail=detail)
        if any(kind.__name__.endswith("MemoryError") for kind in type(error).__mro__):
            return replace(failure, detail=detail)  # it says nothing of the result
        return replace(failure, status="wrong", detail=detail)

    def _of_error(self, error: BaseException, path: Path) -> CaseError:
        if needs_gpu := lack_of_a_gpu(_origins(error), self._settings):
            return needs_gpu
        # Places are shown from the parent of this folder, which is the top of the repository.
        top = self._layout.root.joinpath(*path.relative_to(self._layout.root).parts[:1])
        failure = as_case_error(error, top)
        if isinstance(error, AssertionError | pytest.fail.Exception) and not explained(error):
            lines = [line.strip() for line in str(error).splitlines() if line.strip()][:_LINES_SHOWN]
            message = " ".join(lines)[:_LONGEST_MESSAGE] or "an assertion failed"
            places = [f" ({Path(file).relative_to(top.parent)}, line {line})" for file, line in places_in(top, error)]
            failure = replace(failure, reason=message + "".join(places[:1]))
        return replace(failure, reason=self._shortened(failure.reason), detail=self._shortened(failure.detail))

    def _shortened(self, text: str) -> str:
        return text.replace(f"{self._layout.root}/", "")[-_LONGEST_DETAIL:]


def _is_of_subtest(report: pytest.TestReport) -> bool:
    return hasattr(report, "context")


def _skipped(report: pytest.TestReport) -> CaseError:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return CaseError("skipped", reason.removeprefix("Skipped").removeprefix(": ") or "the test was skipped")


def _origins(error: BaseException) -> Iterator[BaseException]:
    """`pytest.raises(match=...)` fails while it handles an error that it did not expect, which is the real cause."""
    yield from causes(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if frames and frames[-1].f_globals.get("__name__", "").startswith("_pytest."):
        yield from causes(error.__context__)
