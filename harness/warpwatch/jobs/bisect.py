"""`warpwatch bisect`: the commit behind a change. Commits are built from copies, so no checkout ever moves."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from warpwatch.analysis.bisection.search import Finding, find_culprit
from warpwatch.analysis.bisection.trail import Identical, Observation, Unusable
from warpwatch.errors import CellUnavailableError
from warpwatch.jobs.bisect_ancestry import line_between, search_history
from warpwatch.jobs.bisect_notebook import Notebook, Seed
from warpwatch.jobs.bisect_probe import Probe
from warpwatch.jobs.bisect_target import NothingToBisect, Target, choose_target, known_metric
from warpwatch.jobs.bisect_work import BudgetEndedError, Work
from warpwatch.jobs.journal import Journal
from warpwatch.jobs.lab import Lab
from warpwatch.jobs.request import Request
from warpwatch.jobs.selection import choose_cells
from warpwatch.project.checkout import open_repository
from warpwatch.records import BUILD, Bisection, full_name
from warpwatch.reports.text import counted
from warpwatch.store.tables import Store

_Chooser = Callable[[Work, str, str, Request], Target | NothingToBisect]


def bisect(
    lab: Lab,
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
    metric, cells = known_metric(metric), choose_cells(lab.project, globs)
    asked = Target(", ".join(cell.name for cell in cells), metric=metric or "time")

    def choose(work: Work, old: str, new: str, request: Request) -> Target | NothingToBisect:
        return choose_target(work, cells, old, new, metric, request)

    question = (metric, request.bench, request.threshold, seed)
    request = request if seed is None else replace(request, seed=seed)
    return _bisect(lab, store, good, bad, asked, choose, question, request, budget)


def bisect_series(
    lab: Lab,
    store: Store,
    good: str,
    bad: str,
    target: Target,
    request: Request,
    *,
    budget: float | None = None,
) -> Bisection:
    """As `bisect`, for a series that is known to have changed; see `target_of`. Pass the seed that showed a failure."""
    return _bisect(lab, store, good, bad, target, lambda *_: target, (), request, budget)


def _bisect(
    lab: Lab,
    store: Store,
    good: str,
    bad: str,
    asked: Target,
    choose: _Chooser,
    question: tuple[object, ...],
    request: Request,
    budget: float | None,
) -> Bisection:
    repository = open_repository(lab.project)
    good, bad = repository.resolve(good), repository.resolve(bad)
    line = line_between(repository, good, bad)
    notebook = Notebook(lab.project, good, bad, asked, question, request.warm, request.timer)
    if notebook.observations:
        lab.progress(f"Resuming after {counted(len(notebook.observations), 'pair')}")
    seed = next((entry.value for entry in notebook.entries if isinstance(entry, Seed)), request.seed)
    # A run name of their own keeps the rows of old commits out of the report on the run that asked for this.
    probing = replace(request, seed=seed, run=f"{request.run}-bisect")

    with Journal(store) as journal:
        journal.add_history(repository, [good, bad])
        work = Work(lab, repository, journal, budget)
        target, resumable = asked, True
        try:
            chosen = next((entry for entry in notebook.entries if isinstance(entry, Target)), None)
            if isinstance(choice := chosen or choose(work, good, bad, probing), NothingToBisect):
                finding = Finding(choice.outcome, choice.reason)
            else:
                target = choice
                if not chosen:
                    notebook.add(Seed(seed))
                    notebook.add(target)
                finding = _Search(work, target, probing, notebook).run(line)
            resumable = work.out_of_time()
        except BudgetEndedError:
            finding = Finding("ambiguous", "the budget ended before the ends were compared", candidates=tuple(line[1:]))
        except CellUnavailableError as error:
            finding = Finding("ambiguous", str(error), candidates=tuple(line[1:]))
        series = {name: getattr(target, name) for name in ("cell", "benchmark", "case", "metric")}
        bisection = Bisection(good=good, bad=bad, **series, **asdict(finding), run=request.run)
        if finding.commit:
            journal.add_history(repository, [finding.commit])
        journal.add(bisection)
    if not resumable:
        notebook.discard()
    return bisection


class _Search:
    def __init__(self, work: Work, target: Target, request: Request, notebook: Notebook) -> None:
        self._work, self._target, self._notebook = work, target, notebook
        cell = next((cell for cell in work.lab.project.cells if cell.name == target.cell), None)
        if cell is None:
            raise CellUnavailableError(f"{target.cell} is no longer in the matrix")
        self._probe = Probe(work, cell, target, request, notebook.observations)
        failure = "build-failed" if target.metric == BUILD else target.failure
        self._words = {0.0: "ok", 1.0: failure} if failure else {}

    def run(self, line: Sequence[str]) -> Finding:
        target = self._target
        name = full_name(target.benchmark, target.case)
        self._work.lab.progress(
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
                    observations=self._notebook.observations,
                    out_of_time=self._work.out_of_time,
                    prepare=self._probe.prepare,
                    words=self._words,
                )
            except BudgetEndedError:
                continue  # with no time left, the search sums up what it has

    def _measure(self, base: str, head: str) -> Observation:
        observation = self._probe.measure(base, head)
        self._notebook.add(observation)
        if isinstance(observation, Unusable):
            news = f"{observation.commit[:10]} {observation.reason}; stepping round it"
        elif isinstance(observation, Identical):
            news = f"{base[:10]}..{head[:10]}: identical builds"
        else:
            old, new = (self._words.get(v, f"{v:.4g}") for v in (observation.base_value, observation.head_value))
            news = f"{base[:10]}..{head[:10]}: {old} → {new}"
        self._work.lab.progress(news)
        return observation
