"""Paired verdicts in the terminal, the worst first."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.console import Console

from warpwatch.analysis.coverage import Coverage
from warpwatch.metrics import is_emulated_time, metric_named
from warpwatch.records import Comparison, Result, case_of
from warpwatch.reports import words
from warpwatch.reports.terminal.run import print_attention, print_verdict
from warpwatch.reports.terminal.style import new_table, plain
from warpwatch.text import counted, percent_change, quantity, without_parameters

_BINARY_CHANGES_LISTED = 20


def print_comparison(
    console: Console,
    title: str,
    verdicts: Sequence[Comparison],
    head: Sequence[Result],
    unmeasured: Mapping[str, str],
    coverage: Coverage,
) -> None:
    console.print(plain(f"\n{title}\n"), style="bold")
    ordered = sorted(verdicts, key=lambda row: (words.VERDICTS.index(row.verdict), not row.gates, row.kind == "binary"))
    minor = [row for row in ordered if row.kind == "binary" and row.verdict != "same" and not row.gates]
    hidden = set(minor[_BINARY_CHANGES_LISTED:])
    if shown := [row for row in ordered if (row.verdict != "same" or row.pairs) and row not in hidden]:
        numbers = ("base", "head", "change")
        lines = ((plain(words.verdict(row), row.verdict if row.gates else ""), *_columns(row)) for row in shown)
        console.print(new_table(("verdict", "cell", "case", "metric", *numbers, "interval"), lines, numbers))
    notes = [f"{row.cell}: {row.benchmark}: {note}" for row in shown for note in _notes(row)]
    notes += [f"{counted(len(hidden), 'more change')} in the binaries: see --json."] if hidden else []
    unrun = Counter(row.reason for row in verdicts if row.not_compared == "identical")
    notes += [f"{counted(count, 'case')} {reason}" for reason, count in unrun.items()]
    if notes:
        console.print(plain("\n" + "\n".join(dict.fromkeys(notes))), soft_wrap=True)
    told = {(row.cell, case_of(row), row.metric) for row in shown if row.pairs}  # their notes stand above
    print_attention(console, [row for row in head if (row.cell, case_of(row), row.metric) not in told], unmeasured)
    counts = Counter(words.verdict(row) for row in ordered if row.verdict != "unsure" or not row.not_compared)
    failed = sum(row.has_failed for row in head)
    summary = [f"{count} {verdict}" for verdict, count in counts.items()] or ["No verdict"]
    summary += [f"{counted(failed, 'failure')} at the head"] if failed else []
    has_failed = bool(failed or counts["worse"])
    print_verdict(
        console, ", ".join(summary), coverage, failed=has_failed, unmeasured=bool(unmeasured), is_comparison=True
    )


def _columns(row: Comparison) -> list[str]:
    cell = f"{row.base_cell} > {row.cell}" if row.base_cell else row.cell
    unit = row.unit if row.kind != "binary" and not metric_named(row.metric).is_share else ""
    return [
        cell,
        without_parameters(row.case) if row.kind == "binary" else case_of(row).name,
        f"{row.metric} (emulated)" if is_emulated_time(row) else row.metric,
        quantity(row.base_value, unit),
        quantity(row.head_value, unit),
        percent_change(row.ratio),
        f"{percent_change(row.low)} to {percent_change(row.high)}" if row.pairs else "",
    ]


def _notes(row: Comparison) -> list[str]:
    notes = [row.reason] if row.reason and row.not_compared != "head" and not row.lost else []
    if row.lost and row.verdict == "worse":
        notes.append(f"it no longer runs ({row.reason})")
    if row.pairs and row.verdict in ("worse", "better") and row.code_changed is not None:
        notes.append(f"its machine code {'changed' if row.code_changed else 'did not change'}")
    if row.pairs and row.verdict == "unsure":
        notes.append(f"too noisy, or too near the threshold of {row.threshold:.1%}, to tell")
    return notes
