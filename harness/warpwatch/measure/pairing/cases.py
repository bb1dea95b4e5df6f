"""Compares every chosen case of two builds, each in the closest pairing that it allows."""

from collections.abc import Callable, Iterator, Sequence

from warpwatch.builds.build import Build
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.choices import choose_cases, of_shard
from warpwatch.measure.pairing.one_process import ApartError, HazardError, check_build, compare_in_one_process
from warpwatch.measure.pairing.own_suite import lacks_its_base, listing, settle
from warpwatch.measure.pairing.process_pairs import Outcome, ProcessPairs
from warpwatch.measure.pairing.sharing import Sharing
from warpwatch.measure.pairing.unchanged import Unchanged
from warpwatch.measure.pairing.verdicts import Verdicts
from warpwatch.measure.passes import Pass, Passes
from warpwatch.measure.priorities import by_priority
from warpwatch.measure.request import Request
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Comparison, KernelRun, Result, case_of
from warpwatch.selection import asks_inside, case_matches, is_inside
from warpwatch.worker.protocol import CaseError, CaseInfo

# Pairs of processes go round all their cases, so under a time limit a long list would end with none decided.
_AT_A_TIME = 4
_RECALLED = "not run again: the same code has passed before"
_CHECKED_ONCE = "checked once and not timed: both builds have the same library"


def compare_cases(
    base: Supervisor,
    head: Supervisor,
    verdicts: Verdicts,
    passes: tuple[Passes, Passes],
    request: Request,
    advance: Callable[[float, int], None],
) -> Iterator[Result | Comparison | KernelRun]:
    sharing = Sharing(base, head)
    # A night or a bisection asks for cases by name, and so knows when one is missing.
    lists_base = not request.purpose or bool(base.build.python)
    for worker in (head, base) if lists_base else (head,):
        worker.begin()
    try:
        cases = choose_cases(suite := head.cases(), request.bench)
    except CaseError as error:
        yield verdicts.head.unlisted(error)
        return
    base_suite = listing(base) if lists_base or any(info.takes_revisions for info in cases) else None
    if {info.name for info in base_suite or suite} != {info.name for info in suite}:
        head.restart()  # a second listing shows whether that is the builds' doing, or each process's
    if not request.purpose:
        lost = _of_base_alone(base_suite or (), suite, request.bench)
        yield from map(verdicts.of_base_alone, of_shard(lost, request.shard))
    # The shards share one allowance for false alarms.
    comparisons = request.cells * max(1, sum(info.timed for info in cases))
    cases = of_shard(cases, request.shard)
    sharing.survey(cases, base_suite)
    pairs = ProcessPairs(base, head, verdicts, request, comparisons)
    unchanged = Unchanged(verdicts.base, verdicts.head, passes[0], request, suite)

    def outcomes() -> Iterator[Outcome]:
        ordered = unchanged.in_order(by_priority(cases, head.build.cell.name, request))
        size = max(1, len(cases)) if request.deadline is None else _AT_A_TIME
        for start in range(0, len(ordered), size):
            if any(info.checked for info in ordered[start : start + size]):
                sharing.resume()
            yield from outcomes_of(ordered[start : start + size], start)

    def outcomes_of(some: Sequence[CaseInfo], before: int) -> Iterator[Outcome]:
        done = iter(range(before + 1, len(cases) + 1))
        apart: dict[CaseInfo, str] = {}
        for info in some:
            if request.skip_identical and _is_untouched(base.build, head.build, info, suite):
                yield info, [verdicts.identical(info)]
            elif request.is_out_of_time and not info.broken and not unchanged.holding_for_both(info):
                yield info, [verdicts.out_of_time(info)]
            elif rows := _of_the_same_code(head, verdicts, info, request.seed, unchanged):
                yield info, rows
            elif not info.checked:
                apart[info] = ""
            elif why := sharing.why_apart(info):
                apart[info] = why
            else:
                try:
                    yield info, compare_in_one_process(head, verdicts, info, request.seed, comparisons, unchanged)
                except HazardError as hazard:
                    apart[info] = str(hazard)
                    sharing.remember(info, str(hazard))
                except ApartError as error:
                    apart[info] = str(error)
            if info not in apart:
                advance(next(done), len(cases))
        if apart:
            with sharing.apart():
                yield from pairs.compare(apart, lambda left: advance(before + len(some) - left, len(cases)))

    unpaired = {}
    try:
        for info, rows in outcomes():
            yield from (*verdicts.base.kernels(info, "base"), *verdicts.head.kernels(info, "head"))
            for memory, side in zip(passes, (verdicts.base, verdicts.head), strict=True):
                memory.learn(info, side, [row for row in rows if isinstance(row, Result)])
            if lacks_its_base(rows):
                unpaired[info] = rows
            else:
                yield from rows
        if unpaired:
            with sharing.apart():
                yield from settle(unpaired, base, request.base, suite, lambda some: pairs.compare(some, lambda _: None))
    except CellUnavailableError as error:
        yield verdicts.head.unusable_device(str(error))
    for memory in passes:
        memory.save()


def _of_the_same_code(
    worker: Supervisor, verdicts: Verdicts, info: CaseInfo, seed: int, unchanged: Unchanged
) -> list[Result | Comparison]:
    """The rows of a case for which one side's pass holds for both; none if it has to be compared."""
    if known := unchanged.holding_for_both(info):
        return verdicts.of_the_same_code(
            info, known.rows(verdicts.base, info), known.rows(verdicts.head, info), _RECALLED
        )
    if not unchanged.is_identical(info):
        return []
    head = check_build(worker, verdicts.head, info, seed, unchanged, load=True)
    if (passed := Pass.of(info, verdicts.head, head)) is None:
        return []
    return verdicts.of_the_same_code(info, passed.rows(verdicts.base, info), head, _CHECKED_ONCE)


def _of_base_alone(base_suite: Sequence[CaseInfo], suite: Sequence[CaseInfo], bench: str) -> list[CaseInfo]:
    """The chosen cases that the head's build makes the suite leave out, unless a failure that is told hides them."""
    names = {info.name for info in suite}
    failed = (info for info in suite if info.broken)
    broken = [one.benchmark for one in failed if case_matches(case_of(one), bench) or asks_inside(one.benchmark, bench)]
    others = [info for info in base_suite if not info.broken and info.name not in names]
    chosen = (info for info in others if case_matches(case_of(info), bench))
    return [info for info in chosen if not any(is_inside(info.benchmark, module) for module in broken)]


def _is_untouched(base: Build, head: Build, info: CaseInfo, suite: Sequence[CaseInfo]) -> bool:
    if info.broken or base.cell != head.cell:
        return False
    if info.library:
        return base.has_library_of(head, info.library, {other.library for other in suite})
    return base.is_identical_to(head)
