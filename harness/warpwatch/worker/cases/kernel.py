"""Kernel classes. A case has its buffers, and the builds and rivals that are launched on them."""

import inspect
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from warpwatch.metrics import ERROR
from warpwatch.suite.case import Case, Skip
from warpwatch.suite.formats import Array, number_format
from warpwatch.suite.hard_inputs import hard_arrays
from warpwatch.suite.kernel import Kernel
from warpwatch.suite.library import LaunchError, Library
from warpwatch.suite.waivers import Widen
from warpwatch.worker.cases import CheckedCase, Context, Entry, Found, class_entries
from warpwatch.worker.checks.answers import Answers, Judged, Referenced
from warpwatch.worker.checks.buffer import FINITE_POISON, NAN_POISON
from warpwatch.worker.checks.buffers import GUARD_BYTES, Buffers
from warpwatch.worker.checks.gradients import check_gradient
from warpwatch.worker.checks.other_contents import other_contents
from warpwatch.worker.declarations import bound, unused_settings
from warpwatch.worker.frameworks import converter
from warpwatch.worker.loading import load_library
from warpwatch.worker.protocol import CaseError, Samples, Settings
from warpwatch.worker.timers.stopwatch import Side, Stopwatch

_MOST_EMULATED_FLOPS = 1e8
_MOST_EMULATED_BYTES = 16e6
_ORDER_VARIABLE = "WARPWATCH_EMULATOR_ORDER"


def entries(found: Found, settings: Settings) -> Iterator[Entry]:
    for name, kernel in found.classes:
        if isinstance(kernel, Kernel):
            yield from class_entries(
                name, kernel, settings, KernelCase, library=kernel.library, note=unused_settings(kernel)
            )


