"""What a report says, whatever its format."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from warpwatch.analysis.alarms import gravity
from warpwatch.analysis.coverage import Coverage, Unchecked, coverage_of
from warpwatch.analysis.traces import Traces
from warpwatch.metrics import TIME, is_launch_cost, is_predicted
from warpwatch.records import Alarm, CaseKey, Commit, Comparison, Explanation, Result, SeriesKey, case_of, series_of
from warpwatch.reports import predictions, words
from warpwatch.reports.commands import Commands
from warpwatch.reports.grid import BUILD, NOTHING, Claim, Grid, Square, claims_of, grid_of
from warpwatch.reports.steps import largest_first
from warpwatch.text import counted, printable

if TYPE_CHECKING:
    from warpwatch.analysis.history import Change

Tone = Literal["failed", "unsure", "ok"]
_LONG_GRID = 20  # operations, beyond which those with a failure come first
_PREDICTED = "predicted slow-down"
_BUILD_SQUARES = {"failed": Square("failed", "NO BUILD"), "nothing": Square("skipped", "not built")}


class CellGroup(NamedTuple):
    cells: list[str]
    about: Any


def cells_by(pairs: Iterable[tuple[str, Hashable]]) -> list[CellGroup]:
    """Groups pairs of a cell and something said about it, so that each thing is said once for all of its cells."""
    cells = defaultdict(list)
    for cell, about in dict.fromkeys(pairs):
        cells[about].append(cell)
    return [CellGroup(names, about) for about, names in cells.items()]


def _noun(alarm: Alarm) -> str:
    return "failure" if alarm.status != "ok" else _PREDICTED if is_predicted(alarm) else "regression"


@dataclass(frozen=True)
class Incident:
    """The open alarms of one commit, or where none is known of one range."""

    alarms: Sequence[Alarm]  # the gravest first
    culprit: Commit | None

    @property
    def is_new(self) -> bool:
        return any(alarm.state == "new" for alarm in self.alarms)

    @property
    def title(self) -> str:
        first = self.alarms[0]
        if first.kind == "build":
            return "The build fails"
        return f"{first.case if first.kind == 'binary' else first.benchmark}: {words.what_happened(first)}"

    @property
    def extent(self) -> str:
        cells = list(dict.fromkeys(alarm.cell for alarm in self.alarms))
        where = ", ".join(cells) if len(cells) <= 3 else f"{len(cells)} cells"
        cases = len({(alarm.benchmark, alarm.case) for alarm in self.alarms})
        benchmarks = len({alarm.benchmark for alarm in self.alarms})
        return f"in {where}" + f" ({cases} cases{f' of {benchmarks} benchmarks' * (benchmarks > 1)})" * (cases > 1)

    @property
    def with_kernels(self) -> list[Alarm]:
        """The alarms that say something of their kernels which no graver one has said."""
        first: dict[tuple[str, ...], Alarm] = {}
        for alarm in self.alarms:
            first.setdefault(alarm.binary_changes, alarm)
        return [alarm for lines, alarm in first.items() if lines]

    @property
    def other_steps(self) -> str:
        """What the search found, where the culprit makes only a part of the change."""
        first = self.alarms[0]
        return first.finding[:1].upper() + first.finding[1:] if first.culprit and first.candidates[1:] else ""

    @property
    def why_no_culprit(self) -> str:
        first = self.alarms[0]
        between = f"Between {first.good[:10]} and {first.bad[:10]}" if first.good and first.good != first.bad else ""
        if first.searched and not first.candidates:
            between = ""
        return ": ".join(filter(None, (between, first.finding)))


@dataclass(frozen=True, kw_only=True)
class Summary:
    project: str = ""
    commit_url: str = ""  # a commit's page is this and its hash
    site_url: str = ""  # of the asv site
    kind: Literal["Nightly", "Comparison", "Results"] = "Results"
    heads: Mapping[str, tuple[str, bool]]  # each cell's commit, and whether there was uncommitted work above it
    base: str = ""
    results: Sequence[Result] = ()
    predicted: Sequence[Result] = ()  # they are not among the results, since they check nothing
    verdicts: Sequence[Comparison] = ()
    alarms: Sequence[Alarm] = ()
    traces: Traces = field(default_factory=Traces)  # of the verdicts' two sides
    explanations: Sequence[Explanation] = ()  # in a night, those of the open alarms at their culprits
    unmeasured: Mapping[str, str] = field(default_factory=dict)
    unchecked: Sequence[Unchecked] = ()
    cell_notes: Sequence[tuple[str, str]] = ()
    suspects: Sequence["Change"] = ()  # open regressions in the history, which no pairing has confirmed
    undirected: Sequence["Change"] = ()  # steps in series of which nothing says which way is better
    undirected_series: Collection[SeriesKey] = ()
    commits: Mapping[str, Commit] = field(default_factory=dict)
    recorded: datetime | None = None
    commands: Commands = field(default_factory=Commands)

    @cached_property
    def head(self) -> tuple[str, bool]:
        """The commit that most cells measured, and whether there was uncommitted work above it."""
        measured = [head for cell, head in self.heads.items() if self.reached[cell].stage != "nothing"]
        return Counter(measured or self.heads.values()).most_common(1)[0][0] if self.heads else ("", False)

    @property
    def subtitle(self) -> str:
        commit, dirty = self.head
        name = f"uncommitted work on {commit[:10]}" if dirty else commit[:10] or "no commit"
        return f"{name} against {self.base[:10]}" if self.base else name

    @cached_property
    def open_alarms(self) -> list[Alarm]:
        return sorted((alarm for alarm in self.alarms if alarm.is_open), key=gravity)

    @cached_property
    def coverage(self) -> Coverage:
        return coverage_of(self.results, self.verdicts, self.unchecked)

    @property
    def not_compared(self) -> list[tuple[str, str, str]]:
        """The cell, the cases and the reason, but for the cells that were not measured at all."""
        return words.unchecked([row for row in self.unchecked if row.cell not in self.unmeasured])

    @property
    def unchecked_command(self) -> str:
        """The way out for a night's cases that can never be compared with their baselines again."""
        late = {(row.cell, case_of(row)) for rows in (self.results, self.verdicts) for row in rows if row.out_of_time}
        stuck = [row for row in self.unchecked if (row.cell, case_of(row)) not in late]
        if self.kind != "Nightly" or all(row.cell in self.unmeasured for row in stuck):
            return ""
        return self.commands.acceptance_of_unchecked(self.head[0], stuck)

    @property
    def tone(self) -> Tone:
        if self.open_alarms:
            return "failed"
        is_open = self.unmeasured or self.unchecked or self.suspects or self.undirected or self._is_mostly_unsure
        return "unsure" if is_open or not self.coverage.ran else "ok"

    @property
    def _is_mostly_unsure(self) -> bool:
        return 0 < self.coverage.unsure >= self.coverage.compared

    @property
    def headline(self) -> str:
        """What was found, and then how much was checked."""
        if not self.results and not self.open_alarms and not self.unmeasured:
            return "Nothing was measured"
        is_comparison = self.kind != "Results" or bool(self.verdicts)
        return f"{self._finding}: {words.coverage(self.coverage, is_comparison=is_comparison)}"

    @property
    def _finding(self) -> str:
        kinds = Counter(map(_noun, self.open_alarms))
        parts = [counted(kinds[noun], noun) for noun in ("regression", "failure", _PREDICTED) if kinds[noun]]
        parts += [f"{counted(len(self.unmeasured), 'cell')} not measured"] if self.unmeasured else []
        parts += [counted(len(self.suspects), "suspected regression")] if self.suspects else []
        parts += [f"{counted(len(self.undirected), 'change')} of unknown direction"] if self.undirected else []
        if parts:
            return ", ".join(parts)
        if self.unchecked:
            return "Not all was checked"
        if self._is_mostly_unsure:
            return "No clear verdict"
        if not self.coverage.ran:
            has_built = any(claim.stage == "compiled" for claim in self.reached.values())
            return "Only compiled" if has_built else "Nothing was checked"
        return "No regression, no failure" if self.coverage.compared else "No failure"

    @property
    def tally(self) -> str:
        """One or two sentences below the headline."""
        states: Counter[str] = Counter(alarm.state for alarm in self.alarms if self.kind == "Nightly")
        order = ("new", "known", "fixed", "accepted", "retired")
        alarms = ", ".join(f"{states[state]} {state}" for state in order if states[state])
        passed = {(row.cell, case_of(row)) for row in self.results if row.is_case and row.status == "ok"}
        passed -= {(row.cell, case_of(row)) for row in self.results if row.has_failed}
        counts = Counter(row.verdict for row in self.verdicts if row.pairs and words.is_worth_a_row(row))
        paired = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
        ran = f"{counted(len(passed), 'case')} ran without a failure" if passed else ""
        spared = len(words.unchanged(self.verdicts))
        unchanged = f"Unchanged, and so not timed: {spared:,}" if spared else ""
        parts = (alarms, ran, paired and f"Paired: {paired}", unchanged, predictions.tally(self.explanations))
        return " ".join(f"{part}." for part in parts if part)

    @cached_property
    def incidents(self) -> list[Incident]:
        groups = defaultdict(list)
        for alarm in self.open_alarms:
            origin = alarm.culprit or (alarm.status, alarm.good, alarm.bad, alarm.finding)
            groups[origin, is_predicted(alarm)].append(alarm)
        incidents = [Incident(group, self.commit(group[0].culprit)) for group in groups.values()]
        return sorted(incidents, key=lambda incident: not incident.is_new)

    def commit(self, name: str) -> Commit | None:
        unknown = Commit(commit=name, date=datetime.min) if name else None
        return self.commits.get(name, unknown)

    def link(self, commit: str) -> str:
        is_safe = self.commit_url.startswith(("https://", "http://")) and commit.isalnum()
        return self.commit_url + commit if is_safe else ""

    @property
    def site(self) -> str:
        """The asv site's address, if it is on the web or relative to the report."""
        address = printable(self.site_url).strip().partition("#")[0]
        return address if address.startswith(("https://", "http://")) or ":" not in address else ""

    @cached_property
    def reached(self) -> dict[str, Claim]:
        return claims_of(self.results, self.heads)

    @cached_property
    def claims(self) -> dict[str, str]:
        """What was done in each cell, in words."""
        return {cell: words.claim(claim) for cell, claim in self.reached.items()}

    @property
    def cells_by_claim(self) -> dict[str, list[str]]:
        """Cells that ran on a device or on the host come first."""
        ordered = sorted(self.claims, key=lambda cell: self.reached[cell].mode not in ("device", "host"))
        groups = cells_by((cell, self.claims[cell]) for cell in ordered)
        return {claim[0].upper() + claim[1:]: cells for cells, claim in groups}

    @cached_property
    def grid(self) -> Grid:
        """A row for the build, then the operations, with the regressions marked."""
        plain, claims = grid_of(self.results), self.reached
        operations = [BUILD, *(name for name in plain.operations if name != BUILD)]
        squares = {(cell, name): plain.squares.get((cell, name), NOTHING) for cell in claims for name in operations}
        for cell, claim in claims.items():
            if claim.stage == "failed":
                squares |= {(cell, name): Square("skipped", "not run") for name in operations}
            squares[cell, BUILD] = _BUILD_SQUARES.get(claim.stage, Square("ok", "built"))
        for alarm in self.open_alarms:
            place = alarm.cell, BUILD if alarm.kind == "binary" else alarm.benchmark
            if alarm.status == "ok" and place in squares and squares[place].state != "failed":
                squares[place] = Square("failed", words.what_happened(alarm))
        steps = [(one, Square("suspected", f"{words.step(one)} suspected")) for one in largest_first(self.suspects)]
        steps += ((one, Square("changed", f"{words.step(one)} changed")) for one in largest_first(self.undirected))
        for change, mark in steps:
            place = change.cell, BUILD if change.kind == "binary" else change.benchmark
            if place in squares and squares[place].state in ("ok", "compiled", "skipped"):
                squares[place] = mark
        for row in self.unchecked:
            if (place := (row.cell, row.benchmark)) in squares and squares[place].state != "failed":
                squares[place] = Square("skipped", "not compared")
        if len(operations) > _LONG_GRID:
            failed = {name for (_, name), square in squares.items() if square.state == "failed"}
            ranks = {name: rank for rank, name in enumerate(dict.fromkeys(change.benchmark for change, _ in steps))}
            operations.sort(key=lambda name: (name != BUILD, name not in failed, ranks.get(name, len(ranks))))
        return Grid(claims, operations, squares)

    @cached_property
    def parameters(self) -> dict[str, str]:
        """The words in the names of each operation's cases, by which a filter finds the operation."""
        found: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for benchmark, case in dict.fromkeys((row.benchmark, row.case) for row in self.results if row.is_case):
            found[benchmark] |= dict.fromkeys(f"{benchmark}({case})".split())
        return {benchmark: " ".join(own) for benchmark, own in found.items()}

    @cached_property
    def notes(self) -> list[CellGroup]:
        """Each remark once, with the cells that it is about."""
        remarks = list(self.cell_notes)
        for row in self.results:
            if row.is_unavailable and row.cell not in self.unmeasured:
                remarks.append((row.cell, row.reason))
            elif row.metric == TIME.name and row.status == "ok" and row.reason:
                remarks.append((row.cell, f"{row.benchmark}: {row.reason}"))
            elif is_launch_cost(row) and row.status == "ok" and row.reason:
                remarks.append((row.cell, row.reason))
        remarks += predictions.remarks(self.results, self.predicted, self.explanations)
        for cell, (commit, dirty) in self.heads.items():
            if (commit, dirty) != self.head:
                remarks.append((cell, f"These results are of {'uncommitted work on ' * dirty}{commit[:10]}."))
        return cells_by(remarks)

    def explanation(self, alarm: Alarm) -> Explanation | None:
        at_culprit, at_head = (self._explained.get((alarm.cell, case_of(alarm), c)) for c in (alarm.culprit, alarm.bad))
        found = at_culprit or at_head
        if found and found.model and alarm.metric not in found.evidence_names:
            return None  # a prediction does not explain what was measured
        return found if alarm.status == "ok" else None

    def explained(self, incident: Incident) -> list[tuple[Alarm, Explanation]]:
        """The incident's alarms that have an explanation, each case once."""
        first: dict[int, tuple[Alarm, Explanation]] = {}
        for alarm in incident.alarms:
            if found := self.explanation(alarm):
                first.setdefault(id(found), (alarm, found))
        return list(first.values())

    @cached_property
    def _explained(self) -> dict[tuple[str, CaseKey, str], Explanation]:
        return {(one.cell, case_of(one), one.head): one for one in self.explanations if one.changed}

    def paired_head(self, alarm: Alarm) -> str:
        """The newest commit at which the alarm's series was measured, or an empty string for uncommitted work."""
        verdict = self._verdicts.get(series_of(alarm))
        commit, dirty = self.heads[alarm.cell] if verdict is None else (verdict.head, verdict.dirty)
        return "" if dirty else commit

    @cached_property
    def _verdicts(self) -> dict[SeriesKey, Comparison]:
        return {series_of(row): row for row in self.verdicts}

    def detail(self, alarm: Alarm) -> str:
        """The log of an alarm's failure, or its worst element."""
        row = self._failures.get(series_of(alarm))
        return row.detail.removesuffix(f"Reproduce: {row.command}").strip() if row else ""

    def command(self, alarm: Alarm, verb: str = "compare") -> str:
        stored = row.command if (row := self._failures.get(series_of(alarm))) else ""
        dirty = self.heads[alarm.cell][1]
        base_cell = next((row.base_cell for row in self.verdicts if row.cell == alarm.cell), "")
        return self.commands.reproduction(alarm, dirty=dirty, base_cell=base_cell, verb=verb, stored=stored)

    @cached_property
    def _failures(self) -> dict[SeriesKey, Result]:
        return {series_of(row): row for row in self.results if row.has_failed}
