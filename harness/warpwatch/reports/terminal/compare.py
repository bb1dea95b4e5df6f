"""Paired verdicts in the terminal, the worst first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from warpwatch.analysis.alarms import is_regression
from warpwatch.analysis.traces import Traces
from warpwatch.metrics import apart_from_predictions, is_emulated_time, is_launch_cost
from warpwatch.records import Comparison, case_of
from warpwatch.reports import words
from warpwatch.reports.kernels import changed_cases, launched_by, other_binaries
from warpwatch.reports.terminal.predictions import print_predictions
from warpwatch.reports.terminal.run import print_attention, print_verdict
from warpwatch.reports.terminal.style import new_table, plain
from warpwatch.text import counted, percent_change, without_parameters

if TYPE_CHECKING:
    from warpwatch.jobs.compare import CompareOutcome

_CASES_WITH_KERNELS = 10
_OTHER_KERNELS = 5


def print_comparison(console: Console, title: str, outcome: "CompareOutcome") -> None:
    head, unmeasured = outcome.head_results, outcome.unmeasured
    verdicts, predicted = apart_from_predictions(outcome.verdicts)
    console.print(plain(f"\n{title}\n"), style="bold")
    ordered = sorted(verdicts, key=lambda row: (words.rank(row), not row.gates, row.kind == "binary"))
    if shown := [row for row in ordered if words.is_worth_a_row(row) and (row.kind != "binary" or row.gates)]:
        numbers = ("base", "head", "change")
        lines = ((plain(words.verdict(row), row.verdict if row.gates else ""), *_columns(row)) for row in shown)
        console.print(new_table(("verdict", "cell", "case", "metric", *numbers, "interval"), lines, numbers))
    if about_kernels := "\n".join(_kernel_lines(ordered, Traces(outcome.kernels))):
        console.print(plain(about_kernels), soft_wrap=True)
    notes = [f"{row.cell}: {row.benchmark}: {note}" for row in shown for note in _notes(row)]
    unrun = Counter(row.reason for row in words.unchanged(verdicts))
    notes += [f"{counted(count, 'case')} {reason}" for reason, count in unrun.items()]
    if notes:
        console.print(plain("\n" + "\n".join(dict.fromkeys(notes))), soft_wrap=True)
    print_predictions(console, head, outcome.predicted_results, outcome.explanations)
    told = {(row.cell, case_of(row), row.metric) for row in shown if row.pairs}  # their notes stand above
    print_attention(console, [row for row in head if (row.cell, case_of(row), row.metric) not in told], unmeasured)
    counts = Counter(words.verdict(row) for row in ordered if row.verdict != "unsure" or not row.not_compared)
    failed = sum(row.has_failed for row in head)
    summary = [f"{count} {verdict}" for verdict, count in counts.items()] or ["No verdict"]
    summary += [f"{counted(failed, 'failure')} at the head"] if failed else []
    beyond = sum(map(is_regression, predicted))
    summary += [f"{counted(beyond, 'predicted slow-down')} over the project's threshold"] if beyond else []
    has_failed = bool(failed or counts["worse"] or beyond)
    print_verdict(
        console,
        ", ".join(summary),
        outcome.coverage,
        failed=has_failed,
        unmeasured=bool(unmeasured),
        is_comparison=True,
    )


def early_line(row: Comparison) -> str:
    """What is said of a verdict as soon as it is known; nothing unless a case has changed."""
    if row.kind != "case" or row.verdict not in ("worse", "better") or not row.gates:
        return ""
    what = row.reason.partition("\n")[0] if row.not_compared else f"{row.metric} {words.change(row)}"
    return f"{row.cell}: {row.verdict}: {case_of(row).name}: {what}"


def _kernel_lines(verdicts: Sequence[Comparison], traces: Traces) -> Iterator[str]:
    cases = launched_by(changed_cases(verdicts), traces)
    for cell, name, lines in cases[:_CASES_WITH_KERNELS]:
        yield f"\n{cell}: {name} launches"
        yield from (f"  {line}" for line in lines)
    if more := cases[_CASES_WITH_KERNELS:]:
        yield f"\n--json has the kernels of {counted(len(more), 'more case')}."
    if any(row.mode == "device" for row in changed_cases(verdicts)):
        yield "\n`warpwatch explain` takes the same arguments, and says why."
    for cell, _, lines in other_binaries(verdicts, traces, _OTHER_KERNELS):
        yield f"\n{cell}: changed in the whole cell's binary"
        yield from (f"  {line}" for line in lines)


def _columns(row: Comparison) -> list[str]:
    cell = f"{row.base_cell} > {row.cell}" if row.base_cell else row.cell
    return [
        cell,
        without_parameters(row.case) if row.kind == "binary" else case_of(row).name,
        f"{row.metric} (emulated)" if is_emulated_time(row) else row.metric,
        words.amount(row, row.base_value),
        words.amount(row, row.head_value),
        words.change(row),
        f"{percent_change(row.low)} to {percent_change(row.high)}" if row.pairs else "",
    ]


def _notes(row: Comparison) -> list[str]:
    notes = [row.reason] if row.reason and row.not_compared != "head" and not row.lost else []
    if row.lost and row.verdict == "worse":
        notes.append(f"it no longer runs ({row.reason})")
    if row.pairs and row.verdict in ("worse", "better") and not is_launch_cost(row) and row.code_changed is not None:
        notes.append(f"its machine code {'changed' if row.code_changed else 'did not change'}")
    if row.pairs and row.verdict == "unsure":
        notes.append(f"too noisy, or too near the threshold of {row.threshold:.1%}, to tell")
    return notes
