"""The calls that a worker answers. It holds one case at a time, and hands any call that it lacks on to that case."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpwatch.selection import is_inside
from warpwatch.worker.cases import Context, Entry, OpenCase
from warpwatch.worker.discovery import discover
from warpwatch.worker.protocol import CaseError, CaseInfo, Settings

if TYPE_CHECKING:
    from warpwatch.worker.triton_kernels.calls import CompilingCalls
    from warpwatch.worker.triton_kernels.outcome import CaseOutcome


class Service:
    def __init__(self, suite: Path, settings: Settings) -> None:
        self._suite = suite
        self._context = Context(settings)
        self._case: OpenCase | None = None

    def answer(self, call: str, arguments: dict[str, Any]) -> Any:
        return getattr(self if hasattr(Service, call) else self._case, call)(**arguments)

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return discover(self._suite, self._context.settings)

    def cases(self) -> list[CaseInfo]:
        return [entry.info for entry in self._entries.values()]

    def setup_cache(self, name: str) -> None:
        self._entry(name).open(self._context, 0).setup_cache()

    def load(self, name: str, seed: int) -> None:
        self._case = None  # so that its memory is free before the next case takes its own
        self._case = case = self._entry(name).open(self._context, seed)
        case.setup()

    def peak(self, dtype: str | None) -> float | None:
        """The device's ceiling: bytes a second for None, and otherwise flops a second in that type."""
        return self._context.device.peak(dtype)

    def unload(self) -> None:
        case, self._case = self._case, None
        if case:
            case.teardown()

    @cached_property
    def _compiling(self) -> "CompilingCalls":
        from warpwatch.worker.triton_kernels.calls import CompilingCalls

        return CompilingCalls(self._suite, self._context)

    def import_own(self, modules: list[str], folder: str) -> list[str]:
        return self._compiling.import_own(modules, folder)

    def has_triton_kernels(self) -> bool:
        return self._compiling.has_kernels()

    def compile_case(self, name: str, folder: str) -> "CaseOutcome":
        return self._compiling.compile_case(self._entry(name), folder)

    def close(self) -> None:
        self._context.cleanups.close()

    def _entry(self, name: str) -> Entry:
        if name in self._entries:
            return self._entries[name]
        for module, entry in self._entries.items():
            if entry.info.broken and (is_inside(name, module) or module == self._suite.name):
                return entry
        raise CaseError("skipped", "the suite has no such case with this build", absent=True)
