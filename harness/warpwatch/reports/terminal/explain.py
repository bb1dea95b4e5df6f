"""Explanations in the terminal. Each starts with its sentence."""

from collections import Counter
from typing import TYPE_CHECKING

from rich.console import Console

from warpwatch.records import Explanation, case_of
from warpwatch.reports import words
from warpwatch.reports.explanations import by_weight, parts_of, shortened
from warpwatch.reports.terminal.predictions import print_predictions
from warpwatch.reports.terminal.run import print_attention
from warpwatch.reports.terminal.style import plain
from warpwatch.text import counted

if TYPE_CHECKING:
    from warpwatch.jobs.compare import CompareOutcome

_IN_FULL = 6
_DIFF_LINES = 40
_UNCHANGED_LISTED = 8


def print_explanations(console: Console, title: str, outcome: "CompareOutcome") -> None:
    def say(text: str = "", style: str = "") -> None:
        console.print(plain(text), style=style, soft_wrap=True)

    changed = by_weight(outcome.explanations)
    others = [one for one in outcome.explanations if not one.changed]
    if not changed:
        say(_with_no_change(outcome), "bold")
    said: set[object] = set()
    for number, one in enumerate(changed):
        say(one.sentence, "bold")
        say(f"  {_subject(one)}, {words.claim(one)}")
        if number < _IN_FULL:
            _print_parts(console, one, said)
        say()
    if changed[_IN_FULL:]:
        say(f"Only the first {_IN_FULL} are in full. --json and --html have all, and --bench chooses.")
    listed = sorted(others, key=lambda one: not one.cause)
    for one in listed[:_UNCHANGED_LISTED]:
        say(f"{_subject(one)}. {one.sentence}")
        if one.source_diff and tuple(one.source_diff.splitlines()) not in said:
            _print_parts(console, one, said)
            say()
    if rest := Counter("with no verdict" if one.cause else "unchanged" for one in listed[_UNCHANGED_LISTED:]):
        say(f"And {', '.join(f'{count} more {word}' for word, count in rest.items())}.")
    for note in dict.fromkeys(note for one in (*changed, *others) for note in one.notes):
        say(note)
    for row in (row for row in outcome.verdicts if row.not_compared == "base" or row.lost):
        say(f"{row.cell}: {words.subject(row)} was not compared: {row.reason}")
    without = {(one.cell, case_of(one)) for one in outcome.explanations if one.ratio is None}  # they have said why
    predicted = [row for row in outcome.predicted_results if (row.cell, case_of(row)) not in without]
    print_predictions(console, outcome.head_results, predicted)
    print_attention(console, outcome.head_results, outcome.unmeasured)
    say(f"\n{title}: {words.coverage(outcome.coverage, is_comparison=True)}.")


def _with_no_change(outcome: "CompareOutcome") -> str:
    if any(row.has_failed for row in outcome.head_results):
        return "No answer, as the head fails."
    if outcome.explanations:
        if unknown := sum(bool(one.cause) for one in outcome.explanations):
            return f"No change was found, but the time of {counted(unknown, 'case')} is not known to be the same."
        return "No change is predicted." if any(one.model for one in outcome.explanations) else "Nothing changed."
    if outcome.coverage.kernels and any(row.kind == "binary" for row in outcome.verdicts):
        return "No case was timed, and no kernel has other code."
    return "No case was timed, so there is nothing to explain."


def _subject(one: Explanation) -> str:
    return one.cell if one.kind == "binary" else f"{one.cell}  {words.subject(one)}"


def _print_parts(console: Console, one: Explanation, said: set[object]) -> None:
    """A diff that an earlier explanation has shown is not repeated."""
    blocks = [("Kernels", one.kernels)] if one.kernels else []
    for part in parts_of(one):
        is_repeated = part.is_diff and len(part.lines) > 1 and tuple(part.lines) in said
        said.add(tuple(part.lines))
        blocks.append((part.title, ("As above.",) if is_repeated else tuple(shortened(part, _DIFF_LINES))))
    for title, lines in blocks:
        console.print(plain(f"\n  {title}"), style="bold", soft_wrap=True)
        console.print(plain("\n".join(f"    {line}" for line in lines)), soft_wrap=True)
