"""Decides how little of a library's case has to be run, by what differs between the two builds."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from warpwatch.binaries.changes import LibraryChanges, library_changes, plain_name
from warpwatch.builds.companions import has_same_companions
from warpwatch.measure.passes import Pass, Passes
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows
from warpwatch.worker.protocol import CaseInfo, Trace

# Two traces whose kernels' times differ by more than both of these are not of the same work, whatever their requests.
_TRACED_SHARE, _TRACED_SECONDS = 0.05, 2e-6


class Unchanged:
    def __init__(self, base: Rows, head: Rows, passes: Passes, request: Request, suite: Sequence[CaseInfo]) -> None:
        self._base, self._head, self._request, self._suite = base, head, request, suite
        # An explanation gives the ratio of each case that can be timed.
        modes = ("emulated",) if request.explain else ("emulated", "device")
        self.is_on = request.skip_unchanged and head.mode in modes and base.build.cell == head.build.cell
        self._passes = dict(passes.known)
        self._references = passes.references
        self._has_same_context = cache(self._compare_context)
        self._libraries = frozenset(info.library for info in suite)
        self._is_identical, self._changes = cache(self._compare_whole), cache(self._compare_kernels)

    def is_identical(self, info: CaseInfo) -> bool:
        return self.is_on and bool(info.library) and self._is_identical(info.library)

    def in_order(self, cases: Sequence[CaseInfo]) -> list[CaseInfo]:
        """What is known to have changed comes first, and of that what is timed."""

        def rank(info: CaseInfo) -> tuple[bool, ...]:
            if self.is_identical(info):
                return True, True, False
            known, changes = self._passes.get(info.name), self._changes(info.library)
            return False, not (known and changes and _names(known.trace) & changes.changed), not info.sampled

        return sorted(cases, key=rank) if self.is_on else list(cases)

    def on_these_inputs(self, info: CaseInfo) -> Pass | None:
        """The base's pass with this comparison's seed."""
        known = self._passes.get(info.name)
        return known if known and known.seed == self._request.seed and self._has_same_context(info.library) else None

    def references(self, info: CaseInfo) -> Path | None:
        """Where the case's reference may be kept, if a later comparison will have the same inputs."""
        is_reused = self._request.may_reuse_seed and info.library and self._has_same_context(info.library)
        return self._references if is_reused else None

    def holding_for_both(self, info: CaseInfo) -> Pass | None:
        """The base's pass, if the head would run the same code on the host and on the GPU."""
        if not self.is_on:
            return None
        known = self._passes.get(info.name) if self._request.may_reuse_seed else self.on_these_inputs(info)
        if known is None or self.is_identical(info):
            return known
        changes = self._changes(info.library)
        if not changes or not changes.has_same_host_code or known.trace.earlier is None:
            return None
        # What one case sets up may serve the library's others.
        siblings = filter(None, (self._passes.get(each.name) for each in self._suite if each.library == info.library))
        setting_up = {plain_name(name) for each in siblings for name in each.trace.earlier or ()}
        return None if (_names(known.trace) | setting_up) & changes.changed else known

    def launches_the_same(self, info: CaseInfo) -> bool:
        """Whether the two sides' traces, taken in one process, ask the same of the GPU with the same kernels."""
        old, new = (side.traces.get(info.name, Trace()) for side in (self._base, self._head))
        if not old.requests or old.requests != new.requests or not (changes := self._changes(info.library)):
            return False
        names = [[plain_name(kernel.name) for kernel in trace.kernels if kernel.grid] for trace in (old, new)]
        setting_up = {plain_name(name) for trace in (old, new) for name in trace.earlier or ()}
        if names[0] != names[1] or not changes.self_contained >= set(names[1]) or setting_up & changes.changed:
            return False
        before, after = (sum(kernel.seconds or 0.0 for kernel in trace.kernels) for trace in (old, new))
        return abs(after - before) <= max(_TRACED_SHARE * before, _TRACED_SECONDS)

    def _compare_whole(self, library: str) -> bool:
        return self._base.build.has_library_of(self._head.build, library, self._libraries)

    def _compare_context(self, library: str) -> bool:
        """Whether all else that the suite or the library can read is the same, so that the reference is too."""
        base, head = self._base.build, self._head.build
        folders = [build.products.parent for build in (base, head)]
        is_alike = (base.cell, base.surroundings) == (head.cell, head.surroundings)
        return is_alike and has_same_companions(folders, library, self._libraries)

    def _compare_kernels(self, library: str) -> LibraryChanges | None:
        base, head = self._base.build, self._head.build
        if not (self.is_on and library) or (self._head.mode, head.cell.backend) != ("device", "cuda"):
            return None
        if not self._has_same_context(library):
            return None
        folders = [build.products.parent for build in (base, head)]
        return library_changes(base.products / library, head.products / library, head.cell.arch, folders)


def _names(trace: Trace) -> set[str]:
    return {plain_name(kernel.name) for kernel in trace.kernels}
