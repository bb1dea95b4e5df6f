"""Reads the summary of finished nights, or of a comparison, out of a store."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from warpwatch.analysis.alarms import (
    alarms_outside_a_night,
    at_its_verdict,
    latest_results,
    latest_verdicts,
    with_kernels,
)
from warpwatch.analysis.coverage import Unchecked, coverage_of
from warpwatch.analysis.night.shards import night_of, standing
from warpwatch.analysis.traces import Traces
from warpwatch.metrics import apart_from_predictions
from warpwatch.records import (
    FAILURES,
    Alarm,
    Baseline,
    Commit,
    Comparison,
    Explanation,
    KernelRun,
    Night,
    Result,
    case_of,
    series_of,
)
from warpwatch.reports.summary import Summary
from warpwatch.store.tables import Store

if TYPE_CHECKING:
    from warpwatch.jobs.compare import CompareOutcome


def last_nights(store: Store) -> dict[str, Night]:
    """Returns each cell's last finished night, but for the cells that have since left the matrix."""
    nights = sorted(store.rows(Night, stage="finished"), key=lambda night: night.recorded)
    last = {night.cell: night for night in nights}
    order = [*nights[-1].matrix, *last] if nights else []
    current = (last[cell] for cell in order if cell in last)
    return {night.cell: night for night in current if night.cell in nights[-1].matrix or night.head == nights[-1].head}


def with_other_shards(store: Store, nights: Iterable[Night]) -> list[Night]:
    """The nights, and beside each that is of a shard those that speak for the rest of its suite."""
    found = []
    for night in nights:
        own = store.rows(Night, cell=night.cell, branch=night.branch, stage="finished") if night.shard else [night]
        found += standing(sorted(own, key=lambda row: row.recorded))
    return found


def _speaking_for(nights: Iterable[Night]) -> Callable[[Any, str], bool]:
    """Tells whether a row, of that run, is of the night that has the last word on its case."""
    by_cell = defaultdict(list)
    for night in sorted(nights, key=lambda night: night.recorded, reverse=True):
        by_cell[night.cell].append(night)
    return lambda row, run: row.cell in by_cell and night_of(case_of(row), by_cell[row.cell]).run == run


def summary_of_nights(store: Store, nights: Sequence[Night]) -> Summary:
    """The summary of finished nights, one for each cell or for each of its shards."""
    counts, names = _speaking_for(nights), {night.run for night in nights}
    head_of_run = {night.run: night.head for night in nights}
    heads = {night.cell: night.head for night in nights}
    heads |= {night.cell: night.head for night in sorted(nights, key=lambda night: night.recorded)}
    results = defaultdict(list)
    for row in store.rows(Result, run=names):
        if counts(row, row.run):
            results[row.cell].append(row)
    pairings = {"parent_run": names, "purpose": ("paired", "confirmed")}
    # A race may show in a pairing alone.
    for row in store.rows(Result, **pairings, status=FAILURES):
        if counts(row, row.parent_run) and row.commit == head_of_run[row.parent_run]:
            results[row.cell].append(row)
    verdicts = _standing([row for row in store.rows(Comparison, **pairings) if counts(row, row.parent_run)])
    by_series = {series_of(row): row for row in verdicts}
    baselines = [row for row in store.rows(Baseline, run=names) if counts(row, row.run)]
    alarms = {series_of(row): row for row in alarms_of(store, nights)}
    newest = max(nights, key=lambda night: night.recorded)
    traces = traces_of(store, verdicts)
    told = [at_its_verdict(alarm, by_series.get(series)) for series, alarm in alarms.items()]
    explanations = at_their_culprits(store, told)
    latest, predicted = apart_from_predictions(row for cell in heads for row in latest_results(results[cell]))
    lost = [Unchecked(row.cell, *case_of(row), row.unchecked) for row in baselines if row.unchecked]
    return Summary(
        project=newest.project,
        commit_url=newest.commit_url,
        kind="Nightly",
        heads={cell: (head, False) for cell, head in heads.items()},
        results=latest,
        predicted=predicted,
        verdicts=verdicts,
        alarms=with_their_kernels(told, verdicts, traces, explanations),
        explanations=explanations,
        traces=traces,
        unchecked=coverage_of(latest, unchecked=lost).unchecked,
        unmeasured={night.cell: night.unmeasured for night in nights if night.unmeasured},
        cell_notes=list(dict.fromkeys((night.cell, note) for night in nights for note in night.notes)),
        commits={commit.commit: commit for commit in store.rows(Commit)},
        recorded=newest.recorded,
    )


