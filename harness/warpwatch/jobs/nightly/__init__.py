"""`warpwatch nightly`: measure the head, pair it with the baselines, confirm, bisect, and store what is open."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache

from warpwatch.analysis.history import Change, find_regressions
from warpwatch.analysis.series import RESULT_COLUMNS
from warpwatch.analysis.status import exit_status, unmeasured_cells
from warpwatch.jobs.nightly import baselines
from warpwatch.jobs.nightly.acceptance import close_accepted, digest, reopen_withdrawn
from warpwatch.jobs.nightly.blame import Blame
from warpwatch.jobs.nightly.branch import Branch
from warpwatch.jobs.nightly.ledger import judge
from warpwatch.jobs.nightly.pairing import Pairing
from warpwatch.jobs.nightly.surroundings import notice_machine
from warpwatch.jobs.nightly.watch import Watch
from warpwatch.measure.commits import Work
from warpwatch.measure.executor import Executor
from warpwatch.measure.request import Request
from warpwatch.project.accepted import accepted_path, read_accepted
from warpwatch.project.checkout import open_repository
from warpwatch.project.config import Project
from warpwatch.project.matrix import select_cells
from warpwatch.records import Night, Result
from warpwatch.reports.stored import latest_results, summary_of_nights
from warpwatch.reports.summary import Summary
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter

_FLUSH_SECONDS = 5.0


@dataclass(frozen=True, kw_only=True)
class Plan:
    globs: Sequence[str] = ()  # by default every cell, those with an image too
    branch: str = ""
    name: str = ""
    seed: int | None = None  # by default a fresh one, or last night's while a failure is open
    budget: float = 3600.0  # seconds, for all the bisections together


@dataclass(frozen=True)
class NightOutcome:
    summary: Summary
    news: bool

    @property
    def exit_status(self) -> int:
        return exit_status(failed=bool(self.summary.open_alarms), unmeasured=self.summary.unmeasured)


def nightly(executor: Executor, store: Store, plan: Plan, request: Request) -> NightOutcome:
    tonight = _Tonight(executor.project, store, plan, request)
    watches, branch, accepted = tonight.watches, tonight.branch, tonight.accepted
    measured = tonight.resume()
    request = tonight.request
    for watch in watches:
        reopen_withdrawn(watch, accepted)
        close_accepted(watch, branch, accepted)
        branch.follow(watch)
    with RowWriter(store) as writer:
        writer.add_history(branch.repository, [branch.head])
        work = Work(executor, branch.repository, writer, None)
        tonight.measure(work, writer, [watch for watch in watches if watch.cell.name not in measured])
        tonight.read_results()
        history = cache(tonight.changes)
        for watch in watches:
            baselines.follow_suite(watch, branch, request.bench, history)
        pairing = Pairing(work, store, writer, branch, request)
        pairing.pair(watches)
        pairing.confirm(watches)
        for watch in watches:
            notice_machine(watch)
            judge(watch, branch, request.bench)
            baselines.advance(watch)
        Blame(executor, store, writer, branch, request, plan.budget).assign(watches)
    for watch in watches:
        close_accepted(watch, branch, accepted)
    return _outcome(store, tonight.finish(watches))


def collect(project: Project, store: Store, plan: Plan) -> NightOutcome:
    """Concludes a night whose cells ran as jobs of their own. A cell whose job left nothing was not measured."""
    tonight = _Tonight(project, store, plan, Request())
    nights, absent = {}, []
    for watch in tonight.watches:
        if watch.nights and (watch.nights[-1].head, watch.nights[-1].name) == (watch.head, plan.name):
            nights[watch.cell.name] = watch.nights[-1]
        else:
            watch.unmeasured = "its job stored no finished night. See whether it started, and read its log."
            absent.append(watch)
    store.append_new([tonight.branch.repository.history([tonight.branch.head], 1)])
    nights |= {night.cell: night for night in tonight.finish(absent, read_acceptances=False)}
    return _outcome(store, [nights[watch.cell.name] for watch in tonight.watches])


def _outcome(store: Store, nights: Sequence[Night]) -> NightOutcome:
    return NightOutcome(summary_of_nights(store, nights), any(night.news for night in nights))


class _Tonight:
    def __init__(self, project: Project, store: Store, plan: Plan, request: Request) -> None:
        self._project, self._store, self._plan = project, store, plan
        self.accepted = read_accepted(accepted_path(project.root))
        self.branch = Branch(project, open_repository(project), store, plan.branch)
        cells = select_cells(project.cells, plan.globs) if plan.globs else project.cells
        self.watches = [Watch.inherit(store, cell, self.branch.head) for cell in cells]
        # Other inputs might miss a failure, which would then pass for fixed.
        failed = (w.nights[-1].seed for w in self.watches if any(alarm.status != "ok" for alarm in w.open_alarms))
        seed = next(seed for seed in (plan.seed, *failed, request.seed) if seed is not None)
        self.request = replace(request, seed=seed)

    def resume(self) -> set[str]:
        """Takes up the run and the seed of an interrupted night at this head. Returns the cells that it measured."""
        rows = self._store.rows(Night, cell=[watch.cell.name for watch in self.watches])
        last = max(rows, key=lambda night: night.recorded, default=None)
        if last is None or last.stage == "finished" or (last.head, last.name) != (self.branch.head, self._plan.name):
            return set()
        self.request = replace(self.request, run=last.run, seed=self.request.seed if last.seed is None else last.seed)
        for watch in self.watches:
            watch.say("The night was interrupted, and went on from where it had stopped.")
        return {night.cell for night in rows if (night.run, night.stage) == (last.run, "measured")}

    def measure(self, work: Work, writer: RowWriter, watches: Sequence[Watch]) -> None:
        self._store.append(self._night(watch) for watch in watches)
        builds = [work.build(watch.cell, watch.head) for watch in watches]
        pending = {
            work.executor.measure(build, self.request, writer.add): watch
            for build, watch in zip(builds, watches, strict=True)
        }
        while pending:
            done = wait(pending, timeout=_FLUSH_SECONDS, return_when=FIRST_COMPLETED).done
            writer.flush()
            for task in done:
                task.result()
                self._store.append([replace(self._night(pending.pop(task)), stage="measured")])

    def read_results(self) -> None:
        for watch in self.watches:
            watch.results = latest_results(self._store.rows(Result, cell=watch.cell.name, run=self.request.run))
        results = [row for watch in self.watches for row in watch.results]
        missing = unmeasured_cells([watch.cell for watch in self.watches], results, named=bool(self._plan.globs))
        for watch in self.watches:
            watch.unmeasured = missing.get(watch.cell.name, watch.unmeasured)

    def changes(self) -> list[Change]:
        cells = [watch.cell.name for watch in self.watches]
        results, commits = self._store.read("results", columns=RESULT_COLUMNS, cell=cells), self._store.read("commits")
        thresholds = self._project.settings.thresholds
        return find_regressions(results, commits, self.accepted, head=self.branch.head, thresholds=thresholds)

    def finish(self, watches: Sequence[Watch], *, read_acceptances: bool = True) -> list[Night]:
        rows: list[object] = []
        for watch in watches:
            unread = watch.nights[-1].accepted if watch.nights else ()
            accepted = tuple(map(digest, self.accepted)) if read_acceptances else unread
            rows += watch.rows(replace(self._night(watch), stage="finished", accepted=accepted))
        nights = [row for row in rows if isinstance(row, Night)]
        # The nights go last: until they are stored, the next run starts from the night before.
        self._store.append(row for row in rows if not isinstance(row, Night))
        self._store.append(nights)
        return nights

    def _night(self, watch: Watch) -> Night:
        return Night(
            cell=watch.cell.name,
            head=watch.head,
            stage="started",
            name=self._plan.name,
            seed=self.request.seed,
            matrix=tuple(cell.name for cell in self._project.cells),
            project=self._project.file.project,
            commit_url=self._project.file.show_commit_url,
            run=self.request.run,
            recorded=datetime.now(UTC),
        )
