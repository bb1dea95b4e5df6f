"""One module for each kind of benchmark. It has a function `entries(found, settings)` that lists that kind's cases."""

import os
import pkgutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.case import Case, with_hard_inputs
from warpwatch.suite.tolerance import described
from warpwatch.suite.waivers import AllowRace, ExpectFailure
from warpwatch.worker.emulation import allow_races
from warpwatch.worker.protocol import CaseError, CaseInfo, Samples, Settings, Trace
from warpwatch.worker.revisions import Revision, Revisions

if TYPE_CHECKING:
    from warpwatch.worker.device import Device


@dataclass
class Context:
    """What the cases of one process share."""

    settings: Settings
    scratch: Path = field(default_factory=Path.cwd)
    guarded: bool = True  # whether buffers get guard bands
    revisions: Revisions | None = None  # if the process holds more builds than its own
    cleanups: ExitStack = field(default_factory=ExitStack)  # they run when the worker ends of its own accord

    @cached_property
    def device(self) -> "Device":
        from warpwatch.worker.device import open_device

        return open_device(self.settings)

    def revision(self, folder: str | Path) -> Revision:
        """The Python code of the build whose products are in that folder."""
        if self.revisions:
            return self.revisions.of(folder)
        assert Path(folder) == Path(os.environ["WARPWATCH_BUILD"]), "the worker was not told of this build"
        return Revision()


class OpenCase(ABC):
    """A case that is loaded. The supervisor calls these methods by name."""

    @abstractmethod
    def sample(self, rounds: int) -> Samples:
        """Measures every side. With no rounds, a case that samples itself takes as many as it sees fit."""

    def take_turn(self, core: int | None) -> Samples:
        """Samples briefly, in turn with another process, which has just run on that core."""
        return self.sample(1)

    def sample_once(self) -> Samples:
        """Runs as little as shows that it works."""
        return self.sample(1)

    def setup_cache(self) -> None:  # noqa: B027
        """Prepares what several cases share, under a time limit of its own."""

    def setup(self) -> None:  # noqa: B027
        """Runs before the case is measured."""

    def teardown(self) -> None:  # noqa: B027
        """Runs after it has been."""


class CheckedCase(OpenCase):
    """A case whose CaseInfo says `checked`. Each build that is added is a side, and a rival is the last side."""

    @abstractmethod
    def add_build(self, folder: str | Path) -> None: ...

    @abstractmethod
    def check(self) -> dict[str, float]:
        """Raises if the build added last is wrong. Returns what was read of its launch by metric, `error` first."""

    @abstractmethod
    def check_timed(self, side: int) -> None:
        """Raises if that side is wrong when it is launched the way that it is timed."""

    @abstractmethod
    def launch(self) -> None:
        """Launches the build added last, once."""

    @abstractmethod
    def judge(self) -> float:
        """Raises if the last launch was wrong, and otherwise returns the share of the tolerance that it used."""

    def trace(self) -> Trace:
        """What a launch of the build added last does. It comes after that build's check."""
        return Trace()

    def sample_host(self, rounds: int) -> Samples | None:
        """How long each side's launch holds the calling thread, where that is not its time."""
        return None

    def sample_copies(self, rounds: int, placement: int) -> Samples | None:
        """Samples a copy of each side's code, which lies elsewhere for each `placement`. None if there can be none."""
        return None

    def trust(self, answer: str, readings: dict[str, float]) -> None:
        """Tells of a trace's `answer` that has passed with those readings, so that it needs no reference again."""

    def keep_references(self, folder: str) -> None:
        """Names a folder that belongs to this suite, where a slow reference may be found or kept."""

    def work(self) -> dict[str, Any]:
        return {"flops": 0.0, "bytes": 0.0, "dtype": ""}

    def rivals(self) -> list[str]:
        return []

    def use_rival(self, name: str) -> str:
        """Makes that rival the last side, and returns a note on its answer."""
        raise NotImplementedError


@dataclass(frozen=True)
class Entry:
    info: CaseInfo
    open: Callable[[Context, int], Any]  # makes the OpenCase, given the seed


def broken_entry(name: str, failure: CaseError, *, is_test: bool = False) -> Entry:
    """Stands for a module or a class whose cases could not be listed. Opening it raises the failure."""

    def fail(*_: object) -> None:
        raise failure

    return Entry(CaseInfo(benchmark=name, broken=True, is_test=is_test), fail)


@dataclass(frozen=True)
class Found:
    """What a suite's modules hold."""

    functions: Sequence[Any] = ()  # asv_runner's benchmarks
    classes: Sequence[tuple[str, Benchmark]] = ()  # an instance of each class of ours, with its name


def all_entries(found: Found, settings: Settings) -> list[Entry]:
    entries: list[Entry] = []
    for kind in pkgutil.iter_modules(__path__):
        # A kind with a class of its own is loaded only for a suite that uses it: a plain suite may have no NumPy.
        home = f"warpwatch.suite.{kind.name}"
        if not kind.name.startswith("_") and (home in sys.modules or find_spec(home) is None):
            entries += import_module(f"{__name__}.{kind.name}").entries(found, settings)
    return sorted(entries, key=lambda entry: entry.info.checked)


def class_entries(
    name: str, benchmark: Benchmark, settings: Settings, open_case: Callable[..., CheckedCase], **traits: Any
) -> Iterator[Entry]:
    """An entry for each case of a benchmark class. `open_case` takes the benchmark, the case, a Context and a seed."""
    whole = CaseInfo(benchmark=name, checked=True, version=str(benchmark.version), timeout=benchmark.timeout, **traits)
    whole = replace(whole, tolerance=described(benchmark.tolerance) or "derived")
    seen = set()
    for case in with_hard_inputs(benchmark.cases, benchmark.hard_inputs):
        if not isinstance(case, Case):
            raise CaseError("crashed", f"{name}.cases holds {case!r}: write each as Case(name=value)", scope="suite")
        if (label := repr(case)) in seen:
            advice = "remove one, or give them parameters that read differently"
            raise CaseError("crashed", f"{name}.cases lists ({label}) twice: {advice}", scope="suite")
        seen.add(label)
        waivers = [waiver for waiver in benchmark.waivers if waiver.covers(settings.cell, label)]
        info = replace(
            whole,
            case=label,
            timed=case.timed,
            sampled=case.timed and settings.mode != "emulated",
            countable=case.timed and settings.backend == "ptx",
            waiver="; ".join(map(str, waivers)),
            expect_failure=any(isinstance(waiver, ExpectFailure) for waiver in waivers),
        )
        allowed = [waiver.at for waiver in waivers if isinstance(waiver, AllowRace)]
        yield Entry(info, partial(_open_allowing, allowed, partial(open_case, benchmark, case)))


def _open_allowing(races: Sequence[str], open_case: Callable[..., CheckedCase], context: Context, seed: int) -> Any:
    allow_races(context.settings, races)
    return open_case(context, seed)
