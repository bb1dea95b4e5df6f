"""Op classes. A case has its inputs, and `call` or a rival is launched on them."""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpwatch.metrics import ERROR
from warpwatch.suite.case import Case, Skip, SuiteError, Work
from warpwatch.suite.op import Op
from warpwatch.suite.waivers import widening
from warpwatch.worker.cases import Context, Entry, Found, class_entries
from warpwatch.worker.cases._timed import ByRevision, TimedCase
from warpwatch.worker.checks.buffer import FINITE_POISON, NAN_POISON
from warpwatch.worker.checks.repeats import KEPT_ANSWER, check_twice, while_judging
from warpwatch.worker.checks.rivals import REFERENCE, UNCHECKED, judge_rival, rivals_of
from warpwatch.worker.declarations import unused_settings
from warpwatch.worker.device import watching
from warpwatch.worker.emulation import record_of, skip_if_too_large, threads_in_order
from warpwatch.worker.frameworks.arrays import is_on_gpu, share_memory
from warpwatch.worker.frameworks.gpu_errors import lack_of_a_gpu
from warpwatch.worker.frameworks.poison import poisoned_allocations, reserved_bytes
from warpwatch.worker.frameworks.seeds import seed_generators
from warpwatch.worker.frameworks.tuning import noting_choices
from warpwatch.worker.ops.answers import JudgeAnswers, ReferenceAnswers
from warpwatch.worker.ops.inputs import Arguments, Inputs, differing, frameworks_of
from warpwatch.worker.ops.launches import Launch, LaunchOperands, Method, UpstreamGradients, outputs_of
from warpwatch.worker.ops.outcome import Outcome
from warpwatch.worker.protocol import CaseError, Settings, Trace
from warpwatch.worker.timers.stopwatch import Operands, Side
from warpwatch.worker.triton_kernels import any_size
from warpwatch.worker.triton_kernels.compiling import take_launched
from warpwatch.worker.triton_kernels.no_gpu import causes

if TYPE_CHECKING:
    from typing import Self


def entries(found: Found, settings: Settings) -> Iterator[Entry]:
    for name, op in found.classes:
        if isinstance(op, Op):
            traits = {"takes_revisions": True, "note": unused_settings(op, Op)}
            for backward in (False, True)[: 1 + bool(op.backward)]:
                open_case = partial(ByRevision, partial(OpCase, backward=backward))
                yield from class_entries(name + ".backward" * backward, op, settings, open_case, **traits)


