"""Kernel classes. A case has its buffers, and the builds and rivals that are launched on them."""

import ctypes
import hashlib
import random
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from warpwatch.metrics import ERROR
from warpwatch.suite.case import Case, Work
from warpwatch.suite.formats import Array
from warpwatch.suite.hard_inputs import hard_arrays
from warpwatch.suite.kernel import Kernel
from warpwatch.suite.library import LaunchError, Library
from warpwatch.worker.cases import Context, Entry, Found, class_entries
from warpwatch.worker.cases._timed import ByRevision, TimedCase
from warpwatch.worker.checks.answers import Answers
from warpwatch.worker.checks.buffer import FINITE_POISON, NAN_POISON
from warpwatch.worker.checks.buffers import GUARD_BYTES, Buffers
from warpwatch.worker.checks.causes import with_causes
from warpwatch.worker.checks.kernel_answers import answers_of, check_gradients
from warpwatch.worker.checks.other_contents import other_contents
from warpwatch.worker.checks.repeats import check_twice, while_judging
from warpwatch.worker.checks.rivals import UNCHECKED, answer_of_rival, judge_rival, rivals_of
from warpwatch.worker.checks.trusted import TrustedAnswers
from warpwatch.worker.declarations import bound, unused_settings
from warpwatch.worker.device import watching
from warpwatch.worker.emulation import naming_arrays, record_of, skip_if_too_large, threads_in_order
from warpwatch.worker.frameworks.arrays import count_differences
from warpwatch.worker.frameworks.dlpack import converter
from warpwatch.worker.frameworks.tuning import noting_choices
from warpwatch.worker.loading import load_copy, load_library, source_beside
from warpwatch.worker.protocol import CaseError, Samples, Settings, Trace
from warpwatch.worker.rocm import require_one_runtime
from warpwatch.worker.timers.stopwatch import Operands, Side
from warpwatch.worker.triton_kernels import any_size

if TYPE_CHECKING:
    from typing import Self


def entries(found: Found, settings: Settings) -> Iterator[Entry]:
    for name, kernel in found.classes:
        if isinstance(kernel, Kernel):
            traits = {"library": kernel.library, "takes_revisions": not kernel.library}
            open_case = KernelCase if kernel.library else partial(ByRevision, KernelCase)
            yield from class_entries(name, kernel, settings, open_case, **traits, note=unused_settings(kernel, Kernel))


