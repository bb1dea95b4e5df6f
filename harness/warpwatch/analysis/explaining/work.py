"""Finds the kernels in which a case's time changed, and adds up what each side knows of them."""

import math
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from warpwatch.analysis.explaining.facts import Counter, Side
from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.explaining.opcodes import Kind, kinds_in
from warpwatch.analysis.kernel_changes import template_of
from warpwatch.records import KernelRun
from warpwatch.worker.tracing.events import COPY, FILL

Counts = Mapping[Counter, float]


@dataclass(frozen=True)
class Work:
    """All the launches of some kernels by one call of one side."""

    names: Sequence[str]  # the longest-running first
    runs: Sequence[KernelRun]
    seconds: float | None
    counts: Counts  # empty unless each of the kernels was counted
    code: Tally[Kind]  # empty unless each of them was disassembled

    @property
    def launches(self) -> int:
        return sum(run.launches for run in self.runs)

    @property
    def threads(self) -> int:
        return sum(run.launches * math.prod(run.grid) * math.prod(run.block) for run in self.runs if run.grid)

    @property
    def longest(self) -> KernelRun | None:
        return max((run for run in self.runs if run.grid), key=lambda run: run.seconds or 0, default=None)

    @property
    def threads_of_a_block(self) -> int | None:
        return math.prod(self.longest.block) if self.longest else None

    def most(self, resource: str) -> float | None:
        return max((value for run in self.runs if (value := getattr(run, resource)) is not None), default=None)

    def resident_warps(self, hardware: Hardware) -> float | None:
        """On each multiprocessor, as far as the resources allow and the grid has them."""
        if (run := self.longest) is None:
            return None
        launched = math.prod(run.grid) * math.ceil(math.prod(run.block) / hardware.lanes)
        return min((run.occupancy or 1) * hardware.most_warps, launched / hardware.multiprocessors)


def kernels_of(side: Side) -> list[str]:
    return list(dict.fromkeys([run.kernel for run in side.kernels] + [each.kernel for each in side.counted]))


def work_of(side: Side, names: Collection[str]) -> Work:
    runs = [run for run in side.kernels if run.kernel in names]
    counts = {name: _counts(side, name) for name in names}
    seconds = {name: _seconds(runs, name, counts[name]) for name in names}
    # No profiler counts a copy or a fill.
    kernels = [name for name in names if counts[name] or any(run.grid for run in runs if run.kernel == name)]
    known = [counter for counter in counts[kernels[0]] if all(counter in counts[k] for k in kernels)] if kernels else []
    with_code = [name for name in kernels if name not in (COPY, FILL)]
    has_code = all(name in side.opcodes for name in with_code)
    return Work(
        names=sorted(names, key=lambda name: (-(seconds[name] or 0), name)),
        runs=runs,
        seconds=None if None in seconds.values() else sum(filter(None, seconds.values())),
        counts={counter: sum(counts[name][counter] for name in kernels) for counter in known},
        code=sum((kinds_in(side.opcodes[name]) for name in with_code if has_code), Tally()),
    )


def counterparts(one: Side, other: Side) -> tuple[list[tuple[list[str], list[str]]], tuple[list[str], list[str]]]:
    """Pairs the kernels by name, or else by name without arguments. Those that are left over come second."""
    ones, others = kernels_of(one), kernels_of(other)
    stems: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for index, names in enumerate((ones, others)):
        for name in names:
            is_in_both = name in ones and name in others
            stems[f"={name}" if is_in_both else template_of(name)][index].append(name)
    lone = [pair for pair in stems.values() if not all(pair)]
    left = [name for names, _ in lone for name in names], [name for _, names in lone for name in names]
    return [pair for pair in stems.values() if all(pair)], left


def _counts(side: Side, name: str) -> Counts:
    """A profiler may have run out of time, so the launches that it counted stand for all."""
    counted = [launch.counts for launch in side.counted if launch.kernel == name]
    if not counted:
        return {}
    scale = max(1, sum(run.launches for run in side.kernels if run.kernel == name) / len(counted))
    return {key: scale * sum(each[key] for each in counted) for key in counted[0] if all(key in c for c in counted)}


def _seconds(runs: Sequence[KernelRun], name: str, counts: Counts) -> float | None:
    traced = [run.seconds for run in runs if run.kernel == name and run.seconds is not None]
    return sum(traced) if traced else counts.get("seconds")
