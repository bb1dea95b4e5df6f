"""A run's results in the terminal: the grid, the timings, then what needs attention."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from rich.console import Console

from warpwatch.analysis.coverage import Coverage
from warpwatch.metrics import (
    ERROR,
    LAUNCHES,
    METRICS,
    TIME,
    column_heading,
    is_launch_cost,
    is_own_result,
    metric_named,
)
from warpwatch.records import Result, case_of
from warpwatch.reports import words
from warpwatch.reports.grid import grid_of
from warpwatch.reports.own_tolerances import own_tolerances
from warpwatch.reports.terminal.predictions import print_predictions
from warpwatch.reports.terminal.style import new_table, plain
from warpwatch.text import counted, percent

_FAILURES_IN_FULL = 5
_FAILURES_LISTED = 30
_DETAIL_LINES = 12
_RIVALS = "speed against rivals"
_STAGES = {"nothing": "not built", "failed": "build failed"}


def print_run(
    console: Console,
    results: Sequence[Result],
    unmeasured: Mapping[str, str],
    coverage: Coverage,
    predicted: Sequence[Result] = (),
) -> None:
    for (commit, dirty), group in groupby(results, key=lambda row: (row.commit, row.dirty)):
        rows = list(group)
        console.print(plain(f"\n{'Uncommitted work on' if dirty else 'Commit'} {commit[:10]}\n"), style="bold")
        _print_grid(console, rows)
        _print_measurements(console, rows)
        print_predictions(console, rows, [row for row in predicted if (row.commit, row.dirty) == (commit, dirty)])
        print_attention(console, rows, unmeasured)
    failed = sum(row.has_failed for row in results)
    cases = {(row.commit, row.cell, row.benchmark, row.case) for row in results if row.is_case and row.status == "ok"}
    summary = f"{counted(len(cases), 'case')} ok, {counted(failed, 'failure')}"
    summary += f", {counted(len(unmeasured), 'cell')} not measured" if unmeasured else ""
    print_verdict(console, summary, coverage, failed=bool(failed), unmeasured=bool(unmeasured), is_comparison=False)


def print_verdict(
    console: Console, finding: str, coverage: Coverage, *, failed: bool, unmeasured: bool, is_comparison: bool
) -> None:
    """Names what should have been checked and was not, and ends on the line that sums the job up."""
    label = "NOT COMPARED" if is_comparison else "NOT RUN"
    if lines := [f"{label} {cell} {cases}: {reason}" for cell, cases, reason in words.unchecked(coverage.unchecked)]:
        console.print(plain("\n" + "\n".join(lines), "unsure"), soft_wrap=True)
    is_open = unmeasured or coverage.unchecked or coverage.unsure or not coverage.ran
    line = f"\n{finding}: {words.coverage(coverage, is_comparison=is_comparison)}."
    console.print(plain(line, "failed" if failed else "unsure" if is_open else "ok"), soft_wrap=True)


def print_attention(console: Console, rows: Sequence[Result], unmeasured: Mapping[str, str]) -> None:
    """Prints the cells that did less than they could, the waivers, and the failures."""
    lines = [f"{cell}: NOT MEASURED: {reason}" for cell, reason in unmeasured.items()]
    for row in rows:
        if row.kind in ("build", "device") and not row.has_failed and row.cell not in unmeasured:
            lines.append(f"{row.cell}: {row.reason}")
        elif row.waiver and row.metric == ERROR.name:
            passing = f" ({row.reason})" if row.status == "ok" and row.reason else ""
            lines.append(f"{row.cell}: {row.benchmark}: {row.waiver}{passing}")
        elif (
            row.reason
            and (row.metric == TIME.name or row.rival or (row.tolerance and row.status == "ok"))
            and not row.has_failed
        ):
            rival = row.rival and f"{row.rival}: "
            lines.append(f"{row.cell}: {row.benchmark}: {rival}{row.reason}")
        elif row.reason and row.status == "ok" and is_launch_cost(row):
            lines.append(f"{row.cell}: {row.reason}")
    for own in own_tolerances(rows):
        shares = (
            f"{percent(own.share)} of its {own.tolerance}, and {percent(own.derived_share)} of the derived tolerance"
        )
        lines.append(f"{own.cell}: {own.benchmark}: uses {shares}")
    skips = defaultdict(set)
    for row in rows:
        if row.status == "skipped" and row.is_case and row.metric != TIME.name and not row.rival:
            skips[row.reason].add((row.cell, row.benchmark, row.case))
    lines += [f"{counted(len(cases), 'case')} skipped: {reason}" for reason, cases in skips.items()]
    if lines:
        console.print(plain("\n" + "\n".join(dict.fromkeys(lines))), soft_wrap=True)
    _print_failures(console, [row for row in rows if row.has_failed])


def _print_grid(console: Console, rows: Sequence[Result]) -> None:
    grid = grid_of(rows)
    claims = {
        c: _STAGES.get(how.stage, how.device if how.mode == "device" else how.mode) for c, how in grid.cells.items()
    }
    squares = {place: plain(square.words, square.state) for place, square in grid.squares.items()}
    # The longer list runs down the page.
    if len(claims) > max(len(grid.operations), 6):
        lines = ((cell, claim, *(squares[cell, name] for name in grid.operations)) for cell, claim in claims.items())
        console.print(new_table(("cell", "", *(name or "build" for name in grid.operations)), lines))
    else:
        lines = ((name or "build", *(squares[cell, name] for cell in claims)) for name in grid.operations)
        console.print(new_table(("operation", *(f"{cell}\n{claim}" for cell, claim in claims.items())), lines))


def _print_measurements(console: Console, rows: Sequence[Result]) -> None:
    cases: defaultdict[str, defaultdict[str, dict[str, Result]]] = defaultdict(lambda: defaultdict(dict))
    shown = [row for row in rows if row.is_case and row.status == "ok" and metric_named(row.metric).noise != "seeded"]
    # A case gets a line, and a metric a column, only if it has something to tell.
    telling = [row for row in shown if not _is_plain(row)]
    names = {(row.cell, case_of(row)) for row in telling if row.metric != LAUNCHES.name}
    columns = {(row.cell, row.metric) for row in telling}
    for row in shown:
        if (row.cell, case_of(row)) in names and (row.cell, row.metric) in columns:
            cases[row.cell][case_of(row).name][row.metric] = row
    for cell, by_case in cases.items():
        lines = [(name, _figures(metrics)) for name, metrics in by_case.items()]
        possible = dict.fromkeys(["result", *map(column_heading, METRICS), _RIVALS])
        headers = [header for header in possible if any(header in figures for _, figures in lines)]
        texts = ((name, *(figures.get(header, "") for header in headers)) for name, figures in lines)
        measured = [row for metrics in by_case.values() for row in metrics.values() if not row.rival]
        timers = ", ".join(dict.fromkeys(row.timer for row in measured if row.timer))
        where = "emulated, which says nothing about a GPU" if measured[0].mode == "emulated" else measured[0].device
        console.print(plain(f"\n{cell}: {'; '.join(filter(None, (where, timers)))}\n"), style="bold")
        console.print(new_table(("case", *headers), texts, numbers=set(headers) - {_RIVALS}))


def _is_plain(row: Result) -> bool:
    """Whether it is a cost that the simplest launch has too: one kernel, and no memory or wait."""
    return is_launch_cost(row) and (row.value or 0) <= (1 if row.metric == LAUNCHES.name else 0)


def _figures(metrics: Mapping[str, Result]) -> dict[str, str]:
    figures = {}
    for row in metrics.values():
        if not row.rival:
            heading = "result" if is_own_result(row) else column_heading(row.metric)
            figures[heading] = words.figure(row, with_unit=not row.derived)
    rivals = ", ".join(f"{row.value:.2f}x {row.rival}" for row in metrics.values() if row.rival)
    return figures | ({_RIVALS: rivals} if rivals else {})


def _print_failures(console: Console, failures: Sequence[Result]) -> None:
    for index, row in enumerate(failures[:_FAILURES_LISTED]):
        subject = "" if row.kind == "build" else f" {case_of(row).name}"
        console.print(plain(f"\n{row.status.upper()} {row.cell}{subject}", "failed"), soft_wrap=True)
        lines = row.detail.splitlines() if index < _FAILURES_IN_FULL and row.kind != "build" else []
        console.print(plain(textwrap.indent("\n".join([row.reason, *lines[-_DETAIL_LINES:]]), "  ")), soft_wrap=True)
    if any(row.detail and row.kind != "build" for row in failures[_FAILURES_IN_FULL:]):
        console.print(plain(f"\nOnly the first {_FAILURES_IN_FULL} are in full. --json has all, and --bench chooses."))
    if len(failures) > _FAILURES_LISTED:
        console.print(plain(f"\n{len(failures) - _FAILURES_LISTED} more failures are in the store, and in --json."))
