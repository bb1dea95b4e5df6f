"""Checked cases that a stopwatch times, and the case that holds one of them for each revision of a Python package."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.case import Case, Skip, Work
from warpwatch.suite.formats import number_format
from warpwatch.worker.cases import CheckedCase, Context
from warpwatch.worker.device import EmulatedDevice
from warpwatch.worker.frameworks.tuning import in_words
from warpwatch.worker.protocol import Samples, Trace
from warpwatch.worker.revisions import Revision
from warpwatch.worker.timers.stopwatch import Operands, Side, Stopwatch
from warpwatch.worker.triton_kernels import any_size

if TYPE_CHECKING:
    from typing import Self


class TimedCase(CheckedCase):
    def __init__(self, benchmark: Benchmark, context: Context) -> None:
        self._context = context
        self._is_cold = benchmark.cache != "warm" and not context.settings.warm
        self._stopwatch: Stopwatch | None = None  # made again when a side is added
        self.rival: Side | None = None
        self.choices: dict[str, str] = {}  # what autotuning chose in the checks

    @abstractmethod
    def sides(self) -> list[Side]:
        """One for each build."""

    @abstractmethod
    def operands(self) -> Operands: ...

    @abstractmethod
    def check_after(self, side: int, launches: Callable[[], None]) -> None:
        """Raises if that side is wrong when those launches have been made."""

    @abstractmethod
    def checked_rival(self, name: str) -> tuple[Side, str]: ...

    @abstractmethod
    def declared_work(self) -> Work: ...

    @abstractmethod
    def counted_call(self) -> str:
        """Calls the build added last once, with no poison, and returns the record of a PTX cell's device."""

    def count(self) -> dict[str, Any]:
        """What a prediction is made from. The outputs are left incomplete, so nothing can be checked afterwards."""
        record, device = self.counted_call(), self._context.device
        # A first call may also set up what the timed ones reuse, unless it starts just one thing.
        if isinstance(device, EmulatedDevice) and device.tracer(cold=False).launches > 1:
            record = self.counted_call()
        return {"record": record, "warm": not self._is_cold}

    def work(self) -> dict[str, Any]:
        work = self.declared_work()
        dtype = str(work.dtype).removeprefix("torch.") if type(work.dtype).__module__ == "torch" else work.dtype
        return {"flops": float(work.flops), "bytes": float(work.bytes), "dtype": number_format(dtype).name}

    def adopt(self, first: "Self") -> None:
        """Works in the memory of the first revision's case, where both have the same inputs."""

    def warm_up(self) -> None:
        """Learns what a check would have, in a process that only times."""

    def tunings(self) -> list[str]:
        return [in_words(self.choices) for _ in self.sides()]

    def use_rival(self, name: str) -> str:
        """Makes that rival the last side, and returns what is to be said of its answer."""
        self._stopwatch = self.rival = None
        try:
            self.rival, note = self.checked_rival(name)
        except ImportError as error:
            raise Skip(f"{error.name or error} is not installed") from None
        return note

    def sample(self, rounds: int) -> Samples:
        return replace(self._timing().sample(rounds), tunings=self.tunings())

    def sample_host(self, rounds: int) -> Samples | None:
        return self._timing().sample_host(rounds)

    def trace(self) -> Trace:
        tracer = self._context.device.tracer(cold=self._is_cold)
        with any_size(True):  # the check has found it small enough to emulate
            return tracer.trace(self.sides()[-1], self.operands()) if tracer else Trace()

    def check_timed(self, side: int) -> None:
        stopwatch = self._timing()
        self.check_after(side, lambda: stopwatch.launch_as_timed(side))

    def _timing(self) -> Stopwatch:
        if self._stopwatch is None:
            self.warm_up()
            sides = [*self.sides(), *filter(None, [self.rival])]
            self._stopwatch = self._context.device.stopwatch(sides, self.operands(), cold=self._is_cold)
            self._stopwatch.forgive_host_delays = self.rival is not None
        return self._stopwatch


class ByRevision(TimedCase):
    """Each build has the benchmark as the suite defines it with that build's Python code, and its own inputs."""

    def __init__(
        self, open_case: Callable[..., TimedCase], benchmark: Benchmark, case: Case, context: Context, seed: int
    ) -> None:
        super().__init__(benchmark, context)
        self._open_case, self._benchmark, self._case, self._seed = open_case, benchmark, case, seed
        self._builds: list[tuple[Revision, TimedCase, Side]] = []

    def add_build(self, folder: str | Path) -> None:
        revision = self._context.revision(folder)
        revision.activate()
        case = self._open_case(*revision.counterpart(self._benchmark, self._case), self._context, self._seed)
        if self._builds:
            case.adopt(self._builds[0][1])
        case.add_build(folder)
        self._builds.append((revision, case, case.sides()[0]))
        self._stopwatch = None

    def check(self) -> dict[str, float]:
        return self._of().check()

    def trace(self) -> Trace:
        return self._of().trace()

    def check_after(self, side: int, launches: Callable[[], None]) -> None:
        self._of(side).check_after(0, launches)

    def launch(self) -> None:
        self._of().launch()

    def counted_call(self) -> str:
        return self._of().counted_call()

    def judge(self) -> float:
        return self._of().judge()

    def declared_work(self) -> Work:
        return self._of().declared_work()

    def rivals(self) -> list[str]:
        return self._of().rivals()

    def checked_rival(self, name: str) -> tuple[Side, str]:
        return self._of().checked_rival(name)

    def warm_up(self) -> None:
        for side in range(len(self._builds)):
            self._of(side).warm_up()

    def sides(self) -> list[Side]:
        return [side for _, _, side in self._builds]

    def operands(self) -> Operands:
        return _OperandsByRevision([(revision, case.operands(), side) for revision, case, side in self._builds])

    def tunings(self) -> list[str]:
        return [tuning for _, case, _ in self._builds for tuning in case.tunings()]

    def _of(self, side: int = -1) -> TimedCase:
        for _, case, _ in self._builds:
            case.operands().release()
        revision, case, _ = self._builds[side]
        revision.activate()
        return case


class _OperandsByRevision(Operands):
    def __init__(self, builds: Sequence[tuple[Revision, Operands, Side]]) -> None:
        self._builds = builds
        _, first, _ = builds[0]
        self.most_launches, self.reset_may_wait = first.most_launches, first.reset_may_wait
        self.counts_busy_time = first.counts_busy_time

    def reset(self, side: Side) -> None:
        self.release()
        # A rival belongs to the last build.
        revision, operands, _ = next((build for build in self._builds if build[2] is side), self._builds[-1])
        revision.activate()
        operands.reset(side)

    def release(self) -> None:
        for _, operands, _ in self._builds:
            operands.release()

    def poison(self) -> None:
        for _, operands, _ in self._builds:
            operands.poison()

    def glimpses(self) -> list[Any]:
        return [glimpse for _, operands, _ in self._builds for glimpse in operands.glimpses()]
