"""Reads a summary out of a store: each cell's last night, or its newest results."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from warpwatch.analysis.alarms import (
    alarms_outside_a_night,
    at_its_verdict,
    latest_results,
    latest_verdicts,
    with_kernels,
)
from warpwatch.analysis.coverage import Unchecked, lost_in_comparison
from warpwatch.analysis.history import Change, changes_in, wants_pairing
from warpwatch.analysis.pairings import VERDICT_COLUMNS
from warpwatch.analysis.series import RESULT_COLUMNS, History
from warpwatch.analysis.traces import Traces
from warpwatch.project.accepted import Acceptance, acceptance_for
from warpwatch.project.thresholds import Threshold
from warpwatch.records import (
    FAILURES,
    Alarm,
    Baseline,
    Bisection,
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

# Steps are looked for in this many of the newest points, which bounds a report's time.
_POINTS_SEARCHED = 500_000
_LATER_RESULTS = "The store also has results from after this night, which `warpwatch report --latest` shows."


def last_nights(store: Store) -> dict[str, Night]:
    """Returns each cell's last finished night, but for the cells that have since left the matrix."""
    nights = sorted(store.rows(Night, stage="finished"), key=lambda night: night.recorded)
    last = {night.cell: night for night in nights}
    order = [*nights[-1].matrix, *last] if nights else []
    current = (last[cell] for cell in order if cell in last)
    return {night.cell: night for night in current if night.cell in nights[-1].matrix or night.head == nights[-1].head}


def summary_of_nights(store: Store, nights: Sequence[Night]) -> Summary:
    """The summary of finished nights, one for each cell."""
    runs = {night.cell: night.run for night in nights}
    heads = {night.cell: night.head for night in nights}
    names = set(runs.values())
    results = defaultdict(list)
    for row in store.rows(Result, run=names):
        if runs.get(row.cell) == row.run:
            results[row.cell].append(row)
    pairings = {"parent_run": names, "purpose": ("paired", "confirmed")}
    # A race may show in a pairing alone.
    for row in store.rows(Result, **pairings, status=FAILURES):
        if (row.parent_run, row.commit) == (runs.get(row.cell), heads.get(row.cell)):
            results[row.cell].append(row)
    verdicts = _standing([row for row in store.rows(Comparison, **pairings) if row.parent_run == runs.get(row.cell)])
    by_series = {series_of(row): row for row in verdicts}
    baselines = [row for row in store.rows(Baseline, run=names) if runs.get(row.cell) == row.run]
    alarms = {series_of(row): row for row in store.rows(Alarm, run=names) if runs.get(row.cell) == row.run}
    newest = max(nights, key=lambda night: night.recorded)
    traces = _traces_of(store, verdicts)
    told = [at_its_verdict(alarm, by_series.get(series)) for series, alarm in alarms.items()]
    explanations = _at_their_culprits(store, told)
    return Summary(
        project=newest.project,
        commit_url=newest.commit_url,
        kind="Nightly",
        heads={night.cell: (night.head, False) for night in nights},
        results=[row for cell in runs for row in latest_results(results[cell])],
        verdicts=verdicts,
        alarms=_with_their_kernels(told, verdicts, traces, explanations),
        explanations=explanations,
        traces=traces,
        unchecked=[Unchecked(row.cell, *case_of(row), row.unchecked) for row in baselines if row.unchecked],
        unmeasured={night.cell: night.unmeasured for night in nights if night.unmeasured},
        cell_notes=[(night.cell, note) for night in nights for note in night.notes],
        commits={commit.commit: commit for commit in store.rows(Commit)},
        recorded=newest.recorded,
    )


def _traces_of(store: Store, verdicts: Sequence[Comparison]) -> Traces:
    """The traces that were taken in the same runs as these verdicts, and of the same commits."""
    cases = [row for row in verdicts if row.kind == "case"]
    wanted = {(row.run, row.base_cell or row.cell, case_of(row), "base", row.base) for row in cases}
    wanted |= {(row.run, row.cell, case_of(row), "head", row.head) for row in cases}
    runs = store.rows(KernelRun, run={row.run for row in cases}) if cases else []
    return Traces(run for run in runs if (run.run, run.cell, case_of(run), run.side, run.commit) in wanted)


def _explanations_of(store: Store, verdicts: Sequence[Comparison]) -> list[Explanation]:
    judged = {(row.run, row.cell, case_of(row)) for row in verdicts}
    stored = store.rows(Explanation, run={run for run, *_ in judged}) if judged else []
    return [row for row in stored if (row.run, row.cell, case_of(row)) in judged]


def _at_their_culprits(store: Store, alarms: Sequence[Alarm]) -> list[Explanation]:
    """What this night or an earlier one has stored on the open regressions."""
    wanted = {(a.cell, case_of(a), a.culprit) for a in alarms if a.is_open and a.status == "ok" and a.culprit}
    stored = store.rows(Explanation, head={culprit for *_, culprit in wanted}, purpose="explain") if wanted else []
    latest = {(row.cell, case_of(row), row.head): row for row in sorted(stored, key=lambda row: row.recorded)}
    return [row for key, row in latest.items() if key in wanted]


def _with_their_kernels(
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
        verdicts=verdicts,
        alarms=_with_their_kernels(alarms_outside_a_night(results, verdicts), verdicts, traces),
        traces=traces,
        explanations=outcome.explanations,
        unmeasured=unmeasured,
        unchecked=outcome.coverage.unchecked,
        cell_notes=[(row.cell, outcome.caveat) for row in verdicts if outcome.caveat],
        commits={commit.commit: commit for commit in store.rows(Commit)},
        recorded=max((row.recorded for row in results), default=None),
    )


