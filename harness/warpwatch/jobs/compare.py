"""`warpwatch compare`: paired verdicts between two revisions, or between two cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from warpwatch.analysis.coverage import Coverage, coverage_of, lost_in_comparison
from warpwatch.analysis.status import exit_status, lost_predictions, unmeasured_cells
from warpwatch.builds.build import Build
from warpwatch.errors import UsageError
from warpwatch.measure.base_facts import OTHER_RECIPE, base_facts
from warpwatch.measure.choices import choose_cells
from warpwatch.measure.executor import Executor
from warpwatch.measure.priorities import with_priorities
from warpwatch.measure.request import Request
from warpwatch.metrics import apart_from_predictions
from warpwatch.project.cell import Cell
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.config import Project
from warpwatch.project.edits import edits_between
from warpwatch.project.matrix import select_cells
from warpwatch.records import Comparison, Explanation, KernelRun, Result
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter


@dataclass(frozen=True)
class CompareOutcome:
    base: str
    head: str
    dirty: bool
    verdicts: Sequence[Comparison]
    head_results: Sequence[Result]
    unmeasured: Mapping[str, str]
    caveat: str = ""  # a difference between the two commits that the comparison could not see
    doubted: bool = False  # --strict refuses the caveat
    kernels: Sequence[KernelRun] = ()
    explanations: Sequence[Explanation] = ()
    predicted_results: Sequence[Result] = ()  # the head's

    @cached_property
    def coverage(self) -> Coverage:
        return coverage_of(self.head_results, self.verdicts, lost_in_comparison(self.head_results, self.verdicts))

    @property
    def exit_status(self) -> int:
        worse = any(row.verdict == "worse" and row.gates for row in self.verdicts)
        failed = any(row.has_failed for row in self.head_results)
        return exit_status(failed=worse or failed, unmeasured=self.unmeasured, coverage=self.coverage)


def compare(
    executor: Executor,
    store: Store,
    base: str,
    head: str | None,
    globs: Sequence[str] | None,
    request: Request,
    base_cell: str | None = None,
    tell: Callable[[Comparison], None] = lambda row: None,
) -> CompareOutcome:
    """A `head` of None is the working tree. With `base_cell`, every chosen cell is held against that one.

    `tell` gets each verdict as it comes, from any thread.
    """
    project = executor.project
    cells = choose_cells(project, globs)
    against = _one_cell(project, base_cell) if base_cell else None
    if against and len(cells) > 1:
        cells = [cell for cell in cells if cell != against]
    repository = open_repository(project)
    base_source = source_of(project, repository, repository.resolve(base))
    head_source = source_of(project, repository, None if head is None else repository.resolve(head), [store.path])
    request = replace(
        request, cells=len(cells), edits=edits_between(base_source, head_source) if request.explain else ()
    )
    ends = (base_source.commit, None if head is None else head_source.commit)
    request = with_priorities(request, store, repository, *ends, is_paired=True)

    def take(row: object) -> None:
        writer.add(row)
        if isinstance(row, Comparison):
            tell(row)

    with RowWriter(store) as writer:
        sides = [((against or cell, base_source), (cell, head_source)) for cell in cells]
        for side in chain(*sides):
            executor.build(*side)
        writer.add_history(repository, [base_source.commit, head_source.commit])  # slow enough to do meanwhile
        tasks, caveat = [], ""
        for pair in sides:
            asked = replace(request, base=base_facts(project, repository, store, pair[0][0].name, base_source.commit))
            caveat = OTHER_RECIPE if asked.base.has_own_recipe else ""
            tasks.append(executor.measure([executor.build_side(*side) for side in pair], asked, take))
        writer.follow(tasks)
    builds = [[executor.build(*side).result() for side in pair] for pair in sides]
    unchanged, is_packaged = _unchanged(builds)
    # A reviewer sees only the report, and must know if another environment stood in for the project's.
    environments = (f"{new.cell.name}: {note}." for _, new in builds for note in new.notes)
    order = {cell.name: index for index, cell in enumerate(cells)}
    results = writer.rows(Result)
    at_head = [row for row in results if (row.commit, row.dirty) == (head_source.commit, head_source.dirty)]
    verdicts = sorted(writer.rows(Comparison), key=lambda row: order[row.cell])
    any_judged = any(row.not_compared == "identical" for row in verdicts)
    unmeasured = unmeasured_cells(cells, results, named=bool(globs), any_judged=any_judged)
    unmeasured |= unmeasured_cells([against], results, named=True) if against else {}
    at_head = sorted((row for row in at_head if row.cell in order), key=lambda row: order[row.cell])
    at_head, predicted = apart_from_predictions(at_head)
    unmeasured = lost_predictions(results, predicted) | unmeasured
    compared = (base_source.commit, head_source.commit, head_source.dirty)
    caveats = " ".join(filter(None, (caveat, unchanged, *environments)))
    outcome = CompareOutcome(*compared, verdicts, at_head, unmeasured, caveats, doubted=bool(caveat) or is_packaged)
    explanations = sorted(writer.rows(Explanation), key=lambda row: order[row.cell])
    return replace(outcome, kernels=writer.rows(KernelRun), explanations=explanations, predicted_results=predicted)


def _unchanged(pairs: Sequence[Sequence[Build]]) -> tuple[str, bool]:
    """The caveat on sources that changed no binary, and whether it is about a Python package, which may be a download.

    Elsewhere, an edit that has changed one cell's binaries was meant for that cell.
    """
    built = [(head, head.caveat_against(base)) for base, head in pairs if base.status == head.status == "ok"]
    if packaged := [(head, caveat) for head, caveat in built if caveat and head.python]:
        return f"{', '.join(head.cell.name for head, _ in packaged)}: {packaged[0][1]}", True
    return built[0][1] if built and all(caveat for _, caveat in built) else "", False


def _one_cell(project: Project, glob: str) -> Cell:
    cell, *others = select_cells(project.cells, [glob])
    if others:
        raise UsageError(f"--base-cell: {glob!r} matches {1 + len(others)} cells. Name one, such as {cell.name}.")
    return cell