class OpCase(TimedCase):
    def __init__(self, op: Op, case: Case, context: Context, seed: int, *, backward: bool) -> None:
        super().__init__(op, context)
        self._op, self._case, self._device, self._is_backward = op, case, context.device, backward
        self._mode = context.settings.mode
        self._seed = zlib.crc32(repr(case).encode(), seed % (1 << 32))
        if case._hard_inputs:
            raise Skip("`hard_inputs` is for Kernels: give an Op such inputs in a case of their own")
        if backward and op.reference is None:
            raise SuiteError("`backward = True` needs a `reference` to hold the gradients against: write one")
        if self._mode == "emulated":
            skip_if_too_large(case, op.work(case), context.settings)
        arguments = self._draw(op, self._seed)
        if self._mode == "emulated":
            size = sum(array.nbytes for array in arguments.arrays.values())
            skip_if_too_large(case, Work(bytes=size), context.settings)
        self._inputs, self._frameworks = Inputs(arguments), arguments.frameworks
        self._upstream = UpstreamGradients(self._seed) if backward else None
        self._known_answers: ReferenceAnswers | JudgeAnswers | None = None
        self._passed: Outcome | None = None
        self._changed_forward: list[str] = []
        self._launches: list[Launch] = []
        self._operands = LaunchOperands(self._inputs, self._launches, self._seed, backward=backward)

    def adopt(self, first: "Self") -> None:
        self._inputs.adopt(first._inputs)
        if self._upstream and first._upstream:
            self._upstream.adopt(first._upstream)

    def add_build(self, folder: str | Path) -> None:
        self._launches.append(Launch(self._inputs.arguments, attrgetter("call"), self._upstream))

    def sides(self) -> list[Side]:
        return [self._launches[0]]

    def operands(self) -> Operands:
        return self._operands

    def declared_work(self) -> Work:
        return Work() if self._is_backward else self._op.work(self._case)

    def launch(self) -> None:
        self._run(self._launches[0])

    def counted_call(self) -> str:
        self._inputs.restore(self._inputs.originals)
        seed_generators(self._seed, self._frameworks)
        with self._needing_a_gpu():
            record_of(self._launches[0].prepare)  # a forward pass is too large to run whole, and is not this case's
            with watching(self._device):
                return record_of(self._launches[0])

    def warm_up(self) -> None:
        if self._passed is None:
            with noting_choices(self.choices):
                self.launch()
            self._inputs.changed()

    def judge(self) -> float:
        return self._readings()[ERROR.name]

    def check(self) -> dict[str, float]:
        earlier = self._launch_on_other_contents()
        must_repeat = self._answers(earlier).is_unique and not self._op.atomics

        def launched(is_second: bool) -> dict[str, float]:
            with noting_choices(self.choices), threads_in_order("reverse" if is_second else "forward"):
                self._run_on_poison(self.launch, FINITE_POISON if is_second else NAN_POISON)
            try:
                return self._readings(again=is_second)
            except CaseError as error:
                raise error if is_second else self._with_causes(error, earlier) from None

        def repeating() -> dict[str, Any]:
            return self._passed.outputs if self._passed and must_repeat else {}

        return check_twice(launched, repeating, is_emulated=self._mode == "emulated")

    def trace(self) -> Trace:
        trace = super().trace()
        # Nothing tells what NumPy's arrays would cost on a GPU.
        is_unseen = self._mode == "emulated" and "torch" not in self._frameworks and not trace.kernels
        return Trace() if is_unseen else trace

    def check_after(self, side: int, launches: Callable[[], None]) -> None:
        self._operands.are_judged = True
        self._run_on_poison(launches, NAN_POISON)
        self._operands.are_judged = False
        with while_judging("after the timed launches: "):
            self._readings(again=True)

    def rivals(self) -> list[str]:
        has_reference = self._op.reference is not None
        return list(dict.fromkeys([*[REFERENCE] * has_reference, *rivals_of(self._op)]))

    def checked_rival(self, name: str) -> tuple[Side, str]:
        del self._launches[1:]
        own = rivals_of(self._op).get(name)
        rival = Launch(self._inputs.arguments, self._as_method(own) if own else attrgetter(REFERENCE), self._upstream)
        self._launches.append(rival)
        self._run(rival)
        self._inputs.changed()
        if not own or not own.checks_answer:
            return rival, UNCHECKED if own else ""
        self._run_on_poison(partial(self._run, rival), NAN_POISON)
        outcome = self._outcome(rival)
        return rival, judge_rival(lambda: self._answers(outcome).readings(outcome))

    def _as_method(self, rival: Any) -> Method:
        """A rival returns its result, or after its own set-up a function that does."""

        def as_it_is(op: Op) -> Callable[..., Any]:
            return partial(rival.__func__, op)

        self._run(trial := Launch(self._inputs.arguments, as_it_is, None))
        self._inputs.changed()
        if callable(function := trial.result):
            return lambda op: lambda *_, **__: function()
        return as_it_is

    def _draw(self, op: Op, seed: int) -> Arguments:
        self._device.synchronize()  # if PyTorch has been imported, this puts it on our stream
        on_gpu = self._mode == "device"
        # The poison is for an output that `inputs` makes.
        with self._needing_a_gpu(), poisoned_allocations(NAN_POISON, {"torch"} & sys.modules.keys(), on_gpu=on_gpu):
            arguments = Arguments.drawn(op, self._case, "cuda" if on_gpu else "cpu", seed)
        self._device.synchronize()
        return arguments

    def _run(self, launch: Launch) -> None:
        seed_generators(self._seed, self._frameworks)
        with self._needing_a_gpu(), any_size(self._case.emulate is True):
            self._operands.reset(launch)
            if self._is_backward:
                take_launched()  # the forward pass's kernels belong to its own benchmark
                self._changed_forward = differing(self._inputs.arguments.arrays, self._inputs.originals)
            with watching(self._device):
                launch()
        self._device.synchronize()

    @contextmanager
    def _needing_a_gpu(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if lack := lack_of_a_gpu(causes(error), self._context.settings):
                raise replace(lack, scope="case") from None  # the cell's Kernels may need no framework
            raise

    def _run_on_poison(self, launches: Callable[[], None], byte: int) -> None:
        for _ in range(2):
            self._operands.release()
            reserved = reserved_bytes()
            with poisoned_allocations(byte, self._frameworks, on_gpu=self._mode == "device"):
                launches()
            self._inputs.changed()
            if reserved_bytes() <= reserved:
                break

    def _launch_on_other_contents(self) -> Outcome:
        """This launch is not judged, so it also does the compiling and the autotuning."""
        launch, inputs = self._launches[0], self._inputs
        with inputs.holding(self._draw(type(self._op)(), self._seed + 1)), noting_choices({}):
            self._run(launch)
            outcome = Outcome.of(launch, {})
            launch.release()
        arrays = [*inputs.originals.values(), *outcome.outputs.values()]
        self._frameworks = frameworks_of(arrays)
        if (is_there := any(map(is_on_gpu, arrays))) and self._mode != "device":
            raise Skip("its arrays are on a GPU, and this cell has none")
        if arrays and not is_there and self._mode == "device":
            raise Skip("its arrays are all on the CPU: make them on `device`, or measure it in a host cell")
        return outcome

    def _answers(self, first: Outcome) -> ReferenceAnswers | JudgeAnswers:
        if self._known_answers is None and self._op._has_judge and not self._is_backward:
            self._known_answers = JudgeAnswers(self._inputs)
        elif self._known_answers is None:
            widen = widening(self._op.waivers, self._context.settings.cell, repr(self._case))
            upstream = self._upstream.originals if self._upstream else None
            seed = partial(seed_generators, self._seed, self._frameworks)
            self._known_answers = ReferenceAnswers(self._inputs, upstream, first.outline, widen, seed)
        return self._known_answers

    def _outcome(self, launch: Launch) -> Outcome:
        updates = (self._known_answers or self._answers(Outcome.of(launch, {}))).updates
        return Outcome.of(launch, {name: self._inputs.arguments.arrays[name] for name in updates})

    def _readings(self, *, again: bool = False) -> dict[str, float]:
        """Judges the last launch. With `again`, it is passed over if it gave what the last right one gave."""
        outcome, passed = self._outcome(self._launches[0]), self._passed
        answers = self._answers(outcome)
        self._check_inputs(answers.changes)
        readings = {} if again and passed and outcome.repeats(passed) else answers.readings(outcome)
        self._passed = outcome
        return readings

    def _check_inputs(self, changed_by_reference: list[str]) -> None:
        """An input may change if the result is in it, or if what it then holds is checked in another way."""
        launch, arguments = self._launches[0], self._inputs.arguments
        allowed = {*changed_by_reference, *self._changed_forward}
        suspects = [name for name in self._inputs.changed() if name in arguments.passed and name not in allowed]
        if self._op.in_place or not suspects:
            return
        holders = list(outputs_of(launch.result).values())
        if self._op.backward and not self._is_backward and "torch" in self._frameworks:
            from warpwatch.worker.frameworks.autograd import saved_by

            holders += saved_by(holders)
        for name in suspects:
            if not any(share_memory(arguments.arrays[name], holder) for holder in holders):
                what = "the backward pass" if self._is_backward else "`call`"
                raise CaseError("wrong", f"{what} changed its input {name}", "If it may, set `in_place = True`.")

    def _with_causes(self, error: CaseError, earlier: Outcome) -> CaseError:
        """Adds what a wrong output alone cannot show."""
        if error.status != "wrong" or not (earlier.is_varied and earlier.repeats(Outcome.of(self._launches[0], {}))):
            return error
        advice = "If the library may keep what it makes of an input, hold that input on `self` or in a module."
        return replace(error, reason=f"{error.reason}. {KEPT_ANSWER}", detail=f"{error.detail}\n{advice}")
