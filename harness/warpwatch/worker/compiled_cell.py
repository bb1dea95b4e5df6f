"""What a worker does in a compiled cell: it imports the build's package, and launches each case to compile it."""

import sys
import traceback
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from warpwatch.suite.case import SuiteError
from warpwatch.worker.cases import Context, Entry
from warpwatch.worker.failures import as_case_error
from warpwatch.worker.triton_kernels import prepare_triton
from warpwatch.worker.triton_kernels.compiling import take_launched
from warpwatch.worker.triton_kernels.defined import has_kernels
from warpwatch.worker.triton_kernels.no_gpu import kernel_fault
from warpwatch.worker.triton_kernels.outcome import CaseOutcome

# A GPU would not have prevented these. Any other may come of CPU tensors, or of outputs that nothing has computed.
_MISTAKES = (NameError, AttributeError, TypeError, ImportError, SyntaxError, SuiteError)


class CompilingCalls:
    def __init__(self, suite: Path, context: Context) -> None:
        self._suite, self._context = suite, context
        prepare_triton(context.settings)

    def import_own(self, modules: Sequence[str], folder: str) -> list[str]:
        """Imports those of the modules that the build in that folder has, and returns their names."""
        imported = []
        for name in modules:
            package = name.partition(".")[0]
            spec = None if package in sys.stdlib_module_names or package == "__main__" else find_spec(package)
            places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
            if not any(_is_inside(place, folder) for place in places):
                continue
            try:
                import_module(name)
            except ModuleNotFoundError as error:
                if not f"{name}.".startswith(f"{error.name}."):
                    raise
            else:
                imported.append(name)
        return imported

    def has_kernels(self) -> bool:
        return has_kernels()

    def compile_case(self, entry: Entry, folder: str) -> CaseOutcome:
        take_launched()
        try:
            self._launch(entry, folder)
        except BaseException as error:  # a benchmark may raise anything
            return self._outcome(entry, error, Path(folder).parent)
        return CaseOutcome(kernels=take_launched())

    def _launch(self, entry: Entry, folder: str) -> None:
        case = entry.open(self._context, 0)
        if entry.info.setup_timeout is not None:
            case.setup_cache()
        case.setup()
        if entry.info.checked:
            case.add_build(folder)
            case.launch()
        else:
            case.sample(1)
        case.teardown()

    def _outcome(self, entry: Entry, error: BaseException, build: Path) -> CaseOutcome:
        failure = as_case_error(error, self._suite)
        if failure.scope == "suite":
            raise failure
        outcome = CaseOutcome(kernels=take_launched(), reason=failure.reason, detail=failure.detail)
        if reason := kernel_fault(error):
            return replace(outcome, reason=reason, trouble="package")
        if failure.status == "skipped":
            return replace(outcome, trouble="skip")
        if entry.info.is_test or not (entry.info.broken or isinstance(error, _MISTAKES)):
            return replace(outcome, trouble="error")
        raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
        return replace(outcome, trouble="package" if _is_inside(raised_in, build) else "suite")


def _is_inside(file: str, build: str | Path) -> bool:
    """Links are followed, since a build's environment has one to Warpwatch itself."""
    return Path(file).resolve().is_relative_to(Path(build).resolve())
