"""`warpwatch bisect`: the commit behind a change."""

from collections.abc import Sequence

from warpwatch.measure.bisection.search import bisect_series
from warpwatch.measure.bisection.target import NothingToBisect, Target, choose_target, known_metric
from warpwatch.measure.choices import choose_cells
from warpwatch.measure.commits import CommitMeasurer
from warpwatch.measure.executor import Executor
from warpwatch.measure.request import Request
from warpwatch.metrics import TIME
from warpwatch.records import Bisection
from warpwatch.store.tables import Store


def bisect(
    executor: Executor,
    store: Store,
    good: str,
    bad: str,
    globs: Sequence[str] | None,
    request: Request,
    *,
    metric: str = "",
    budget: float | None = None,
    seed: int | None = None,
) -> Bisection:
    """Compares the ends in the chosen cells, and bisects the series that differs most. `budget` is in seconds."""
    metric, cells = known_metric(metric), choose_cells(executor.project, globs)
    asked = Target(", ".join(cell.name for cell in cells), metric=metric or TIME.name)

    def choose(measurer: CommitMeasurer, old: str, new: str, request: Request) -> Target | NothingToBisect:
        return choose_target(measurer, cells, old, new, metric, request)

    question = (metric, request.bench, request.threshold, seed)
    return bisect_series(executor, store, good, bad, asked, request.seeded(seed), budget, choose, question)
