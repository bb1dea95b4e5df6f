"""`warpwatch bisect`: the commit behind a change. Commits are built from copies, so no checkout ever moves."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from warpwatch.analysis.bisection.observations import Identical, Observation, Unusable
from warpwatch.analysis.bisection.search import Finding, find_culprit
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.bisection.ancestry import line_between, search_history
from warpwatch.measure.bisection.checkpoint import Checkpoint, Seed
from warpwatch.measure.bisection.probe import Probe
from warpwatch.measure.bisection.target import NothingToBisect, Target, choose_target, known_metric
from warpwatch.measure.choices import choose_cells
from warpwatch.measure.commits import BudgetEndedError, Work
from warpwatch.measure.executor import Executor
from warpwatch.measure.request import Request
from warpwatch.project.checkout import open_repository
from warpwatch.records import BUILD, Bisection, full_name
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter
from warpwatch.text import counted

_Chooser = Callable[[Work, str, str, Request], Target | NothingToBisect]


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
    asked = Target(", ".join(cell.name for cell in cells), metric=metric or "time")

    def choose(work: Work, old: str, new: str, request: Request) -> Target | NothingToBisect:
        return choose_target(work, cells, old, new, metric, request)

    question = (metric, request.bench, request.threshold, seed)
    request = request if seed is None else replace(request, seed=seed)
    return _bisect(executor, store, good, bad, asked, choose, question, request, budget)


def bisect_series(
    executor: Executor,
    store: Store,
    good: str,
    bad: str,
    target: Target,
    request: Request,
    *,
    budget: float | None = None,
) -> Bisection:
    """As `bisect`, for a series that is known to have changed; see `target_of`. Pass the seed that showed a failure."""
    return _bisect(executor, store, good, bad, target, lambda *_: target, (), request, budget)


def _bisect(
    executor: Executor,
    store: Store,
    good: str,
    bad: str,
    asked: Target,
    choose: _Chooser,
    question: tuple[object, ...],
    request: Request,
    budget: float | None,
) -> Bisection:
    repository = open_repository(executor.project)
    good, bad = repository.resolve(good), repository.resolve(bad)
    line = line_between(repository, good, bad)
    checkpoint = Checkpoint(executor.project, good, bad, asked, question, request.warm, request.timer)
    if checkpoint.observations:
        executor.progress(f"Resuming after {counted(len(checkpoint.observations), 'pair')}")
    seed = next((entry.value for entry in checkpoint.entries if isinstance(entry, Seed)), request.seed)
    # A run name of their own keeps the rows of old commits out of the report on the run that asked for this.
    probing = replace(request, seed=seed, run=f"{request.run}-bisect")

    with RowWriter(store) as writer:
        writer.add_history(repository, [good, bad])
        work = Work(executor, repository, writer, budget)
        target, resumable = asked, True
        try:
            chosen = next((entry for entry in checkpoint.entries if isinstance(entry, Target)), None)
            if isinstance(choice := chosen or choose(work, good, bad, probing), NothingToBisect):
                finding = Finding(choice.outcome, choice.reason)
            else:
                target = choice
                if not chosen:
                    checkpoint.add(Seed(seed))
                    checkpoint.add(target)
                finding = _Search(work, target, probing, checkpoint).run(line)
            resumable = work.out_of_time()
        except BudgetEndedError:
            finding = Finding("ambiguous", "the budget ended before the ends were compared", candidates=tuple(line[1:]))
        except CellUnavailableError as error:
            finding = Finding("ambiguous", str(error), candidates=tuple(line[1:]))
        series = {name: getattr(target, name) for name in ("cell", "benchmark", "case", "metric")}
        bisection = Bisection(good=good, bad=bad, **series, **asdict(finding), run=request.run)
        if finding.commit:
            writer.add_history(repository, [finding.commit])
        writer.add(bisection)
    if not resumable:
        checkpoint.discard()
    return bisection


class _Search:
    def __init__(self, work: Work, target: Target, request: Request, checkpoint: Checkpoint) -> None:
        self._work, self._target, self._checkpoint = work, target, checkpoint
        cell = next((cell for cell in work.executor.project.cells if cell.name == target.cell), None)
        if cell is None:
            raise CellUnavailableError(f"{target.cell} is no longer in the matrix")
        self._probe = Probe(work, cell, target, request, checkpoint.observations)
        failure = "build-failed" if target.metric == BUILD else target.failure
        self._words = {0.0: "ok", 1.0: failure} if failure else {}

    def run(self, line: Sequence[str]) -> Finding:
        target = self._target
        name = full_name(target.benchmark, target.case)
        self._work.executor.progress(
            f"{target.cell}: bisecting {target.metric} of {name} over {counted(len(line) - 1, 'commit')}"
        )
        finding = search_history(self._work.repository, line, self._along)
        failure = self._probe.failures.get(finding.commit) if self._words else ""
        reason = f"{finding.reason}: {failure}" if failure else finding.reason
        measurements = finding.measurements - self._probe.reused
        return replace(finding, reason=reason, measurements=measurements, ratio=None if self._words else finding.ratio)

    def _along(self, line: Sequence[str]) -> Finding:
        while True:
            try:
                return find_culprit(
                    line,
                    self._measure,
                    exact=self._target.is_exact,
                    threshold=self._target.least_change,
                    observations=self._checkpoint.observations,
                    out_of_time=self._work.out_of_time,
                    prepare=self._probe.prepare,
                    words=self._words,
                )
            except BudgetEndedError:
                continue  # with no time left, the search sums up what it has

    def _measure(self, base: str, head: str) -> Observation:
        observation = self._probe.measure(base, head)
        self._checkpoint.add(observation)
        if isinstance(observation, Unusable):
            news = f"{observation.commit[:10]} {observation.reason}; stepping round it"
        elif isinstance(observation, Identical):
            news = f"{base[:10]}..{head[:10]}: identical builds"
        else:
            old, new = (self._words.get(v, f"{v:.4g}") for v in (observation.base_value, observation.head_value))
            news = f"{base[:10]}..{head[:10]}: {old} → {new}"
        self._work.executor.progress(news)
        return observation
