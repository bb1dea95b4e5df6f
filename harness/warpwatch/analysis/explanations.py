"""Makes an explanation of a case's verdicts, of what was gathered on both sides, and of the diagnosis."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from warpwatch.analysis.code_diff import opcodes
from warpwatch.analysis.explaining import CAUSE_WORDS, Diagnosis, Evidence, Side, diagnose
from warpwatch.analysis.explanation_parts import (
    Gathered,
    counter_columns,
    evidence_columns,
    in_words,
    machine_code_columns,
    source_names,
)
from warpwatch.analysis.kernel_changes import launched_lines, paired_names, short_name
from warpwatch.metrics import LEAKED_MEMORY, TIME, is_launch_cost, shown_unit
from warpwatch.project.edits import Edit, diff_for
from warpwatch.records import Alarm, Comparison, Explanation, case_of
from warpwatch.text import percent_change

_MOVED = ("worse", "better")
_TOLD_AS_A_FACTOR = 1.5
_OTHER_LAUNCHES = "Not timed, but it launches other kernels, or in other shapes"
_SAME_LAUNCHES = "Not timed: its build differs, and a launch has the same costs"
_NO_GPU = "No GPU ran it, so its time and its hardware counters are unknown. Run this command on a machine with one."


@dataclass(frozen=True)
class CaseVerdicts:
    rows: Sequence[Comparison]  # all those of one case

    @property
    def time(self) -> Comparison | None:
        return next((row for row in self.rows if row.metric == TIME.name and row.mode != "emulated"), None)

    @property
    def is_slower_or_faster(self) -> bool:
        return self.time is not None and self.time.verdict in _MOVED

    @property
    def has_the_same_code(self) -> bool:
        return any(row.not_compared == "identical" for row in self.rows)

    @property
    def changed_costs(self) -> list[Comparison]:
        return sorted((r for r in self.rows if is_launch_cost(r) and r.verdict in _MOVED), key=_order_of_costs)


def cases_to_explain(verdicts: Iterable[Comparison]) -> list[CaseVerdicts]:
    """The cases that ran on both sides and were timed, or would be on a GPU, or whose launch has other costs."""
    by_case = defaultdict(list)
    for row in (row for row in verdicts if row.kind == "case"):
        by_case[case_of(row)].append(row)
    paired = (rows for rows in by_case.values() if all(row.not_compared in ("", "identical") for row in rows))
    return [
        case
        for case in map(CaseVerdicts, paired)
        if case.time or case.changed_costs or any(r.mode == "emulated" and is_launch_cost(r) for r in case.rows)
    ]


def explain_case(
    case: CaseVerdicts, base: Gathered, head: Gathered, edits: Sequence[Edit], *, is_identical: bool
) -> Explanation:
    """`is_identical` says that the two builds are."""
    time, first = case.time, case.rows[0]
    is_timed = time is not None and not time.not_compared
    notes = [*head.notes, *base.notes, *([_NO_GPU] if first.mode == "emulated" else [])]
    explanation = Explanation(
        **_about(first),
        ratio=time.ratio if time else None,
        basis="measured" if is_timed or (first.mode == "device" and case.changed_costs) else "predicted",
        sentence="",
        kernels=launched_lines(base.kernels, head.kernels),
        notes=tuple(dict.fromkeys(filter(None, notes))),
    )
    plain = [_evidence_of(row) for row in (*case.changed_costs, *([time] if time and is_timed else []))]
    has_moved = case.is_slower_or_faster or case.changed_costs
    if not has_moved and (is_identical or time or case.has_the_same_code):
        is_same = is_identical or time is None or time.verdict == "same"
        explanation = replace(explanation, sentence=_without_a_change(time, is_identical=is_identical), changed=False)
        return replace(explanation, cause="" if is_same else "unknown", **evidence_columns(plain))
    source_diff = diff_for(edits, source_names(run.kernel for run in (*head.kernels, *base.kernels)))
    if not has_moved:
        changed = bool(base.kernels and head.kernels) and _launches(base) != _launches(head)
        sentence = _OTHER_LAUNCHES if changed else _SAME_LAUNCHES
        return replace(explanation, sentence=sentence, changed=changed, cause="unknown", source_diff=source_diff)
    sides = _side(case, base, "base_value"), _side(case, head, "head_value")
    ratio = explanation.ratio if case.is_slower_or_faster else None
    diagnosis = diagnose(*sides, ratio, [row.metric for row in case.changed_costs])
    kernel = diagnosis.kernel or _most_changed(base, head)
    return replace(
        explanation,
        cause=diagnosis.cause or "unknown",
        kernel=kernel,
        sentence=_sentence(case, diagnosis),
        **evidence_columns(plain if ratio is None else diagnosis.evidence or plain),
        **counter_columns(kernel, base, head),
        **machine_code_columns(kernel, base, head),
        source_diff=source_diff,
    )


def explain_by_source(alarm: Alarm, parent: str, edits: Sequence[Edit], run: Mapping[str, Any]) -> Explanation:
    """All that can be said of an alarm whose culprit was not profiled."""
    return Explanation(
        **{name: getattr(alarm, name) for name in ("cell", "mode", "device", "kind", "benchmark", "case")},
        **run,
        base=parent,
        head=alarm.culprit,
        basis="measured",
        cause="unknown",
        sentence="Cause unknown: no kernel was profiled, so there are only the lines that the commit changed",
        source_diff=diff_for(edits, ()),
    )


def _order_of_costs(row: Comparison) -> tuple[bool, bool]:
    """A leak also raises the peak, and is the better name for both."""
    return not row.gates, row.metric != LEAKED_MEMORY.name


def _about(row: Comparison) -> dict[str, Any]:
    names = ("base", "head", "dirty", "cell", "mode", "device", "kind", "benchmark", "case")
    return {name: getattr(row, name) for name in (*names, "run", "purpose", "parent_run")}


def _side(case: CaseVerdicts, gathered: Gathered, value: str) -> Side:
    costs = {row.metric: getattr(row, value) for row in case.rows if is_launch_cost(row)}
    return Side(
        arch=gathered.arch,
        seconds=getattr(case.time, value, None),
        kernels=gathered.kernels,
        counted=gathered.counted,
        opcodes={kernel: opcodes(listing) for kernel, listing in gathered.listings.items()},
        costs={metric: cost for metric, cost in costs.items() if cost is not None},
    )


def _launches(side: Gathered) -> set[tuple[object, ...]]:
    return {(run.kernel, run.launches, run.grid, run.block, run.shared_memory) for run in side.kernels}


def with_its_cause(ratio: float, diagnosis: Diagnosis) -> str:
    where = f" in `{short_name(diagnosis.kernel)}`" if diagnosis.kernel else ""
    clause = f"; {diagnosis.clause}" if diagnosis.clause else ""
    return f"{_size(ratio)}: {CAUSE_WORDS[diagnosis.cause or 'unknown']}{where}{clause}"


def _sentence(case: CaseVerdicts, diagnosis: Diagnosis) -> str:
    time = case.time
    if time is None or time.ratio is None or not case.is_slower_or_faster:
        lead = "Not timed" if time is None else "No clear change in time" if time.verdict == "unsure" else "As fast"
        return (
            f"{lead}, but a launch has other costs: {', '.join(in_words(_evidence_of(r)) for r in case.changed_costs)}"
        )
    return with_its_cause(time.ratio, diagnosis)


def _without_a_change(time: Comparison | None, *, is_identical: bool) -> str:
    if is_identical:
        return "No change: the builds are identical"
    if time is None:
        return "No change: both builds have the same library"
    if time.not_compared:
        return f"No change, and {time.reason}"
    bounds = f"{percent_change(time.low)} to {percent_change(time.high)}"
    return f"No change: {bounds}" if time.verdict == "same" else f"No clear change: {bounds}"


def _size(ratio: float) -> str:
    factor = max(ratio, 1 / ratio)
    size = f"{factor:.1f}×" if factor >= _TOLD_AS_A_FACTOR else percent_change(ratio)[1:]
    return f"{size} {'slower' if ratio > 1 else 'faster'}"


def _evidence_of(row: Comparison) -> Evidence:
    return Evidence(row.metric, row.base_value, row.head_value, shown_unit(row))


def _most_changed(base: Gathered, head: Gathered) -> str:
    """Of the head's kernels that have other code, the one whose time moved most."""
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for totals, side in ((before, base), (after, head)):
        for run in side.kernels:
            totals[run.kernel] += round((run.seconds or 0.0) * 1e9)
    pairs = paired_names(base.listings, head.listings)
    changed = (new for new, old in pairs.items() if base.listings[old] != head.listings[new])
    return max(changed, key=lambda new: abs(after[new] - before[pairs[new]]), default="")
