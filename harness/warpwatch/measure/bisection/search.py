"""Finds the commit behind a change. Commits are built from copies, so no checkout ever moves."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

from warpwatch.analysis.bisection.observations import Identical, Observation, Unusable
from warpwatch.analysis.bisection.search import ONLY_COMMIT, Finding, find_culprit
from warpwatch.analysis.verdict import FALSE_ALARM
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.bisection.ancestry import line_between, search_history
from warpwatch.measure.bisection.checkpoint import Checkpoint, Seed
from warpwatch.measure.bisection.predictions import Predictions, predicting_cell
from warpwatch.measure.bisection.probe import Probe
from warpwatch.measure.bisection.target import ONE_SUITE, NothingToBisect, Target
from warpwatch.measure.commits import BudgetEndedError, CommitMeasurer
from warpwatch.measure.executor import Executor
from warpwatch.measure.request import Request
from warpwatch.metrics import is_predicted, metric_named
from warpwatch.project.checkout import open_repository
from warpwatch.records import Bisection, Comparison, case_of, series_of
from warpwatch.selection import exact_pattern
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter
from warpwatch.text import counted, percent, percent_change, quantity

_Chooser = Callable[[CommitMeasurer, str, str, Request], Target | NothingToBisect]


def bisect_series(
    executor: Executor,
    store: Store,
    good: str,
    bad: str,
    asked: Target,
    request: Request,
    budget: float | None = None,
    choose: _Chooser | None = None,
    question: tuple[object, ...] = (),
) -> Bisection:
    """Bisects the series `asked`, or the one that `choose` picks at the two ends. `budget` is in seconds.

    An unfinished search goes on when it is asked for again with the same arguments and the same `question`.
    """
    repository = open_repository(executor.project)
    good, bad = repository.resolve(good), repository.resolve(bad)
    line = line_between(repository, good, bad)
    checkpoint = Checkpoint(executor.project, good, bad, asked, question, request.warm, request.timer)
    if checkpoint.observations:
        executor.progress(f"Resuming after {counted(len(checkpoint.observations), 'pair')}")
    seed = next((entry.value for entry in checkpoint.entries if isinstance(entry, Seed)), request.seed)
    probing = replace(request, seed=seed).for_purpose("bisect")
    with RowWriter(store) as writer:
        writer.add_history(repository, [good, bad])
        measurer = CommitMeasurer(executor, repository, writer, budget)
        target, resumable = asked, True
        try:
            chosen = next((entry for entry in checkpoint.entries if isinstance(entry, Target)), None)
            choice = chosen or (choose(measurer, good, bad, probing) if choose else asked)
            if isinstance(choice, NothingToBisect):
                finding = Finding(choice.outcome, choice.reason)
            else:
                target = choice
                if not chosen:
                    checkpoint.add(Seed(seed))
                    checkpoint.add(target)
                finding = _Search(measurer, store, target, probing, checkpoint).run(line)
            resumable = measurer.out_of_time()
        except BudgetEndedError:
            reason = "the budget ended before the ends were compared"
            finding = Finding("ambiguous", reason, candidates=tuple(line[1:]), out_of_time=True)
        except CellUnavailableError as error:
            finding = Finding("ambiguous", str(error), candidates=tuple(line[1:]))
        bisection = Bisection(good=good, bad=bad, **series_of(target)._asdict(), **asdict(finding), run=request.run)
        if finding.commit:
            writer.add_history(repository, [finding.commit])
        writer.add(bisection)
    if not resumable:
        checkpoint.discard()
    return bisection


class _Search:
    def __init__(
        self, measurer: CommitMeasurer, store: Store, target: Target, request: Request, checkpoint: Checkpoint
    ) -> None:
        self._measurer, self._target, self._checkpoint = measurer, target, checkpoint
        cell = next((cell for cell in measurer.executor.project.cells if cell.name == target.cell), None)
        if cell is None:
            raise CellUnavailableError(f"{target.cell} is no longer in the matrix")
        self._cell, self._request = cell, request
        self._probe = Probe(measurer, cell, target, request, checkpoint.observations)
        self._predictions: Predictions | None = None
        if counted_in := predicting_cell(measurer.executor.project, cell, target):
            may_count = bool(cell.image or not counted_in.image)  # a search that needs no container starts none
            self._predictions = Predictions(measurer, store, counted_in, target, request, may_count=may_count)
        failure = "build-failed" if target.kind == "build" else target.failure
        self._words = {0.0: "ok", 1.0: failure} if failure else {}

    def run(self, line: Sequence[str]) -> Finding:
        target = self._target
        name, span = case_of(target).name, counted(len(line) - 1, "commit")
        what = name if target.metric == name or target.failure == "crashed" else f"{target.metric} of {name}"
        self._measurer.executor.progress(f"{target.cell}: bisecting {what} over {span}")
        finding = search_history(self._measurer.repository, line, self._along)
        reason = finding.reason + (self._failure_at(finding.commit) if self._words and finding.commit else "")
        unusable = {seen.commit for seen in self._checkpoint.observations if isinstance(seen, Unusable)}
        if finding.outcome == "ambiguous" and unusable & {line[0], line[-1]} - self._probe.failures.keys():
            reason = f"{reason}. {ONE_SUITE}"
        measurements = finding.measurements - self._probe.reused
        finding = replace(finding, reason=reason, measurements=measurements)
        return replace(finding, ratio=None, ends_ratio=None) if self._words else finding

    def _failure_at(self, commit: str) -> str:
        """Words for the failure that the commit brought, or for the one that it mended."""
        failures = self._probe.failures
        if commit in failures:
            return f": {failures[commit]}"
        parents = self._measurer.repository.parents(commit)
        return next((f". It mends this: {failures[parent]}" for parent in parents if parent in failures), "")

    def _along(self, line: Sequence[str]) -> Finding:
        finding = self._searched(line)
        part = self._predictions.part_in(line, finding.commit) if self._predictions and finding.commit else ""
        return replace(finding, reason=f"{finding.reason}; {part}") if part else finding

    def _searched(self, line: Sequence[str]) -> Finding:
        while True:
            try:
                return self._only_commit(line) or find_culprit(
                    line,
                    self._measure,
                    exact=self._target.is_exact,
                    threshold=self._target.least_change,
                    observations=self._checkpoint.observations,
                    out_of_time=self._measurer.out_of_time,
                    prepare=self._probe.prepare,
                    words=self._words,
                    shown=self._predicted if is_predicted(self._target) else None,
                    nominate=partial(self._predictions.nominate, line) if self._predictions else None,
                )
            except BudgetEndedError:
                continue  # with no time left, the search sums up what it has

    def _only_commit(self, line: Sequence[str]) -> Finding | None:
        """A range of one commit needs no search, if one comparison of its ends is clear."""
        if len(line) != 2 or self._target.is_exact:
            return None

        def verdicts() -> list[Comparison]:
            wanted = (series_of(self._target), *line)
            return [row for row in self._measurer.verdicts if (series_of(row), row.base, row.head) == wanted]

        if not verdicts() and not self._measurer.out_of_time():
            narrowed = replace(self._request, bench=exact_pattern([case_of(self._target)]), cells=1)
            self._measurer.measure([(self._cell, line)], narrowed)
        for row in verdicts():
            if row.pairs and row.verdict in ("worse", "better"):
                reason = f"{ONLY_COMMIT} ({percent_change(row.ratio)})".removesuffix(" ()")
                return Finding(
                    "found", reason, line[1], 1 - FALSE_ALARM, (line[1],), row.ratio, 2, ends_ratio=row.ratio
                )
        return None

    def _predicted(self, value: float) -> str:
        return quantity(value, metric_named(self._target.metric).unit)

    def _measure(self, base: str, head: str) -> Observation:
        observation = self._probe.measure(base, head)
        self._checkpoint.add(observation)
        if isinstance(observation, Unusable):
            news = f"{observation.commit[:10]} {observation.reason}; stepping round it"
        elif isinstance(observation, Identical):
            news = f"{base[:10]}..{head[:10]}: identical builds"
        else:
            shown: Callable[[float], str] = percent if metric_named(self._target.metric).is_share else quantity
            shown = self._predicted if is_predicted(self._target) else shown
            old, new = (self._words.get(v, shown(v)) for v in (observation.base_value, observation.head_value))
            news = f"{base[:10]}..{head[:10]}: {old} → {new}"
        self._measurer.executor.progress(news)
        return observation