class StoredReport:
    """Reads the long history once, for the summary and for the graphs. `cells` of None is all of them."""

    def __init__(self, store: Store, cells: Collection[str] | None = None, head: str = "") -> None:
        self._store, self._cells = store, cells
        self._nights = {cell: night for cell, night in last_nights(store).items() if cells is None or cell in cells}
        self._head = head

    @cached_property
    def history(self) -> History:
        return History(self._results, self._store.read("commits"), self._head)

    @cached_property
    def _results(self) -> pd.DataFrame:
        return self._store.read("results", columns=RESULT_COLUMNS, cell=self._cells)

    def last_night(self) -> Summary | None:
        if not self._nights:
            return None
        summary = summary_of_nights(self._store, list(self._nights.values()))
        self._head = summary.head[0]
        later = self._results.loc[self._results["recorded"] > summary.recorded, "cell"].unique()
        notes = [(cell, _LATER_RESULTS) for cell in later]
        return replace(summary, cell_notes=[*summary.cell_notes, *notes])

    def latest(self, accepted: Sequence[Acceptance] = (), thresholds: Sequence[Threshold] = ()) -> Summary:
        """The summary of each cell's newest results, whichever command or import brought them."""
        store = self._store
        heads = self._newest()
        results, verdicts = [], []
        for cell, (commit, dirty) in heads.items():
            results += latest_results(store.rows(Result, cell=cell, commit=commit, dirty=dirty))
            paired = store.rows(Comparison, cell=cell, head=commit, dirty=dirty)
            verdicts += self._of_last_base(paired, results)
        alarms = [self._settled(a, accepted) for a in alarms_outside_a_night(results, verdicts, store.rows(Bisection))]
        judged = {series_of(alarm) for alarm in alarms}
        traces = _traces_of(store, verdicts)
        bases = {row.base for row in verdicts}
        return Summary(
            heads=heads,
            base=min(bases) if len(bases) == 1 else "",
            results=results,
            verdicts=verdicts,
            alarms=_with_their_kernels(alarms, verdicts, traces),
            traces=traces,
            explanations=_explanations_of(store, verdicts),
            unchecked=lost_in_comparison((), verdicts),
            suspects=[
                one
                for one in self._changes(accepted, thresholds)
                if wants_pairing(one) and series_of(one) not in judged
            ],
            commits={commit.commit: commit for commit in store.rows(Commit)},
            recorded=max((row.recorded for row in results), default=None),
        )

    def _newest(self) -> dict[str, tuple[str, bool]]:
        """Finds in each cell the last commit of the main line, unless uncommitted work was measured after it."""
        places = {commit: place for place, commit in enumerate(self.history.line)}
        times = self._results.groupby(["cell", "commit", "dirty"], observed=True)["recorded"].max()
        clean, uncommitted = defaultdict(list), defaultdict(list)
        for (cell, commit, dirty), recorded in times.items():
            if dirty:
                uncommitted[cell].append((recorded, commit))
            else:
                clean[cell].append((places.get(commit, -1), recorded, commit))
        heads = {cell: (max(clean[cell])[2], False) for cell in clean}
        for cell, work in uncommitted.items():
            if cell not in heads or self._is_work_later(cell, max(work)[1], heads[cell][0]):
                heads[cell] = max(work)[1], True
        return dict(sorted(heads.items()))

    def _is_work_later(self, cell: str, under_work: str, commit: str) -> bool:
        """Goes by the last run and not the last row, since a comparison measures the work and its base in turn."""
        runs = self._store.read("results", columns=["run", "dirty", "recorded"], cell=cell, commit=[under_work, commit])
        return bool(runs.loc[runs["run"] == runs["run"][runs["recorded"].idxmax()], "dirty"].any())

    @staticmethod
    def _of_last_base(verdicts: Sequence[Comparison], results: Sequence[Result]) -> list[Comparison]:
        """A working tree changes under one name, so its verdicts count only while their run is its last."""
        if not verdicts:
            return []
        last = max(verdicts, key=lambda row: row.recorded)
        if not last.dirty:
            return latest_verdicts(row for row in verdicts if (row.base, row.base_cell) == (last.base, last.base_cell))
        current = {(*series_of(row), row.run) for row in results}
        return [row for row in verdicts if (*series_of(row), row.run) in current]

    def _settled(self, alarm: Alarm, accepted: Sequence[Acceptance]) -> Alarm:
        commits = [alarm.culprit] if alarm.culprit else [*alarm.candidates, alarm.bad]
        entry = acceptance_for(accepted, commits, series_of(alarm)) if alarm.status == "ok" else None
        return replace(alarm, state="accepted", note=entry.reason) if entry else alarm

    def _changes(self, accepted: Sequence[Acceptance], thresholds: Sequence[Threshold]) -> list[Change]:
        history, results = self.history, self._results
        if len(results) > _POINTS_SEARCHED:
            counts = results["commit"].value_counts().reindex(history.line[::-1]).fillna(0).cumsum()
            recent = results["commit"].isin(counts.index[counts <= _POINTS_SEARCHED])
            history = History(results[recent], self._store.read("commits"), history.line[-1] if history.line else "")
        return changes_in(
            history, accepted, thresholds, self._store.read("verdicts", columns=VERDICT_COLUMNS, cell=self._cells)
        )
