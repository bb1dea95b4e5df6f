"""Explains a kernel of the binary by its machine code alone, where no case says what it costs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from warpwatch.analysis.code_diff import opcodes
from warpwatch.analysis.explaining import CAUSE_WORDS, Evidence
from warpwatch.analysis.explaining.opcodes import Kind, kinds_in
from warpwatch.analysis.explanation_parts import (
    Gathered,
    evidence_columns,
    in_words,
    machine_code_columns,
    source_names,
)
from warpwatch.analysis.kernel_changes import paired_names, short_name, template_of
from warpwatch.binaries import KernelCode
from warpwatch.metrics import METRICS, WAVE_OCCUPANCY, Metric
from warpwatch.project.edits import Edit, diff_for
from warpwatch.records import Cause, Explanation

_NEW_KINDS: dict[Kind, Cause] = {"atomic": "atomics", "fp64": "fp64"}


@dataclass(frozen=True)
class ChangedKernel:
    base: KernelCode | None  # None if the kernel is new
    head: KernelCode

    @property
    def moved(self) -> list[tuple[Metric, int, int]]:
        """The metrics that differ, with both values, those that gate first and then the occupancy."""
        before = self.base.metrics if self.base else dict.fromkeys(self.head.metrics, 0)
        rows = ((METRICS[name], before.get(name, value), value) for name, value in self.head.metrics.items())
        return sorted(
            (row for row in rows if row[1] != row[2]), key=lambda row: (not row[0].gates, row[0] is not WAVE_OCCUPANCY)
        )

    @property
    def has_spilled(self) -> bool:
        return any(metric.gates and after > before for metric, before, after in self.moved)

    @property
    def waves_lost(self) -> int:
        """Of those that a SIMD has room for. It is negative for a gain."""
        return sum(before - after for metric, before, after in self.moved if metric is WAVE_OCCUPANCY and self.base)


def changed_kernels(base: Sequence[KernelCode], head: Sequence[KernelCode]) -> list[ChangedKernel]:
    """The head's kernels that have other code, the most changed first. A renamed one counts as its predecessor."""
    old = {code.name: code for code in base}
    pairs = paired_names(old, (code.name for code in head))
    kernels = (ChangedKernel(old.get(pairs.get(code.name, "")), code) for code in head)
    changed = (one for one in kernels if not one.base or one.base.code_hash != one.head.code_hash or one.moved)

    def weight(one: ChangedKernel) -> tuple[bool, bool, float]:
        moves = sum(abs(after - before) / max(before, 1) for _, before, after in one.moved)
        return one.has_spilled, one.waves_lost > 0, moves

    return sorted(changed, key=weight, reverse=True)


def one_of_each_template(kernels: Iterable[ChangedKernel]) -> list[ChangedKernel]:
    first: dict[str, ChangedKernel] = {}
    for one in kernels:
        first.setdefault(template_of(one.head.name), one)
    return list(first.values())


def explain_kernel(
    one: ChangedKernel, base: Gathered, head: Gathered, edits: Sequence[Edit], about: Mapping[str, Any]
) -> Explanation:
    """Says how one kernel's machine code changed, which says nothing certain of its time."""
    kernel = one.head.name
    evidence = [Evidence(m.name, before, after, m.unit * (m.unit == "bytes")) for m, before, after in one.moved]
    cause: Cause = "unknown"
    what = "has other code" if one.base else "is new"
    # Waves that are given up for fewer spills are the price of the change, and not its point.
    if one.waves_lost and not any(metric.gates for metric, _, _ in one.moved):
        cause, what = "occupancy", f"leaves room for {'fewer' if one.waves_lost > 0 else 'more'} waves"
    if base.listings and head.listings:
        old, new = (list(chain(*side.listings.values())) for side in (base, head))
        evidence.append(Evidence("instructions", len(old), len(new)))
        before, after = kinds_in(opcodes(old)), kinds_in(opcodes(new))
        for kind, its_cause in _NEW_KINDS.items():
            if after[kind] and not before[kind]:
                cause, what = its_cause, f"now uses {CAUSE_WORDS[its_cause]}"
    if one.has_spilled:
        cause, what = "local-memory", "uses more local memory"
    facts = ", ".join(in_words(each) for each in evidence if each.base != each.head)
    return Explanation(
        **about,
        basis="predicted",
        cause=cause,
        kernel=kernel,
        sentence=f"Not timed: `{short_name(kernel)}` {what}" + (facts and f"; {facts}"),
        **evidence_columns(evidence),
        **machine_code_columns(kernel, base, head),
        source_diff=diff_for(edits, source_names([kernel])),
        notes=tuple(dict.fromkeys(filter(None, (*head.notes, *base.notes)))),
    )
