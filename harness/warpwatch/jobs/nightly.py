"""`warpwatch nightly`: measure the head, pair it with the baselines, confirm, bisect, explain and store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from warpwatch.analysis.alarms import latest_results
from warpwatch.analysis.history import Change, changes_in
from warpwatch.analysis.night import next_state, state_without_a_job
from warpwatch.analysis.night.state import NightState, passing
from warpwatch.analysis.pairings import VERDICT_COLUMNS
from warpwatch.analysis.series import RESULT_COLUMNS, History
from warpwatch.analysis.status import exit_status, unmeasured_cells
from warpwatch.measure.commits import CommitMeasurer
from warpwatch.measure.executor import Executor
from warpwatch.measure.night import CellNight
from warpwatch.measure.night.blame import Blame
from warpwatch.measure.night.explaining import explain_culprits
from warpwatch.measure.night.pairing import Pairing
from warpwatch.measure.night.start import start_cells
from warpwatch.measure.request import Request
from warpwatch.project.cell import Cell
from warpwatch.project.checkout import open_repository
from warpwatch.project.config import Project
from warpwatch.project.git import Repository
from warpwatch.project.matrix import select_cells
from warpwatch.records import Night, Result, case_of
from warpwatch.reports.stored import summary_of_nights
from warpwatch.reports.summary import Summary
from warpwatch.store.nights import holding_cells
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter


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
        summary = self.summary
        return exit_status(failed=bool(summary.open_alarms), unmeasured=summary.unmeasured, coverage=summary.coverage)


def nightly(executor: Executor, store: Store, plan: Plan, request: Request) -> NightOutcome:
    with holding_cells(store, (cell.name for cell in _chosen(executor.project, plan)), executor.progress):
        return _night(executor, store, plan, request)


def _night(executor: Executor, store: Store, plan: Plan, request: Request) -> NightOutcome:
    project, repository = executor.project, open_repository(executor.project)
    cells = _cells(project, repository, store, plan)
    request, measured = _start(store, cells, plan, request)
    with RowWriter(store) as writer:
        writer.add_history(repository, [cells[0].tonight.night.head])
        measurer = CommitMeasurer(executor, repository, writer, None)
        _measure_heads(measurer, store, writer, [one for one in cells if one.cell.name not in measured], request)
        _read_results(project, store, cells, plan)
        Pairing(measurer, store, writer, request).pair(cells)
        Blame(CommitMeasurer(executor, repository, writer, plan.budget), store, request).assign(cells)
        explain_culprits(measurer, store, writer, cells, request)
    for one in cells:
        one.learn(night=replace(one.tonight.night, recorded=datetime.now(UTC)))
    return _outcome(store, _stored(store, [next_state(one.last, one.tonight) for one in cells]))


def collect(project: Project, store: Store, plan: Plan) -> NightOutcome:
    """Concludes a night whose cells ran as jobs of their own. A cell whose job left nothing was not measured."""
    repository = open_repository(project)
    cells = _cells(project, repository, store, plan)
    head = cells[0].tonight.night.head
    last = (night for one in cells for night in one.last.nights[-1:])
    nights = {night.cell: night for night in last if (night.head, night.name) == (head, plan.name)}
    _announce(cells, _seeded(cells, plan, Request()))
    absent = [state_without_a_job(one.last, one.tonight) for one in cells if one.cell.name not in nights]
    store.append_new([repository.history([head], 1)])
    nights |= {night.cell: night for night in _stored(store, absent)}
    return _outcome(store, [nights[one.cell.name] for one in cells])


def _chosen(project: Project, plan: Plan) -> Sequence[Cell]:
    return select_cells(project.cells, plan.globs) if plan.globs else project.cells


def _cells(project: Project, repository: Repository, store: Store, plan: Plan) -> list[CellNight]:
    return start_cells(project, repository, store, _chosen(project, plan), plan.branch, plan.name)


def _start(store: Store, cells: Sequence[CellNight], plan: Plan, request: Request) -> tuple[Request, set[str]]:
    """The night's request, and the cells that an interrupted night at this head has measured already."""
    request, night = _seeded(cells, plan, request), cells[0].tonight.night
    rows = store.rows(Night, cell=[one.cell.name for one in cells])
    last = max(rows, key=lambda row: row.recorded, default=None)
    asked = (night.head, night.name, night.branch, request.bench)
    is_same = last and (last.head, last.name, last.branch, last.bench) == asked and plan.seed in (None, last.seed)
    if last is None or last.stage == "finished" or not is_same:
        _announce(cells, request)
        return request, set()
    request = replace(request, run=last.run).seeded(last.seed)
    _announce(cells, request, resumed=True)
    return request, {row.cell for row in rows if (row.run, row.stage) == (last.run, "measured")}


def _seeded(cells: Sequence[CellNight], plan: Plan, request: Request) -> Request:
    # While a failure is open, other inputs might miss it, and it would pass for fixed.
    failed = (one.last.nights[-1].seed for one in cells for a in one.last.alarms if a.is_open and a.status != "ok")
    return replace(request, seed=next(seed for seed in (plan.seed, *failed, request.seed) if seed is not None))


def _announce(cells: Sequence[CellNight], request: Request, *, resumed: bool = False) -> None:
    for one in cells:
        night = replace(one.tonight.night, run=request.run, seed=request.seed, bench=request.bench)
        one.learn(night=night, resumed=resumed)


def _measure_heads(
    measurer: CommitMeasurer, store: Store, writer: RowWriter, cells: Sequence[CellNight], request: Request
) -> None:
    store.append(one.tonight.night for one in cells)
    builds = [(measurer.build(one.cell, one.tonight.night.head), one.tonight.night) for one in cells]
    pending = {measurer.executor.measure([build], request, writer.add): night for build, night in builds}
    for task in writer.as_completed(pending):
        store.append([replace(pending[task], stage="measured", recorded=datetime.now(UTC))])


def _read_results(project: Project, store: Store, cells: Sequence[CellNight], plan: Plan) -> None:
    for one in cells:
        one.learn(results=latest_results(store.rows(Result, cell=one.cell.name, run=one.tonight.night.run)))
    results = [row for one in cells for row in one.tonight.results]
    missing = unmeasured_cells([one.cell for one in cells], results, named=bool(plan.globs))
    changes: list[Change] = []
    # Searching the history takes long, and only a case with no baseline needs it.
    fresh = (case for one in cells for case in passing(one.tonight.results) - set(map(case_of, one.last.baselines)))
    if any(case.kind == "case" for case in fresh):
        table = store.read("results", columns=RESULT_COLUMNS, cell=[one.cell.name for one in cells])
        tonight, thresholds = cells[0].tonight, project.settings.thresholds
        history = History(table, store.read("commits"), tonight.night.head)
        changes = changes_in(history, tonight.accepted, thresholds, store.read("verdicts", columns=VERDICT_COLUMNS))
    for one in cells:
        one.learn(unmeasured=missing.get(one.cell.name, ""), changes=changes)


def _stored(store: Store, states: Sequence[NightState]) -> list[Night]:
    # The nights go last: until they are stored, the next run starts from the night before.
    store.append(row for state in states for row in (*state.baselines, *state.alarms))
    store.append(nights := [state.nights[-1] for state in states])
    return nights


def _outcome(store: Store, nights: Sequence[Night]) -> NightOutcome:
    return NightOutcome(summary_of_nights(store, nights), any(night.news for night in nights))
