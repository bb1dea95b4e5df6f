"""The calls that a worker answers. It holds one case at a time, and hands any call that it lacks on to that case."""

import os
import random
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import warpwatch.worker.quick_start  # noqa: F401 (it comes before all that imports asv_runner)
from warpwatch.selection import is_inside
from warpwatch.worker.cases import CheckedCase, Context, Entry, OpenCase
from warpwatch.worker.discovery import discover
from warpwatch.worker.emulation import allow_races
from warpwatch.worker.failures import as_case_error
from warpwatch.worker.hazards import Footprint, Hazards
from warpwatch.worker.installation import Installation
from warpwatch.worker.preloading import Imports, can_fork
from warpwatch.worker.protocol import CaseError, CaseInfo, Settings
from warpwatch.worker.recovery import (
    can_ask_the_device,
    forget,
    free_memory,
    held_bytes,
    is_ordinary,
    is_sound,
    make_room,
)
from warpwatch.worker.revisions import Revisions
from warpwatch.worker.serving import AnsweredError, Server
from warpwatch.worker.timers.steady import own_seconds
from warpwatch.worker.triton_kernels.no_gpu import note_tensor_for_a_gpu
from warpwatch.worker.variables import variables_set

if TYPE_CHECKING:
    from warpwatch.worker.compiled_cell import CompilingCalls
    from warpwatch.worker.triton_kernels.outcome import CaseOutcome


def work(suite: Path) -> NoReturn:
    """Serves the supervisor on the standard streams, and then ends the process."""
    server = Server()
    service = Service(server, suite, Settings.from_environment())
    server.serve(service.reply_to, service.news)
    try:
        service.close()
    finally:
        os._exit(0)  # a benchmark's threads must not keep it alive


class Service:
    def __init__(self, server: Server, suite: Path, settings: Settings) -> None:
        self._server, self._suite = server, suite
        self._unwanted: list[str] = []
        self._context = Context(settings)
        self._case: OpenCase | None = None
        self._info: CaseInfo | None = None
        self._import_seconds = 0.0
        self._held = 0  # bytes on the GPU before the case
        self._hazards: Hazards | None = None
        self._imports, self._variables = Imports(), variables_set()
        self._names: list[str] = []  # of the build's top-level modules

    def reply_to(self, call: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"value": self._answer(call, arguments)}
        except AnsweredError:
            raise
        except BaseException as error:  # a benchmark may raise anything, SystemExit too
            failure = as_case_error(error, self._suite)
            if failure.status != "crashed":
                survivable = is_sound(self._context.settings)  # a test that meets a fault is `wrong`
            else:
                forget(error)
                survivable = bool(self._info) and is_ordinary(error) and self._recover()
            return {"error": replace(failure, survivable=survivable).fields()}

    def _answer(self, call: str, arguments: dict[str, Any]) -> Any:
        return getattr(self if hasattr(Service, call) else self._case, call)(**arguments)

    def news(self) -> dict[str, list[str]]:
        """What decides which packages the next worker's parent can import for it."""
        return {"imported": self._imports.take_new(), "variables": list(self._variables), "names": self._names}

    def _recover(self) -> bool:
        """Drops the case that has failed, and says whether the process is as sound as before it."""
        with suppress(Exception):
            self.unload()
            settings = self._context.settings
            return can_ask_the_device(settings) and is_sound(settings) and free_memory(settings, self._held)
        return False

    def begin(self, installation: dict[str, Any], second: dict[str, Any] | None, unwanted: list[str]) -> None:
        """Comes first. `second` is another build, whose Python code this process may have to run too."""
        self._unwanted = unwanted
        own = Installation(**installation)
        self._names = sorted(own.module_names())
        if second:
            self._context.revisions = Revisions(self._suite, unwanted, own, Installation(**second))

    @cached_property
    def _discovery(self) -> dict[str, Entry] | CaseError:
        """It is tried once, since a second try would meet modules that are half imported."""
        if self._context.revisions:
            self._hazards = Hazards(self._context.revisions)
        started = own_seconds()
        try:
            return discover(self._suite, self._context.settings, self._unwanted)
        except BaseException as error:
            return as_case_error(error, self._suite)
        finally:
            self._import_seconds = own_seconds() - started

    @property
    def _entries(self) -> dict[str, Entry]:
        if isinstance(self._discovery, CaseError):
            raise self._discovery
        return self._discovery

    def cases(self) -> list[CaseInfo]:
        return [entry.info for entry in self._entries.values()]

    def import_seconds(self) -> float:
        """How long the suite's import took, without the time for which other programs had the core."""
        return self._import_seconds

    def footprint(self) -> Footprint:
        assert self._hazards
        return self._hazards.footprint()

    def hazard(self, is_last: bool) -> str:
        """Says what the revisions in this process have come to share, or returns an empty string."""
        return self._hazards.found(is_last=is_last) if self._hazards else ""

    def fork(self) -> bool:
        """If it says yes, a copy of this process answers until `leave`, and what the cases do to it goes with it."""
        if not can_fork():
            return False
        generator = random.getstate()  # Python seeds a fork anew, and the suite may have chosen a seed at import
        self._server.hand_over()
        random.setstate(generator)
        return True

    def leave(self) -> None:
        self._server.hand_back()

    def setup_cache(self, name: str) -> None:
        self._open(name, 0).setup_cache()

    def load(self, name: str, seed: int) -> None:
        self._case = case = self._open(name, seed)
        case.setup()

    def _open(self, name: str, seed: int) -> OpenCase:
        self._case = None  # so that its memory is free before the next case takes its own
        entry = self._entry(name)
        note_tensor_for_a_gpu(False)
        allow_races(self._context.settings, ())  # the last case's waivers are not this one's
        make_room(self._context.settings)
        self._info, self._held = entry.info, held_bytes(self._context.settings)
        if self._context.revisions:
            self._context.revisions.own.activate()
        if self._hazards and entry.info.takes_revisions:
            self._hazards.note_settings()
        case: OpenCase = entry.open(self._context, seed)
        return case

    def add_build(self, folder: str) -> None:
        assert isinstance(self._case, CheckedCase) and self._info
        self._case.add_build(folder)
        if self._hazards and self._info.takes_revisions:
            self._hazards.note_settings()  # the framework may have been imported only now, and has not been called
        elif self._hazards and self._info.library:
            self._hazards.native.allow(Path(folder, self._info.library))

    def peak(self, dtype: str | None) -> float | None:
        """The device's ceiling: bytes a second for None, and otherwise flops a second in that type."""
        return self._context.device.peak(dtype)

    def unload(self) -> None:
        case, self._case = self._case, None
        if case:
            case.teardown()

    @cached_property
    def _compiling(self) -> "CompilingCalls":
        from warpwatch.worker.compiled_cell import CompilingCalls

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
