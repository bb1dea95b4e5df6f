"""`warpwatch run`: build, check, time and store."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from tempfile import TemporaryDirectory

from warpwatch.analysis.coverage import Coverage, Unchecked, coverage_of, lost_in_run
from warpwatch.analysis.status import exit_status, unmeasured_cells
from warpwatch.measure.choices import choose_cells
from warpwatch.measure.executor import Executor
from warpwatch.measure.priorities import with_priorities
from warpwatch.measure.progress import Estimator
from warpwatch.measure.request import Request
from warpwatch.metrics import PREDICTED, apart_from_predictions
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.git import Repository
from warpwatch.records import Result
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter
from warpwatch.text import counted

# Enough builds to keep the cores busy, and few enough that an interrupted range has stored its first commits.
_COMMITS_AT_A_TIME = 8


@dataclass(frozen=True)
class RunOutcome:
    results: Sequence[Result]  # by commit, then in the matrix's order
    unmeasured: Mapping[str, str]
    coverage: Coverage  # of the last commit, with what any of them has lost
    predicted_results: Sequence[Result] = ()

    @property
    def exit_status(self) -> int:
        failed = any(row.has_failed for row in self.results)
        return exit_status(failed=failed, unmeasured=self.unmeasured, coverage=self.coverage)


def run(
    executor: Executor, store: Store, revisions: str | None, globs: Sequence[str] | None, request: Request
) -> RunOutcome:
    """`revisions` is one revision or a range; None is the working tree."""
    cells = choose_cells(executor.project, globs)
    repository = open_repository(executor.project)
    commits = repository.commits_of("HEAD" if revisions is None else revisions)
    advance = Estimator(executor.progress, "run", "commits")
    ends = (commits[-1], None) if revisions is None else (repository.find(f"{commits[0]}^"), commits[-1])
    request, unbuilt = with_priorities(request, store, repository, *ends, is_paired=False), []
    with TemporaryDirectory() as scratch, RowWriter(Store(scratch) if request.quick else store) as writer:
        writer.add_history(repository, commits)
        for start in range(0, len(commits), _COMMITS_AT_A_TIME):
            if start and request.is_out_of_time:
                commits, unbuilt = commits[:start], commits[start:]
                break
            advance(start, len(commits))
            some = commits[start : start + _COMMITS_AT_A_TIME] if revisions is not None else [None]
            sources = [source_of(executor.project, repository, commit, [store.path]) for commit in some]
            builds = [executor.build(cell, source) for source in sources for cell in cells]
            writer.follow([executor.measure([build], request, writer.add) for build in builds])
    order = {name: index for index, name in enumerate([*commits, *(cell.name for cell in cells)])}
    rows = sorted(writer.rows(Result), key=lambda row: (order.get(row.commit, 0), order[row.cell]))
    results, predicted = apart_from_predictions(rows)
    last = [row for row in results if row.commit == commits[-1]]
    coverage = coverage_of(last, unchecked=_lost(repository, store, results))
    unmeasured = unmeasured_cells(cells, results, named=bool(globs))
    if unbuilt:
        late = f"the time limit ended before {counted(len(unbuilt), 'commit')}, from {unbuilt[0][:10]} on"
        unmeasured = {cell.name: late for cell in cells} | unmeasured
    return RunOutcome(results, unmeasured, coverage, predicted)


def _lost(repository: Repository, store: Store, results: Sequence[Result]) -> list[Unchecked]:
    if not (absent := {row.benchmark for row in results if row.absent}):
        return []
    columns, passed = ["cell", "benchmark", "case", "commit"], defaultdict(list)
    rows = store.read("results", columns=[*columns, "metric"], benchmark=absent, status="ok", dirty=False)
    earlier = rows.loc[~rows["metric"].isin(PREDICTED), columns].drop_duplicates()
    for *case, commit in earlier.itertuples(index=False):
        passed[tuple(case)].append(commit)
    ancestry = cache(repository.ancestry)

    def passed_at(row: Result) -> str:
        return next((c for c in reversed(passed[row.cell, row.benchmark, row.case]) if c in ancestry(row.commit)), "")

    return lost_in_run(results, passed_at)