class KernelCase(TimedCase):
    def __init__(self, kernel: Kernel, case: Case, context: Context, seed: int) -> None:
        super().__init__(kernel, context)
        self._kernel, self._case, self._device, self._settings = type(kernel)(), case, context.device, context.settings
        self._libraries: list[Library] = []
        self._folders: list[Path] = []
        self._has_checked_copies = False
        self._passed: dict[str, Array] = {}
        if self._settings.mode == "emulated":
            skip_if_too_large(case, self._kernel.work(case), self._settings)
        self._seed = [seed, zlib.crc32(repr(case).encode())]
        self._rng = np.random.default_rng(self._seed)
        draw, kind = partial(self._kernel.arrays, case), case._hard_inputs
        arrays = hard_arrays(draw, kind, self._seed) if kind else draw(self._rng)
        self._buffers = Buffers(arrays, self._device, GUARD_BYTES * context.guarded)
        self._trusted, self._answer = TrustedAnswers(self._buffers), ""  # the digest of `_passed`
        self._kept_bounds: Path | None = None
        self._earlier_kernels: set[str] | None = None

    def adopt(self, first: "Self") -> None:
        self._buffers.adopt(first._buffers)
        self._buffers.restore_inputs()

    def add_build(self, folder: str | Path) -> None:
        name = self._kernel.library
        library = self._wrapped(load_library(Path(folder), name) if name else None, Path(folder))
        if (self._settings.mode, self._settings.backend) == ("device", "rocm"):
            require_one_runtime()
        self._buffers.fit_workspaces(library, poisoned=not self._settings.counts)
        if self._libraries:
            self._buffers.restore_inputs()  # the other build may have been wrong
        self._libraries.append(library)
        self._folders.append(Path(folder))
        self._stopwatch = None

    def _wrapped(self, loaded: ctypes.CDLL | None, products: Path) -> Library:
        kernel, settings = self._kernel, self._settings
        return Library(
            loaded,
            stream=self._device.stream,
            backend=settings.backend,
            arch=settings.arch,
            error_function=kernel.error_function,
            skip_codes=kernel.skip_codes,
            source=source_beside(products),
        )

    def sample_copies(self, rounds: int, placement: int) -> Samples | None:
        if not self._kernel.library or self._settings.mode != "device":
            return None
        try:
            copies = [self._wrapped(load_copy(own, self._kernel.library, placement), own) for own in self._folders]
            sides = list(map(self._side, copies))
            # The driver places a kernel at its first launch, so neither side may always be the first.
            for index in random.SystemRandom().sample(range(len(sides)), len(sides)):
                self._buffers.fit_workspaces(copies[index])
                self._buffers.reset()
                sides[index]()
            stopwatch = self._timing().for_copies(sides)
            for index in range(len(sides)) if not self._has_checked_copies else ():
                self.check_after(index, partial(stopwatch.launch_as_timed, index))
            self._has_checked_copies = True
            return stopwatch.sample(rounds)
        except (OSError, LaunchError, CaseError):
            return None  # a library may need the files beside it; the check of the originals is still to come

    def rivals(self) -> list[str]:
        return list(rivals_of(self._kernel)) if self._settings.mode == "device" else []

    def checked_rival(self, name: str) -> tuple[Side, str]:
        method = rivals_of(self._kernel)[name]
        try:
            side, result = self._tried(method, self._kernel.framework)
        except (TypeError, AttributeError):
            if not self._kernel.framework:
                raise
            side, result = self._tried(method, "")  # it is written for CuPy's arrays
        outputs = answer_of_rival(result, self._buffers.outputs) if method.checks_answer else {}
        try:
            return side, judge_rival(lambda: self._answers.readings(outputs)) if outputs else UNCHECKED
        except CaseError as error:
            # It may do part of the work on purpose, which is no fault of the commit.
            raise replace(error, status="skipped") from None

    def _tried(self, rival: Callable[..., Side], framework: str) -> tuple[Side, Any]:
        self._buffers.poison(NAN_POISON)
        side = bound(rival, self._buffers.for_launch(converter(framework, self._device)), self._case)()
        self._buffers.reset()
        self._device.synchronize()
        result = side()
        self._device.synchronize()
        return side, result

    def launch(self, poison: int = NAN_POISON, order: str = "forward") -> None:
        """Launches the build added last on poisoned outputs, with the emulator's threads in that order."""
        with threads_in_order(order), noting_choices(self.choices), any_size(self._case.emulate is True):
            self._buffers.poison(poison)
            self._device.synchronize()
            side = self._side(self._libraries[-1])
            with watching(self._device), naming_arrays(self._settings, self._buffers.places()):
                side()
            self._device.synchronize()

    def counted_call(self) -> str:
        self._buffers.reset()
        side = self._side(self._libraries[-1])
        with watching(self._device), naming_arrays(self._settings, self._buffers.places()):
            return record_of(side)

    def trust(self, answer: str, readings: dict[str, float]) -> None:
        self._trusted.readings[answer] = readings

    def keep_references(self, folder: str) -> None:
        kind = type(self._kernel)
        about = repr((kind.__module__, kind.__qualname__, self._case, self._seed, self._trusted.of_inputs))
        self._kept_bounds = Path(folder, f"{hashlib.sha256(about.encode()).hexdigest()}.npz")

    def trace(self) -> Trace:
        trace = replace(super().trace(), answer=self._answer)
        if self._earlier_kernels is None:
            return trace
        return replace(trace, earlier=sorted(self._earlier_kernels - {kernel.name for kernel in trace.kernels}))

    def check(self) -> dict[str, float]:
        tracer = self._device.tracer(cold=False) if self._kernel.library else None
        with tracer.noting_kernels() if tracer else nullcontext() as self._earlier_kernels:
            readings = self._check()
        self.trust(self._answer, readings)
        return readings

    def _check(self) -> dict[str, float]:
        earlier = self._launch_on_other_contents()

        def launched(is_second: bool) -> dict[str, float]:
            if is_second:
                self.launch(FINITE_POISON, "reverse")
                return self._readings(again=True)
            self.launch()
            try:
                readings = self._readings()
            except CaseError as error:
                raise with_causes(error, self._buffers, earlier) from None
            if not self._answer or self._answer not in self._trusted.readings:
                check_gradients(self._kernel, self._case, self._buffers, self._passed, self._answers, self._rng)
            return readings

        def repeating() -> Mapping[str, Array]:
            return {} if self._kernel._has_judge or self._kernel.atomics else self._passed

        return check_twice(launched, repeating, is_emulated=self._settings.mode == "emulated")

    def judge(self) -> float:
        return self._readings()[ERROR.name]

    def _readings(self, *, again: bool = False) -> dict[str, float]:
        """Judges the outputs as they stand. With `again`, they are passed over if they equal the last right ones."""
        outputs = {name: buffer.read() for name, buffer in self._buffers.outputs.items()}
        self._buffers.check_untouched()
        if again and self._passed and not any(count_differences(a, self._passed[n]) for n, a in outputs.items()):
            return {}
        answer = self._trusted.digest(outputs) if self._kernel.library else ""
        readings = (answer and self._trusted.readings.get(answer)) or self._answers.readings(outputs)
        self._passed, self._answer = outputs, answer
        return readings

    def _launch_on_other_contents(self) -> list[Array]:
        """Returns the start of each output, or nothing if no input can change."""
        if not self._other_contents:
            return []
        for name, values in self._other_contents.items():
            self._buffers.inputs[name].write(values)
        try:
            self.launch()
        except LaunchError:
            return []  # the library may refuse contents that its benchmark never meant it to have
        finally:
            self._buffers.restore_inputs()
        return self._buffers.starts()

    @cached_property
    def _other_contents(self) -> dict[str, Array]:
        # Another instance draws them, since `arrays` may leave notes on its own for `reference` to read.
        return other_contents(
            self._buffers, lambda: type(self._kernel)().arrays(self._case, np.random.default_rng([*self._seed, 1]))
        )

    def check_after(self, side: int, launches: Callable[[], None]) -> None:
        """Launches made the way they are timed, on used workspaces, must be right too."""
        for buffer in self._buffers.outputs.values():
            buffer.poison(NAN_POISON)
        launches()
        with while_judging("after the timed launches: "):
            self._readings(again=True)

    def warm_up(self) -> None:
        if not self._kernel.library and not self._passed:
            self.launch()

    def declared_work(self) -> Work:
        return self._kernel.work(self._case)

    def sides(self) -> list[Side]:
        return list(map(self._side, self._libraries))

    def operands(self) -> Operands:
        return self._buffers

    def _side(self, library: Library) -> Side:
        arrays = self._buffers.for_launch(converter(self._kernel.framework, self._device))
        return bound(self._kernel.launch, arrays, library, self._case)

    @cached_property
    def _answers(self) -> Answers:
        return answers_of(self._kernel, self._case, self._buffers, self._settings.cell, self._kept_bounds)
