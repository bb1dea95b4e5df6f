"""What the explanations of a case and of a kernel are both made from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from warpwatch.analysis.code_diff import changed_mix, code_diff
from warpwatch.analysis.explaining import CountedLaunch, Evidence
from warpwatch.analysis.kernel_changes import paired_names, template_of
from warpwatch.records import KernelRun
from warpwatch.text import quantity


@dataclass(frozen=True, kw_only=True)
class Gathered:
    """What is known of one case, or of one kernel of the binary, on one side."""

    arch: str = ""
    kernels: Sequence[KernelRun] = ()
    counted: Sequence[CountedLaunch] = ()
    listings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of machine code, by kernel
    notes: Sequence[str] = ()


def evidence_columns(evidence: Sequence[Evidence]) -> dict[str, Any]:
    return {
        "evidence_names": tuple(one.name for one in evidence),
        "evidence_units": tuple(one.unit for one in evidence),
        "evidence_base": tuple(math.nan if one.base is None else float(one.base) for one in evidence),
        "evidence_head": tuple(math.nan if one.head is None else float(one.head) for one in evidence),
    }


def counter_columns(kernel: str, base: Gathered, head: Gathered) -> dict[str, Any]:
    """Those of the kernel's launches, or of the whole case's unless both sides have the kernel."""
    was = paired_names(*((launch.kernel for launch in side.counted) for side in (base, head))).get(kernel)
    totals: list[dict[str, float]] = [{}, {}]
    for sums, side, name in zip(totals, (base, head), (was, kernel), strict=True):
        for launch in (launch for launch in side.counted if was is None or launch.kernel == name):
            sums.update({counter: sums.get(counter, 0.0) + count for counter, count in launch.counts.items()})
    names = tuple(totals[1] | totals[0])
    old, new = (tuple(sums.get(name, math.nan) for name in names) for sums in totals)
    return {"counter_names": names, "counter_base": old, "counter_head": new, "counted": kernel if was else ""}


def in_words(one: Evidence) -> str:
    # Such a name is worded to follow its value.
    lead = f"{one.unit} " * one.name.startswith(("of ", "through "))
    return f"{lead}{one.name.replace('_', ' ')} {quantity(one.base, one.unit)} → {quantity(one.head, one.unit)}"


def machine_code_columns(kernel: str, base: Gathered, head: Gathered) -> dict[str, Any]:
    if (was := paired_names(base.listings, head.listings).get(kernel)) is None:
        return {}
    old, new = base.listings[was], head.listings[kernel]
    if old == new:
        return {"code_diff": "The instructions are the same."}
    names, before, after = tuple(zip(*changed_mix(old, new), strict=True)) or ((), (), ())
    return {"opcode_names": names, "opcode_base": before, "opcode_head": after, "code_diff": code_diff(old, new)}


def source_names(kernels: Iterable[str]) -> set[str]:
    return {template_of(kernel).rpartition("::")[2] for kernel in kernels}
