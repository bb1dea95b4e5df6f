"""A bisection's answer, for the terminal."""

from collections.abc import Iterator, Mapping

from warpwatch.metrics import is_predicted
from warpwatch.records import Bisection, Commit, case_of
from warpwatch.text import counted, percent_change

SHOWN_CANDIDATES = 10


def bisection_lines(bisection: Bisection, commits: Mapping[str, Commit]) -> Iterator[str]:
    def described(commit: str) -> str:
        known = commits.get(commit)
        return f"{commit[:10]}  {known.subject}  ({known.author}, {known.date:%Y-%m-%d})" if known else commit[:10]

    without = "No change." if bisection.outcome == "no-change" else "No single culprit."
    yield f"Culprit: {described(bisection.commit)}" if bisection.outcome == "found" else without
    name = case_of(bisection).name
    subject = bisection.metric if not name or bisection.kind == "build" else f"{bisection.metric} of {name}"
    facts = {
        "series": f"{subject} in {bisection.cell}" if name else "",
        "basis": "predicted, not measured" * is_predicted(bisection),
        "change": percent_change(bisection.ratio) if bisection.ratio is not None else "",
        "probability": _probability(bisection.probability) if bisection.probability is not None else "",
        "measurements": str(bisection.measurements or ""),
        "why": bisection.reason,
    }
    if is_predicted(bisection):  # it is certain where the prediction steps, and that says nothing of a GPU
        facts |= {"probability": "", "measurements": ""}
    yield from (f"  {label:14}{text}" for label, text in facts.items() if text)
    if others := [commit for commit in bisection.candidates if commit != bisection.commit]:
        yield "Also involved:" if bisection.commit else f"{counted(len(others), 'candidate')}:"
        yield from (f"  {described(commit)}" for commit in others[:SHOWN_CANDIDATES])
        if len(others) > SHOWN_CANDIDATES:
            yield f"  and {len(others) - SHOWN_CANDIDATES} more, up to {others[-1][:10]}"
    if bisection.out_of_time:
        yield "The same command goes on from here."


def _probability(probability: float) -> str:
    """Noise never allows certainty, so rounding must not claim it."""
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"
