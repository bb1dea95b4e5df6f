"""The calls that a worker answers. It holds one case at a time."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpwatch.worker.cases.plain import PlainCase
from warpwatch.worker.discovery import Entry, discover
from warpwatch.worker.protocol import CaseError, CaseInfo, Samples, Settings

if TYPE_CHECKING:
    from warpwatch.worker.cases.kernel import KernelCase
    from warpwatch.worker.device import Device


class Service:
    def __init__(self, suite: Path, settings: Settings) -> None:
        self._suite = suite
        self._settings = settings
        self._scratch = Path.cwd()
        self._plain: PlainCase | None = None
        self._loaded_kernel: KernelCase | None = None

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return discover(self._suite, self._settings)

    @cached_property
    def _device(self) -> "Device":
        from warpwatch.worker.device import open_device

        return open_device(self._settings)

    @property
    def _kernel(self) -> "KernelCase":
        assert self._loaded_kernel is not None, "load a case first"
        return self._loaded_kernel

    def cases(self) -> list[CaseInfo]:
        return [entry.info for entry in self._entries.values()]

    def setup_cache(self, name: str) -> None:
        if (entry := self._entry(name)).info.kind == "plain":
            PlainCase(entry.benchmark, entry.case, self._scratch, self._settings).setup_cache()

    def load(self, name: str, seed: int) -> None:
        """Make a Kernel's arrays, or run a plain benchmark's setup."""
        self._plain = self._loaded_kernel = None
        entry = self._entry(name)
        if entry.info.kind == "broken":
            raise entry.benchmark
        if entry.info.kind == "plain":
            self._plain = PlainCase(entry.benchmark, entry.case, self._scratch, self._settings)
            self._plain.setup()
        else:
            from warpwatch.worker.cases.kernel import KernelCase

            self._loaded_kernel = KernelCase(entry.benchmark, entry.case, self._device, self._settings, seed)

    def add_build(self, folder: str) -> None:
        self._kernel.add_build(Path(folder))

    def check(self) -> float:
        """Of the build added last: the share of the tolerance that it uses."""
        return self._kernel.check()

    def rivals(self) -> list[str]:
        return list(self._kernel.rivals())

    def use_rival(self, name: str) -> None:
        self._kernel.use_rival(name)

    def sample(self, rounds: int) -> Samples:
        """With no rounds, a plain benchmark is measured whole, as asv would."""
        return self._plain.sample(rounds) if self._plain else self._kernel.sample(rounds)

    def check_timed(self, side: int) -> None:
        self._kernel.check_timed(side)

    def work(self) -> dict[str, Any]:
        return self._kernel.work()

    def peak(self, dtype: str | None) -> float | None:
        """Bytes a second for None; else flops a second in that type."""
        return self._device.peak(dtype)

    def unload(self) -> None:
        plain, self._plain, self._loaded_kernel = self._plain, None, None
        if plain:
            plain.teardown()

    def _entry(self, name: str) -> Entry:
        if name in self._entries:
            return self._entries[name]
        for module, entry in self._entries.items():
            if entry.info.kind == "broken" and (name.startswith(f"{module}.") or module == self._suite.name):
                return entry
        raise CaseError("skipped", "the suite has no such case with this build")