class KernelCase(CheckedCase):
    def __init__(self, kernel: Kernel, case: Case, context: Context, seed: int) -> None:
        self._kernel, self._case, self._device, self._settings = type(kernel)(), case, context.device, context.settings
        self._libraries: list[Library] = []
        self._rival: Side | None = None
        self._stopwatch: Stopwatch | None = None
        self._passed: dict[str, Array] = {}
        if self._settings.mode == "emulated":
            self._skip_if_too_large()
        self._seed = [seed, zlib.crc32(repr(case).encode())]
        self._rng = np.random.default_rng(self._seed)
        draw, kind = partial(self._kernel.arrays, case), case._hard_inputs
        arrays = hard_arrays(draw, kind, self._seed) if kind else draw(self._rng)
        self._buffers = Buffers(arrays, self._device, GUARD_BYTES * context.guarded)

    def add_build(self, folder: str | Path) -> None:
        kernel = self._kernel
        library = Library(
            load_library(Path(folder), kernel.library) if kernel.library else None,
            stream=self._device.stream,
            backend=self._settings.backend,
            arch=self._settings.arch,
            error_function=kernel.error_function,
            skip_codes=kernel.skip_codes,
        )
        self._buffers.fit_workspaces(library)
        if self._libraries:
            self._buffers.restore_inputs()  # the other build may have been wrong
        self._libraries.append(library)
        self._stopwatch = None

    def rivals(self) -> list[str]:
        return list(self._rivals())

    def _rivals(self) -> dict[str, Callable[..., Side]]:
        methods = inspect.getmembers(self._kernel, lambda member: hasattr(member, "rival"))
        return {method.rival: method for _, method in methods}

    def use_rival(self, name: str) -> None:
        self._stopwatch = None
        try:
            self._rival = bound(self._rivals()[name], self._buffers.for_launch(), self._case)()
        except ImportError as error:
            raise Skip(f"{error.name or error} is not installed") from None

    def launch(self, poison: int = NAN_POISON, order: str = "forward") -> None:
        """Launches the build added last on poisoned outputs, with the emulator's threads in that order."""
        os.environ[_ORDER_VARIABLE] = order
        try:
            self._buffers.poison(poison)
            self._device.synchronize()
            self._side(self._libraries[-1])()
            self._device.synchronize()
        finally:
            os.environ[_ORDER_VARIABLE] = "forward"

    def check(self) -> dict[str, float]:
        earlier = self._launch_on_other_contents()
        self.launch()
        try:
            readings = self._readings()
        except CaseError as error:
            raise self._with_causes(error, earlier) from None
        first = self._passed
        self._check_gradients(first)
        self.launch(FINITE_POISON, "reverse")
        threads = ", with the threads in reverse order" if self._settings.mode == "emulated" else ""
        second = self._readings(f"on the second launch{threads}: ", again=True)
        for name, output in self._passed.items() if self._answers.is_unique and not self._kernel.atomics else ():
            if differing := _count_differences(output, first[name]):
                raise CaseError(
                    "wrong",
                    f"{differing} elements of {name} differ between two launches on the same inputs{threads}",
                    "That is a race, or a read of unwritten memory. If it sums with atomics, set `atomics = True`.",
                )
        return {metric: max(value, second.get(metric, value)) for metric, value in readings.items()}

    def judge(self) -> float:
        return self._readings()[ERROR.name]

    def _readings(self, when: str = "", *, again: bool = False) -> dict[str, float]:
        """Judges the outputs as they stand. With `again`, they are passed over if they equal the last right ones."""
        outputs = {name: buffer.read() for name, buffer in self._buffers.outputs.items()}
        answers = self._answers
        try:
            self._buffers.check_untouched()
            is_known = (
                again and self._passed and not any(_count_differences(a, self._passed[n]) for n, a in outputs.items())
            )
            readings = {} if is_known else answers.readings(outputs)
        except CaseError as error:
            raise replace(error, reason=when + error.reason) from None
        self._passed = outputs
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
        return [self._device.download(start) for start in self._buffers.glimpses()]

    @cached_property
    def _other_contents(self) -> dict[str, Array]:
        # Another instance draws them, since `arrays` may leave notes on its own for `reference` to read.
        return other_contents(
            self._buffers, lambda: type(self._kernel)().arrays(self._case, np.random.default_rng([*self._seed, 1]))
        )

    def _with_causes(self, error: CaseError, earlier: list[Array]) -> CaseError:
        """Adds what a wrong output alone cannot show."""
        now = [self._device.download(start) for start in self._buffers.glimpses()]
        is_varied = any(np.unique(start).size > 2 for start in now)
        if error.status == "wrong" and earlier and is_varied and all(map(np.array_equal, now, earlier)):
            advice = "If the library may keep what it makes of an input, declare that as Input(..., constant=True)."
            reason = f"{error.reason}. It is the answer of the launch before, on other contents at the same addresses"
            error = replace(error, reason=reason, detail=f"{error.detail}\n{advice}")
        views = [f"{n} has the strides {b.layout.strides}" for n, b in self._buffers.inputs.items() if b.layout.strides]
        if error.status == "wrong" and views:
            advice = "If the kernel takes only packed arrays, pass it through np.ascontiguousarray in `arrays`."
            error = replace(error, detail=f"{error.detail}\n{', and '.join(views)}, in elements. {advice}")
        return error

    def sample(self, rounds: int) -> Samples:
        return self._timing().sample(rounds)

    def check_timed(self, side: int) -> None:
        """Launches made the way they are timed, on used workspaces, must be right too."""
        for buffer in self._buffers.outputs.values():
            buffer.poison(NAN_POISON)
        self._timing().launch_as_timed(side)
        self._readings("after the timed launches: ", again=True)

    def work(self) -> dict[str, Any]:
        work = self._kernel.work(self._case)
        return {"flops": float(work.flops), "bytes": float(work.bytes), "dtype": number_format(work.dtype).name}

    def _timing(self) -> Stopwatch:
        if self._stopwatch is None:
            sides = [*map(self._side, self._libraries), *filter(None, [self._rival])]
            cold = self._kernel.cache != "warm" and not self._settings.warm
            self._stopwatch = self._device.stopwatch(sides, self._buffers, cold=cold)
            self._stopwatch.forgive_host_delays = self._rival is not None
        return self._stopwatch

    def _side(self, library: Library) -> Side:
        arrays = self._buffers.for_launch(converter(self._kernel.framework, self._device))
        return bound(self._kernel.launch, arrays, library, self._case)

    def _skip_if_too_large(self) -> None:
        work = self._kernel.work(self._case)
        fits = work.flops <= _MOST_EMULATED_FLOPS and work.bytes <= _MOST_EMULATED_BYTES
        if not (fits if self._case.emulate is None else self._case.emulate):
            raise Skip("too large to emulate")

    @cached_property
    def _answers(self) -> Answers:
        kernel, buffers = self._kernel, self._buffers
        formats = {name: buffer.format for name, buffer in buffers.outputs.items()}

        def calling(method: Callable[..., Any]) -> Callable[[Mapping[str, Any]], Any]:
            return lambda arrays: bound(method, {**buffers.others, **arrays}, self._case)()

        if kernel._has_judge:
            return Judged(calling(kernel.judge), buffers.for_reference, formats)  # type: ignore[attr-defined]
        covering = (waiver for waiver in kernel.waivers if waiver.covers(self._settings.cell, repr(self._case)))
        widen = max((waiver.factor for waiver in covering if isinstance(waiver, Widen)), default=1.0)
        is_hard = bool(self._case._hard_inputs)
        return Referenced(
            calling(kernel.reference), buffers.stored(), formats, kernel.tolerance, widen, is_hard=is_hard
        )

    def _check_gradients(self, outputs: Mapping[str, Array]) -> None:
        for name, variable in self._kernel.gradients.items():
            inputs = self._buffers.for_reference()
            if name not in outputs or inputs.get(variable) is None:
                continue  # an optional operand that this case leaves out

            def objective(values: Array, inputs: Mapping[str, Any] = inputs, variable: str = variable) -> float | None:
                value: float | None = bound(self._kernel.objective, {**inputs, variable: values}, self._case)()
                return value

            gradient = self._buffers.outputs[name].format.decode(outputs[name])
            if (tolerance := self._answers.tolerance(name)) is None:
                raise CaseError(
                    "crashed", "`gradients` needs the tolerance of a `reference`: write one in place of `judge`"
                )
            if problem := check_gradient(objective, inputs[variable], gradient, tolerance, self._rng):
                raise CaseError("wrong", f"{name} is not the gradient of the objective in {variable}: {problem}")


def _count_differences(one: Array, other: Array) -> int:
    bits = f"u{one.dtype.itemsize}"
    differ = one.view(bits) != other.view(bits)
    if one.dtype.kind == "f" and differ.any():
        differ &= ~(np.isnan(one) & np.isnan(other))
    return int(np.count_nonzero(differ))
