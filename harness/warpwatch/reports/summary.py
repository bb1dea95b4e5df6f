"""What a report says, whatever its format."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from warpwatch.analysis.alarms import gravity, loss
from warpwatch.records import FAILURES, Alarm, Commit, Comparison, Result, SeriesKey, case_of, series_of
from warpwatch.reports import words
from warpwatch.reports.grid import BUILD, Grid, Square, grid_of
from warpwatch.text import counted

if TYPE_CHECKING:
    from warpwatch.analysis.history import Change

Tone = Literal["failed", "unsure", "ok"]
_LONG_GRID = 20  # operations, beyond which those with a failure come first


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
        return f"in {where}" + f" ({cases} cases)" * (cases > 1)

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
    kind: Literal["Nightly", "Comparison", "Results"] = "Results"
    heads: Mapping[str, tuple[str, bool]]  # each cell's commit, and whether there was uncommitted work above it
    base: str = ""
    results: Sequence[Result] = ()
    verdicts: Sequence[Comparison] = ()
    alarms: Sequence[Alarm] = ()
    unmeasured: Mapping[str, str] = field(default_factory=dict)
    cell_notes: Sequence[tuple[str, str]] = ()
    suspects: Sequence["Change"] = ()  # open regressions in the history, which no pairing has confirmed
    commits: Mapping[str, Commit] = field(default_factory=dict)
    recorded: datetime | None = None

    @cached_property
    def head(self) -> tuple[str, bool]:
        """That of most cells."""
        return Counter(self.heads.values()).most_common(1)[0][0] if self.heads else ("", False)

    @property
    def subtitle(self) -> str:
        commit, dirty = self.head
        name = f"uncommitted work on {commit[:10]}" if dirty else commit[:10] or "no commit"
        return f"{name} against {self.base[:10]}" if self.base else name

    @cached_property
    def open_alarms(self) -> list[Alarm]:
        return sorted((alarm for alarm in self.alarms if alarm.is_open), key=gravity)

    @property
    def closed_alarms(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms if not alarm.is_open]

    @property
    def tone(self) -> Tone:
        if self.open_alarms:
            return "failed"
        return "unsure" if self.unmeasured or self.suspects or not self.results else "ok"

    @property
    def headline(self) -> str:
        failures = sum(alarm.status != "ok" for alarm in self.open_alarms)
        parts = [
            counted(count, noun) + ending
            for count, noun, ending in (
                (len(self.open_alarms) - failures, "regression", ""),
                (failures, "failure", ""),
                (len(self.unmeasured), "cell", " not measured"),
                (len(self.suspects), "suspected regression", ""),
            )
            if count
        ]
        if parts or not self.results:
            return ", ".join(parts) or "Nothing was measured"
        if not any(row.is_case and row.status != "skipped" for row in self.results):
            return "No failure, but nothing was run"
        return "No regression, no failure" if self.verdicts else "No failure"

    @property
    def tally(self) -> str:
        """One or two sentences below the headline."""
        states: Counter[str] = Counter(alarm.state for alarm in self.alarms if self.kind == "Nightly")
        order = ("new", "known", "fixed", "accepted", "retired")
        alarms = ", ".join(f"{states[state]} {state}" for state in order if states[state])
        passed = {(row.cell, case_of(row)) for row in self.results if row.is_case and row.status == "ok"}
        passed -= {(row.cell, case_of(row)) for row in self.results if row.status in FAILURES}
        counts = Counter(row.verdict for row in self.verdicts if row.pairs)
        paired = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
        ran = f"{counted(len(passed), 'case')} ran without a failure" if passed else ""
        return " ".join(f"{sentence}." for sentence in (alarms, ran, paired and f"Paired: {paired}") if sentence)

    @cached_property
    def incidents(self) -> list[Incident]:
        groups = defaultdict(list)
        for alarm in self.open_alarms:
            groups[alarm.culprit or (alarm.status, alarm.good, alarm.bad, alarm.finding)].append(alarm)
        incidents = [Incident(group, self.commit(group[0].culprit)) for group in groups.values()]
        return sorted(incidents, key=lambda incident: not incident.is_new)

    def commit(self, name: str) -> Commit | None:
        unknown = Commit(commit=name, date=datetime.min) if name else None
        return self.commits.get(name, unknown)

    def link(self, commit: str) -> str:
        is_safe = self.commit_url.startswith(("https://", "http://")) and commit.isalnum()
        return self.commit_url + commit if is_safe else ""

    @cached_property
    def claims(self) -> dict[str, str]:
        """What was done in each cell."""
        claims = dict.fromkeys(self.heads, "not measured")
        for row in self.results:
            if row.status == "build-failed":
                claims[row.cell] = "did not build"
            elif row.is_case:
                claims[row.cell] = words.claim(row.mode, row.device)
            elif claims[row.cell] == "not measured" and (row.kind, row.status) != ("build", "skipped"):
                claims[row.cell] = words.claim("compiled", "")
        return claims

    @property
    def cells_by_claim(self) -> dict[str, list[str]]:
        cells = defaultdict(list)
        for cell, claim in self.claims.items():
            cells[claim[0].upper() + claim[1:]].append(cell)
        return dict(sorted(cells.items(), key=lambda item: not item[0].startswith("Ran")))

    @cached_property
    def grid(self) -> Grid:
        """A row for the build, then the operations, with the regressions marked."""
        plain = grid_of(self.results)
        operations = [BUILD, *(name for name in plain.operations if name != BUILD)]
        nothing = Square("skipped", "-")
        squares = {(cell, name): plain.squares.get((cell, name), nothing) for cell in self.heads for name in operations}
        for cell, claim in self.claims.items():
            built = {"did not build": Square("failed", "NO BUILD"), "not measured": Square("skipped", "not built")}
            if claim == "did not build":
                squares |= {(cell, name): Square("skipped", "not run") for name in operations}
            squares[cell, BUILD] = built.get(claim, Square("ok", "built"))
        for alarm in self.open_alarms:
            place = alarm.cell, BUILD if alarm.kind == "binary" else alarm.benchmark
            if alarm.status == "ok" and place in squares and squares[place].state != "failed":
                squares[place] = Square("failed", words.what_happened(alarm))
        if len(operations) > _LONG_GRID:
            failed = {name for (_, name), square in squares.items() if square.state == "failed"}
            operations.sort(key=lambda name: name != BUILD and name not in failed)
        return Grid(self.claims, operations, squares)

    @cached_property
    def notes(self) -> list[tuple[list[str], str]]:
        """Each remark once, with the cells that it is about."""
        remarks = list(self.cell_notes)
        for row in self.results:
            if row.is_unavailable and row.cell not in self.unmeasured:
                remarks.append((row.cell, row.reason))
            elif row.metric == "time" and row.status == "ok" and row.reason:
                remarks.append((row.cell, f"{row.benchmark}: {row.reason}"))
        for cell, (commit, dirty) in self.heads.items():
            if (commit, dirty) != self.head:
                remarks.append((cell, f"These results are of {'uncommitted work on ' * dirty}{commit[:10]}."))
        cells: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for cell, text in remarks:
            cells[text][cell] = None
        return [(list(names), text) for text, names in cells.items()]

    @cached_property
    def other_changes(self) -> list[Comparison]:
        """Verdicts that are neither an alarm nor `same`: the worse, the unsure, then the better."""
        told = {series_of(alarm) for alarm in self.alarms}
        rows = [row for row in self.verdicts if row.verdict != "same" and series_of(row) not in told]
        order = ("worse", "unsure", "better")
        shown = (row for row in rows if row.base_value is not None and row.head_value is not None)
        return sorted(shown, key=lambda row: (row.kind == "binary", order.index(row.verdict), -abs(loss(row))))

    @cached_property
    def waivers(self) -> list[tuple[str, str, list[str]]]:
        """Each benchmark's waiver, with the cells in which it applied."""
        cells: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for row in self.results:
            if row.waiver:
                cells[row.benchmark, row.waiver][row.cell] = None
        return [(*key, list(names)) for key, names in cells.items()]

    def detail(self, alarm: Alarm) -> str:
        """A failure's log, or its worst element."""
        row = self._failures.get(series_of(alarm))
        return row.detail.removesuffix(f"Reproduce: {row.command}").strip() if row else ""

    def command(self, alarm: Alarm) -> str:
        if (row := self._failures.get(series_of(alarm))) and row.command:
            return row.command  # it has the seed
        dirty = self.heads[alarm.cell][1]
        base_cell = next((row.base_cell for row in self.verdicts if row.cell == alarm.cell), "")
        return words.reproduction(alarm, dirty=dirty, base_cell=base_cell)

    @cached_property
    def _failures(self) -> dict[SeriesKey, Result]:
        return {series_of(row): row for row in self.results if row.status in FAILURES}
