"""Which cases go first under a time limit: the likeliest to have changed, and then the longest unmeasured."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from warpwatch.measure.request import Priorities, Request
from warpwatch.metrics import PREDICTED
from warpwatch.project.git import Repository
from warpwatch.records import FAILURES, CaseKey
from warpwatch.store.tables import Store
from warpwatch.worker.protocol import CaseInfo

_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_USUAL_WORDS = {"bench", "benchmark", "benchmarks", "init", "lib", "src", "suite", "test", "tests", "time", "track"}
_CASE = ["cell", "benchmark", "case"]


def with_priorities(
    request: Request, store: Store, repository: Repository, base: str | None, head: str | None, *, is_paired: bool
) -> Request:
    """The change is from `base`, if there is one, to `head`, which is None for the working tree."""
    if request.deadline is None:
        return request
    results, failed = _latest(store, "results", "status", FAILURES, status=["ok", *FAILURES], derived=False)
    verdicts, doubted = _latest(store, "verdicts", "verdict", ("worse", "unsure"), status="ok", gates=True)
    tables = (verdicts, results) if is_paired else (results,)
    last = {key: tuple(table.get(key, 0.0) for table in tables) for key in (*results, *verdicts)}
    names = repository.text("diff", "--name-only", base, *filter(None, [head]), "--").splitlines() if base else []
    words = {word for path in map(PurePosixPath, names) for word in _words(f"{path.parent.name} {path.stem}")}
    doubtful = failed | doubted if is_paired else failed
    return replace(request, priorities=Priorities(last_measured=last, doubtful=doubtful, changed_words=words))


def by_priority(cases: Sequence[CaseInfo], cell: str, request: Request) -> list[CaseInfo]:
    known = request.priorities

    def rank(info: CaseInfo) -> tuple[bool, tuple[float, ...]]:
        is_likely = (cell, info.name) in known.doubtful or not _words(info.benchmark).isdisjoint(known.changed_words)
        return not (is_likely or info.broken), known.last_measured.get((cell, info.name), ())

    return list(cases) if request.deadline is None else sorted(cases, key=rank)


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(text)} - _USUAL_WORDS


def _latest(
    store: Store, table: str, column: str, bad: Collection[str], **filters: Any
) -> tuple[dict[tuple[str, str], float], set[tuple[str, str]]]:
    """When each case last had a row, and the cases that had a bad one in that run."""
    rows = store.read(table, columns=[*_CASE, "metric", "recorded", "run", column], kind="case", **filters)
    rows = rows[~rows["metric"].isin(PREDICTED)]
    last = rows.sort_values("recorded").drop_duplicates(_CASE, keep="last")
    in_last_run = rows[rows[column].isin(bad)].merge(last[[*_CASE, "run"]])
    times = {_key(row): row.recorded.timestamp() for row in last.itertuples()}
    return times, set(map(_key, in_last_run.itertuples()))


def _key(row: Any) -> tuple[str, str]:
    return row.cell, CaseKey("case", row.benchmark, row.case).name
