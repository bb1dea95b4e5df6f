"""Predictions in the terminal, below and apart from what was measured."""

from collections.abc import Sequence

from rich.console import Console

from warpwatch.records import Explanation, Result
from warpwatch.reports import predictions, words
from warpwatch.reports.terminal.style import plain


def print_predictions(
    console: Console, results: Sequence[Result], predicted: Sequence[Result], explanations: Sequence[Explanation] = ()
) -> None:
    if told := predictions.told(explanations):
        console.print(plain(f"\n{predictions.TITLE}"), style="bold")
    for one in told:
        details = filter(None, (one.sentence, predictions.figures(one), predictions.caveats(one)))
        console.print(plain("\n  ".join([f"\n{one.cell}: {words.subject(one)}", *details])), soft_wrap=True)
    if lines := [f"{cell}: {text}" for cell, text in predictions.remarks(results, predicted, explanations)]:
        console.print(plain("\n" + "\n".join(lines)), soft_wrap=True)
