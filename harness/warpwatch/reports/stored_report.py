"""What a whole store has to report: each cell's last night or its newest results, and the history behind them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd

from warpwatch.analysis.alarms import (
    alarms_outside_a_night,
    latest_results,
    latest_verdicts,
)
from warpwatch.analysis.coverage import lost_in_comparison
from warpwatch.analysis.culprits import Culprits
from warpwatch.analysis.history import Change, changes_in, stands, wants_pairing
from warpwatch.analysis.night.acceptance import digest
from warpwatch.analysis.pairings import VERDICT_COLUMNS
from warpwatch.analysis.series import RESULT_COLUMNS, History
from warpwatch.formats.directions import directed, directed_frame, is_undirected
from warpwatch.metrics import apart_from_predictions
from warpwatch.project.accepted import Acceptance, acceptance_for
from warpwatch.project.directions import Direction
from warpwatch.project.regression_rules import RegressionRules
from warpwatch.records import (
    FAILURES,
    Alarm,
    Bisection,
    Commit,
    Comparison,
    Result,
    case_of,
    series_of,
)
from warpwatch.reports.stored import (
    alarms_of,
    at_their_culprits,
    explanations_of,
    last_nights,
    predictions_of,
    summary_of_nights,
    traces_of,
    with_other_shards,
    with_their_kernels,
)
from warpwatch.reports.summary import Summary
from warpwatch.store.tables import Store
from warpwatch.suggested import command

# Steps are looked for in this many of the newest points, which bounds a report's time.
_POINTS_SEARCHED = 500_000


class StoredReport:
    """Reads the long history once, for the summary and for the graphs. `cells` of None is all of them."""

    def __init__(
        self, store: Store, cells: Collection[str] | None = None, head: str = "", directions: Sequence[Direction] = ()
    ) -> None:
        self._store, self._cells, self._directions = store, cells, directions
        self._nights = {cell: night for cell, night in last_nights(store).items() if cells is None or cell in cells}
        self._head = head

    @cached_property
    def history(self) -> History:
        return History(self._results, self._store.read("commits"), self._head)

    @cached_property
    def _line(self) -> list[str]:
        return self.history.line_with_failures()

    @cached_property
    def _results(self) -> pd.DataFrame:
        results = self._store.read("results", columns=[*RESULT_COLUMNS, "purpose"], cell=self._cells)
        return directed_frame(results, self._directions)

    def last_night(self, accepted: Sequence[Acceptance] = ()) -> Summary | None:
        if not self._nights:
            return None
        summary = summary_of_nights(self._store, with_other_shards(self._store, self._nights.values()))
        self._head = summary.head[0]
        later = self._results.loc[self._results["recorded"] > summary.recorded, "cell"].unique()
        latest = command("report", "--latest", store=True)
        notes = [(c, f"The store also has results from after this night, which `{latest}` shows.") for c in later]
        # The night has weighed the acceptances that it knew of, and may have kept an alarm for what they leave.
        since = {
            cell: [one for one in accepted if digest(one) not in night.accepted] for cell, night in self._nights.items()
        }
        alarms = [self._settled(a, since[a.cell]) if a.is_open else a for a in summary.alarms]
        return replace(summary, alarms=alarms, cell_notes=[*summary.cell_notes, *notes])

    def latest(self, accepted: Sequence[Acceptance], rules: RegressionRules) -> Summary:
        """The summary of each cell's newest results, whichever command or import brought them."""
        store = self._store
        heads = self._newest()
        results, verdicts = [], []
        for cell, (commit, dirty) in heads.items():
            rows = store.rows(Result, cell=cell, commit=commit, dirty=dirty)
            results += latest_results(directed(row, self._directions) for row in rows)
            paired = store.rows(Comparison, cell=cell, head=commit, dirty=dirty)
            verdicts += self._of_last_base(paired, results)
        results, predicted = apart_from_predictions(results)
        unknown = {series_of(row) for row in results if is_undirected(row, self._directions)}
        gating = [row for row in predicted if row.may_gate]
        changes = self._changes(accepted, rules)
        suspects = [one for one in changes if wants_pairing(one) and series_of(one) not in unknown]
        alarms = [self._settled(alarm, accepted) for alarm in self._alarms([*results, *gating], verdicts, suspects)]
        judged = {series_of(alarm) for alarm in alarms}
        explanations = at_their_culprits(store, alarms)
        traces = traces_of(store, verdicts)
        bases = {row.base for row in verdicts}
        return Summary(
            heads=heads,
            base=min(bases) if len(bases) == 1 else "",
            results=results,
            predicted=predicted,
            verdicts=verdicts,
            alarms=with_their_kernels(alarms, verdicts, traces, explanations),
            traces=traces,
            explanations=[*explanations_of(store, verdicts), *predictions_of(store, predicted), *explanations],
            unchecked=lost_in_comparison((), verdicts),
            suspects=[one for one in suspects if series_of(one) not in judged],
            undirected=[
                one for one in changes if series_of(one) in unknown and series_of(one) not in judged and stands(one)
            ],
            undirected_series=unknown,
            commits={commit.commit: commit for commit in store.rows(Commit)},
            recorded=max((row.recorded for row in results), default=None),
        )

    def _alarms(
        self, results: Sequence[Result], verdicts: Sequence[Comparison], suspects: Sequence[Change]
    ) -> list[Alarm]:
        searches = self._store.rows(Bisection)
        culprits = Culprits(
            alarms_of(self._store, with_other_shards(self._store, self._nights.values())), searches, self._line
        )
        alarms = [culprits.named(alarm) for alarm in alarms_outside_a_night(results, verdicts, searches)]
        failed = {alarm.benchmark for alarm in alarms if alarm.status in FAILURES and not alarm.culprit}
        rows = self._results[self._results["benchmark"].isin(failed) & ~self._results["dirty"]]
        outcomes = defaultdict(list)
        for row in rows[rows["status"].isin([*FAILURES, "ok"])].itertuples():
            outcomes[row.cell, case_of(row)].append((row.commit, row.status != "ok"))
        alarms = [a if a.status == "ok" else culprits.dated(a, outcomes[a.cell, case_of(a)]) for a in alarms]
        # Of two for one series, the night's has its paired figures, and a bisection's only a ratio.
        earlier = {
            series_of(a): a for a in (*culprits.of_suspects(suspects, results), *culprits.unjudged(results, verdicts))
        }
        raised = set(map(series_of, alarms))
        return [*alarms, *(alarm for series, alarm in earlier.items() if series not in raised)]

    def _newest(self) -> dict[str, tuple[str, bool]]:
        """Finds in each cell the last commit of the main line, unless uncommitted work was measured after it."""
        places = {commit: place for place, commit in enumerate(self._line)}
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

    def _changes(self, accepted: Sequence[Acceptance], rules: RegressionRules) -> list[Change]:
        history, results = self.history, self._results
        if len(results) > _POINTS_SEARCHED:
            counts = results["commit"].value_counts().reindex(history.line[::-1]).fillna(0).cumsum()
            recent = results["commit"].isin(counts.index[counts <= _POINTS_SEARCHED])
            history = History(results[recent], self._store.read("commits"), history.line[-1] if history.line else "")
        return changes_in(
            history, accepted, rules, self._store.read("verdicts", columns=VERDICT_COLUMNS, cell=self._cells)
        )