def alarms_of(store: Store, nights: Sequence[Night]) -> list[Alarm]:
    counts, names = _speaking_for(nights), {night.run for night in nights}
    return [row for row in store.rows(Alarm, run=names) if counts(row, row.run)] if names else []


def count_open_alarms(store: Store) -> int:
    return sum(alarm.is_open for alarm in alarms_of(store, with_other_shards(store, last_nights(store).values())))


def traces_of(store: Store, verdicts: Sequence[Comparison]) -> Traces:
    """The traces that were taken in the same runs as these verdicts, and of the same commits."""
    cases = [row for row in verdicts if row.kind == "case"]
    wanted = {(row.run, row.base_cell or row.cell, case_of(row), "base", row.base) for row in cases}
    wanted |= {(row.run, row.cell, case_of(row), "head", row.head) for row in cases}
    runs = store.rows(KernelRun, run={row.run for row in cases}) if cases else []
    return Traces(run for run in runs if (run.run, run.cell, case_of(run), run.side, run.commit) in wanted)


def explanations_of(store: Store, verdicts: Sequence[Comparison]) -> list[Explanation]:
    judged = {(row.run, row.cell, case_of(row)) for row in verdicts}
    stored = store.rows(Explanation, run={run for run, *_ in judged}) if judged else []
    return [row for row in stored if (row.run, row.cell, case_of(row)) in judged and not row.model]


def predictions_of(store: Store, predicted: Sequence[Result]) -> list[Explanation]:
    """What the comparisons that gave these rows have predicted for them as their head."""
    wanted = {(row.run, row.cell, case_of(row), row.commit, row.dirty) for row in predicted}
    stored = store.rows(Explanation, run={run for run, *_ in wanted}) if wanted else []
    return [row for row in stored if row.model and (row.run, row.cell, case_of(row), row.head, row.dirty) in wanted]


def at_their_culprits(store: Store, alarms: Sequence[Alarm]) -> list[Explanation]:
    """What this night or an earlier one has stored on the open regressions."""
    wanted = {(a.cell, case_of(a), a.culprit) for a in alarms if a.is_open and a.status == "ok" and a.culprit}
    stored = store.rows(Explanation, head={culprit for *_, culprit in wanted}, purpose="explain") if wanted else []
    latest = {(row.cell, case_of(row), row.head): row for row in sorted(stored, key=lambda row: row.recorded)}
    return [row for key, row in latest.items() if key in wanted]


def with_their_kernels(
    alarms: Sequence[Alarm], verdicts: Sequence[Comparison], traces: Traces, explanations: Sequence[Explanation] = ()
) -> list[Alarm]:
    """Gives each alarm its case's kernels: as they were at its culprit, or else as they are in its verdict."""
    judged = {series_of(row): row for row in verdicts}
    at_culprits = {(row.cell, case_of(row), row.head): row.kernels for row in explanations}
    return [
        with_kernels(a, at_culprits.get((a.cell, case_of(a), a.culprit)) or traces.lines(judged.get(series_of(a), a)))
        for a in alarms
    ]


def _standing(verdicts: Sequence[Comparison]) -> list[Comparison]:
    """The verdicts of each case's last pairing."""
    ordered = sorted(verdicts, key=lambda row: row.recorded)
    last = {(row.cell, case_of(row)): (row.run, row.base) for row in ordered}
    return latest_verdicts(row for row in ordered if last[row.cell, case_of(row)] == (row.run, row.base))


def summary_of_comparison(store: Store, outcome: "CompareOutcome") -> Summary:
    results, verdicts, unmeasured = outcome.head_results, outcome.verdicts, outcome.unmeasured
    traces = Traces(outcome.kernels)
    return Summary(
        kind="Comparison",
        heads=dict.fromkeys([*(row.cell for row in results), *unmeasured], (outcome.head, outcome.dirty)),
        base=outcome.base,
        results=results,
        predicted=outcome.predicted_results,
        verdicts=verdicts,
        alarms=with_their_kernels(alarms_outside_a_night(results, verdicts), verdicts, traces),
        traces=traces,
        explanations=outcome.explanations,
        unmeasured=unmeasured,
        unchecked=outcome.coverage.unchecked,
        cell_notes=[(row.cell, outcome.caveat) for row in verdicts if outcome.caveat],
        commits={commit.commit: commit for commit in store.rows(Commit)},
        recorded=max((row.recorded for row in results), default=None),
    )
