"""How much a job checked, and which cases it should have compared and did not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from warpwatch.metrics import is_predicted
from warpwatch.records import CaseKey, Comparison, Kind, Result, case_of


@dataclass(frozen=True)
class Unchecked:
    """A case that could be measured before and was not compared now. With the kind "build", a whole cell's cases."""

    cell: str
    kind: Kind
    benchmark: str
    case: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Each case of each cell counts once."""

    compared: int = 0  # with a verdict, or with identical builds
    unsure: int = 0  # measured in pairs, with no verdict
    lost: int = 0  # could be measured before, and was not compared
    new: int = 0
    mended: int = 0
    checked: int = 0  # passed, with no other commit to compare it with
    failed: int = 0
    waived: int = 0
    skipped: int = 0
    kernels: int = 0  # whose machine code was read
    unchecked: Sequence[Unchecked] = ()

    @property
    def ran(self) -> int:
        return self.compared + self.unsure + self.new + self.mended + self.checked + self.failed + self.waived


def coverage_of(
    results: Sequence[Result], verdicts: Sequence[Comparison] = (), unchecked: Sequence[Unchecked] = ()
) -> Coverage:
    """`results` are the head's."""
    named = {(row.cell, case_of(row)) for row in unchecked}
    late = (Unchecked(row.cell, *case_of(row), row.reason) for row in results if row.out_of_time)
    unchecked = [*unchecked, *(row for row in late if (row.cell, case_of(row)) not in named)]
    own: defaultdict[tuple[str, CaseKey], tuple[list[Result], list[Comparison]]] = defaultdict(lambda: ([], []))
    for result in (row for row in results if row.is_case and not row.rival and not is_predicted(row)):
        own[result.cell, case_of(result)][0].append(result)
    for verdict in (row for row in verdicts if row.kind == "case" and not is_predicted(row)):
        own[verdict.cell, case_of(verdict)][1].append(verdict)
    of_build = {row.cell: row for row in verdicts if row.kind == "build" and row.not_compared == "base"}
    standings = {
        (cell, case): _standing(rows, judged or ([of_build[cell]] if cell in of_build else []))
        for (cell, case), (rows, judged) in own.items()
    }
    for row in (row for row in unchecked if row.kind == "case"):
        if standings.get((row.cell, case_of(row))) != "failed":
            standings[row.cell, case_of(row)] = "lost"
    kernels = {(row.cell, row.case) for row in results if row.kind == "binary"}
    return Coverage(**Counter(standings.values()), kernels=len(kernels), unchecked=unchecked)


def _standing(results: Sequence[Result], verdicts: Sequence[Comparison]) -> str:
    unpaired = next((row for row in verdicts if row.not_compared in ("base", "head")), None)
    statuses = {row.status for row in results}
    if any(row.has_failed for row in results) or (unpaired and unpaired.verdict == "worse"):
        return "failed"
    if unpaired and unpaired.lost:
        return "lost"
    if statuses and "ok" not in statuses:
        return "waived" if "expected-failure" in statuses else "skipped"
    if unpaired:
        return "mended" if unpaired.verdict == "better" else "new"
    if not verdicts:
        return "checked"
    return "unsure" if any(row.verdict == "unsure" and row.gates for row in verdicts) else "compared"


def lost_in_comparison(results: Sequence[Result], verdicts: Sequence[Comparison]) -> list[Unchecked]:
    """What a comparison says that it lost, and the head's cases on which it says nothing at all."""
    lost = [Unchecked(row.cell, *case_of(row), row.reason) for row in verdicts if row.lost and row.verdict != "worse"]
    judged = {(row.cell, case_of(row)) for row in verdicts}
    without_base = {row.cell for row in verdicts if row.kind == "build"}
    passed = dict.fromkeys((row.cell, case_of(row)) for row in results if row.kind == "case" and row.status == "ok")
    silent = (key for key in passed if key not in judged and key[0] not in without_base)
    return [*lost, *(Unchecked(cell, *case, "the base cannot run where the head does") for cell, case in silent)]


def lost_in_run(results: Iterable[Result], passed_at: Callable[[Result], str]) -> list[Unchecked]:
    """The cases that a build has lost. `passed_at` gives a commit, no later than a row's, at which its case passed."""
    return [
        Unchecked(row.cell, *case_of(row), f"{row.reason.rstrip('.')}, though it ran at {earlier[:10]}")
        for row in results
        if row.absent and (earlier := passed_at(row))
    ]
