"""Decides about the cases that only the head can run: they are new, or mended, or the base has lost them.

Both sides run today's suite, which may need something that the base lacks. The base's own suite then shows what it had.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from warpwatch.analysis.renames import old_names
from warpwatch.errors import UsageError
from warpwatch.measure.pairing.process_pairs import Outcome
from warpwatch.measure.request import BaseFacts
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Comparison, Result, case_of
from warpwatch.selection import is_inside
from warpwatch.worker.protocol import CaseError, CaseInfo

Rows = Sequence[Result | Comparison]

_WHY = "the base cannot run today's suite, so it ran its own"
_CHANGED = "Its own suite runs it, but has been edited since, so the two may not do the same work."


def lacks_its_base(rows: Rows) -> bool:
    return any(isinstance(row, Comparison) and row.not_compared == "base" for row in rows)


def listing(worker: Supervisor) -> list[CaseInfo] | None:
    """The cases that a base's worker finds; None if it cannot list them, which is no fault of the head's."""
    try:
        return worker.cases()
    except (CaseError, UsageError):
        return None


def settle(
    unpaired: Mapping[CaseInfo, Rows],
    base: Supervisor,
    facts: BaseFacts,
    suite: Sequence[CaseInfo],
    pair: Callable[[Mapping[CaseInfo, str]], Iterator[Outcome]],
) -> Iterator[Result | Comparison]:
    """Yields each case's final rows. `suite` lists the head's cases, and `pair` compares in fresh processes."""
    today = listing(base)
    own = None
    if facts.suite is not None and not all(info.program for info in unpaired):
        base.use_suite(facts.suite)
        own = listing(base)
    versions = {info.name: info.version for info in own or () if not info.program}
    again = dict(pair({info: _WHY for info in unpaired if info.name in versions}))
    went = {case_of(info) for info in own or () if not info.broken} - set(map(case_of, suite))
    renamed = old_names(sorted(went), [case_of(info) for info in unpaired if info not in again and not info.program])
    for info, rows in unpaired.items():
        if info in again and not lacks_its_base(again[info]):
            is_same = facts.is_extended and versions[info.name] == info.version
            yield from again[info] if is_same else _marked(rows, lost=True, note=_CHANGED)
        elif old := renamed.get(case_of(info)):
            yield from _marked(rows, lost=True, note=f"It seems to take the place of {old.name}.")
        elif info not in again and not info.program and not _is_hidden(info, own):
            yield from _marked(rows, lost=False, note="The base's own suite does not have it, so it is new.")
        elif not info.program and _is_hidden(info, today):
            # A change that adds a function with its test is so, and a test that is not timed loses nothing by it.
            lost = info.sampled or not info.is_test
            yield from _marked(rows, lost=lost, note="The base cannot import its module.")
        else:
            yield from rows


def _is_hidden(info: CaseInfo, cases: Collection[CaseInfo] | None) -> bool:
    """Whether the listing may lack the case only because a module could not be imported."""
    if cases is None:
        return True
    broken = [other for other in cases if other.broken and not other.program]
    return any(is_inside(info.benchmark, other.benchmark) for other in broken) or len(broken) == len(cases) == 1


def _marked(rows: Rows, *, lost: bool, note: str) -> Iterator[Result | Comparison]:
    for row in rows:
        if isinstance(row, Comparison) and (lost or not row.lost):
            yield replace(row, verdict="unsure", lost=lost, reason=f"{row.reason.rstrip('.')}. {note}")
        else:
            yield row
