"""What every report says of predictions, which it keeps apart from what was measured."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from warpwatch.analysis.explaining import Evidence
from warpwatch.analysis.explanation_parts import in_words
from warpwatch.metrics import PREDICTED_TIME, is_told
from warpwatch.records import Explanation, Result, case_of
from warpwatch.reports.explanations import by_weight
from warpwatch.text import counted, some_of

TITLE = "Predicted, not measured"
_FIGURES = 3
_NAMES_LISTED = 3


def told(explanations: Iterable[Explanation]) -> list[Explanation]:
    """The predicted changes that are large enough to show, the greatest slow-down first."""
    return by_weight(one for one in explanations if one.model and is_told(one.ratio))


def tally(explanations: Iterable[Explanation]) -> str:
    counts = Counter("slower" if (one.ratio or 1) > 1 else "faster" for one in told(explanations))
    return f"{TITLE}: {', '.join(f'{count:,} {word}' for word, count in counts.items())}" if counts else ""


def figures(one: Explanation) -> str:
    """The weightiest evidence, on one line."""
    evidence = map(Evidence, one.evidence_names, one.evidence_base, one.evidence_head, one.evidence_units)
    return "; ".join([in_words(each) for each in evidence if each.name != PREDICTED_TIME.name][:_FIGURES])


def caveats(one: Explanation) -> str:
    return "; ".join(filter(None, ("its answer was not checked" * one.unchecked, one.doubt)))


def remarks(
    results: Sequence[Result], predicted: Sequence[Result], explanations: Sequence[Explanation] = ()
) -> Iterator[tuple[str, str]]:
    """Each cell with a remark on its predictions: how many there are, and which are missing or in doubt."""
    checked = {(row.cell, case_of(row)) for row in results if row.status == "ok"}
    times = [row for row in predicted if row.metric == PREDICTED_TIME.name]
    made = [row for row in times if row.status == "ok"]
    unchecked = Counter(row.cell for row in made if (row.cell, case_of(row)) not in checked)
    for cell, count in Counter(row.cell for row in made).items():
        without = f", {unchecked[cell]:,} of them with no check of the answer" * bool(unchecked[cell])
        yield cell, f"{counted(count, 'case')} predicted{without}."
    names = defaultdict(list)
    for row in (row for row in times if row.reason):
        what = "The prediction is in doubt" if row.status == "ok" else "No prediction"
        names[row.cell, f"{what}: {row.reason}"].append(case_of(row).name)
    of_the_head = {(row.cell, case_of(row)) for row in made}
    for one in (one for one in explanations if one.model and one.ratio is None):
        if (one.cell, case_of(one)) in of_the_head:
            names[one.cell, one.sentence].append(case_of(one).name)
    yield from ((cell, f"{some_of(cases, _NAMES_LISTED)}. {text}") for (cell, text), cases in names.items())
    yield from dict.fromkeys((one.cell, note) for one in told(explanations) for note in one.notes)
