"""A repository whose every commit has a known cost, nights of it by the real rules, and what they should have said.

A cost is a whole number of steps of 10%. The model remembers, for each case of each branch, the commits at which the
case was at its accepted level. It knows nothing of baselines, alarms or pairings.
"""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from warpwatch.analysis.night import next_state, pairs_wanted
from warpwatch.analysis.night.branch import Branch
from warpwatch.analysis.night.memory import Memory, last_state
from warpwatch.analysis.night.state import Tonight
from warpwatch.project.accepted import Acceptance
from warpwatch.records import CaseKey, Comparison, Night, Result

CASES = (0, 1)
STEP = 1.1
STEPS = (-2, -1, 0, 0, 1, 1, 3)
CRASHES = ("", "", "", "head", "base")
TABLES = ("nights", "baselines", "alarms")
_SERIES = {"cell": "host", "mode": "host", "metric": "value"}
_FIRST_NIGHT = datetime(2026, 1, 1, tzinfo=UTC)


class World:
    def __init__(self):
        self.parents, self.costs = {}, {}
        root = self._add((), (0, 0))
        self.heads, self.branch = {"": root}, ""
        self.names, self.removed, self.accepted = [0, 0], set(), []
        self.tables = {table: [] for table in TABLES}
        self.marks = {"": [[], []]}
        self.was_open, self.damaged, self.last_seen = {}, {}, {}
        self.restarted = set()
        self.count, self.seen = 0, Counter()
        self.night()

    @property
    def head(self):
        return self.heads[self.branch]

    def commit(self, steps):
        self.heads[self.branch] = self._after(self.head, steps)

    def revert(self, back):
        commit = self._line()[-1 - back % len(self._line())]
        if self.parents[commit]:
            self.commit([-self._step(commit, case) for case in CASES])

    def merge(self, back, topic, own):
        """Merges a branch with those steps. The merge makes the steps `own` besides."""
        tip = fork = self._line()[-1 - back % len(self._line())]
        for steps in topic:
            tip = self._after(tip, steps)
        costs = (self.costs[self.head][c] + self.costs[tip][c] - self.costs[fork][c] + own[c] for c in CASES)
        self.heads[self.branch] = self._add((self.head, tip), tuple(costs))

    def force_push(self, back, steps):
        line = self._line()
        self.heads[self.branch] = self._after(line[max(len(line) - 2 - back, 0)], steps)

    def rename(self, case):
        self.names[case] += case not in self.removed

    def remove_or_restore(self, case):
        if len(self.removed ^ {case}) < len(CASES):
            self.removed ^= {case}

    def accept(self, back):
        """Accepts one of the latest commits that made a case worse, in that case."""
        commits = [c for c in self.parents if c in self._ancestors(self.head) and self.parents[c]]
        worse = [(commit, case) for commit in commits for case in CASES if self._step(commit, case) > 0]
        if worse:
            commit, case = worse[-1 - back % len(worse)]
            self.accepted.append(Acceptance(commit=commit, reason="Worth it", bench=f"^b.track_{case}"))

    def switch_branch(self, back):
        other = "" if self.branch else "release"
        self.heads.setdefault(other, self._line()[-1 - back % len(self._line())])
        self.branch = other

    def damage(self, table, *, whole):
        """Loses a table's rows, all or the last night's, and then runs a night."""
        rows, last = self.tables[table], self.tables["nights"][-1]
        if len(self.marks) > 1 and table == "nights":
            return  # without their rows, the nights of two branches cannot be told apart
        if self.branch != last.branch:
            self.night()
            return
        kept = [] if whole else [row for row in rows if row.run != last.run]
        if len([row for row in rows if row.run == last.run]):
            self.tables[table] = kept
            for branch in self.heads if whole else [self.branch]:
                self.damaged.setdefault(branch, set()).add(table)
            self.night(is_damaged=True)

    def night(self, only=None, crash="", crashing=0, *, search=False, is_damaged=False):
        """`only` is the one case of a partial night, and `crash` the side on which the case `crashing` crashes."""
        only = None if only in self.removed else only
        chosen = [case for case in CASES if case not in self.removed and only in (None, case)]
        state = self._run(chosen, "" if only is None else f"^b.track_{only}", {crashing: crash}, search)
        assert state.nights[-1].unmeasured or not is_damaged, "the damage was not reported"
        if self.branch not in self.marks:
            self.marks[self.branch] = [list(marks) for marks in self.marks[""]]
            self.last_seen |= {(self.branch, case): self.last_seen["", case] for case in CASES}
        for case in CASES:
            self._check(case, state, is_run=case in chosen, crash=crash if case == crashing else "")
        self.damaged.pop(self.branch, None)

    def _check(self, case, state, *, is_run, crash):
        own = f"b.track_{case}"
        alarms = [alarm for alarm in state.alarms if alarm.is_open and alarm.benchmark.startswith(own)]
        regression = next((alarm for alarm in alarms if alarm.status == "ok"), None)
        baseline = next((r for r in state.baselines if (r.benchmark, r.case) == self._key(case)[1:]), None)
        before = self.marks[self.branch][case][-1:]
        marks, was_open = self._marks(case), self.was_open.get((self.branch, case))
        self.was_open[self.branch, case] = regression is not None
        if lost := self.damaged.get(self.branch):
            is_due = (
                is_run
                and not crash
                and not self.accepted
                and len(lost) == 1
                and was_open
                and marks
                and marks[-1:] == before
            )
            if is_due and lost != {"nights"} and self.costs[self.head][case] > self.costs[marks[-1]][case]:
                assert regression, "lost with a table"
            was_open = None
        is_away, name = self.last_seen.get((self.branch, case), (False, ""))
        if is_run and crash != "head":
            self.last_seen[self.branch, case] = False, self._key(case).benchmark
        elif case in self.removed:
            self.last_seen[self.branch, case] = True, name
        # A night that has lost its baselines has said so, and may start from any level. What comes back under
        # another name, after nights without it, is a new benchmark.
        if (lost and lost != {"alarms"}) or (is_run and is_away and name != self._key(case).benchmark):
            marks.clear()
            self.restarted.add(case)
        if not marks:
            is_level = baseline and self.costs[baseline.commit][case] == self.costs[self.head][case]
            marks += [self.head] if is_run and not crash and not alarms and is_level else []
            self.seen["without a level"] += case in self.restarted
            return
        if not is_run or crash == "head":
            assert (regression is None or was_open) if was_open is not None else True, "opened with no comparison"
            assert not is_run or any(alarm.status == "crashed" for alarm in alarms), "the crash is not open"
            is_listed = case not in self.removed and (baseline is not None and baseline.passed != "")
            assert not (was_open and is_listed and crash != "head") or regression, "closed with no comparison"
            return
        if baseline.unchecked:
            assert crash == "base", f"unchecked for no reason: {baseline.unchecked}"
            assert regression is None or was_open is not False, "opened with no comparison"
            self.seen["unchecked"] += 1
            return
        excess = self.costs[self.head][case] - self._level(case, marks)
        self.seen["open" if excess > 0 else "clear"] += 1
        if excess > 0:
            assert regression, f"{excess} steps worse than its level, and not open"
            assert abs(regression.ratio - STEP**excess) < 1e-6, "not headed by today's size"
        else:
            assert not alarms, "open, and no worse than its level"
            marks.append(self.head)

    def _level(self, case, marks):
        """The cost at the last mark, and the steps of the commits accepted since, for as long as the head is worse."""
        level, since = self.costs[marks[-1]][case], self._ancestors(marks[-1])
        accepted = {entry.commit for entry in self.accepted if entry.bench.endswith(str(case))}
        for landing in (commit for commit in self._line() if commit not in since):
            brought = accepted & (self._ancestors(landing) - self._ancestors(self.parents[landing][0]))
            if brought and self.costs[self.head][case] > level:
                steps = sum(self._step(commit, case) for commit in ([landing] if landing in brought else brought))
                level = min(level + steps, self.costs[landing][case])
                marks += [landing] * (level == self.costs[landing][case])
                self.seen["accepted"] += 1
        return level

    def _marks(self, case):
        """The marks that the branch still holds. With none left, the level is that of where the histories part."""
        marks, held = self.marks[self.branch][case], self._ancestors(self.head)
        fork = marks[0] if marks and case not in self.restarted else None
        while fork and fork not in held:
            fork = self.parents[fork][0]
        marks[:] = [mark for mark in marks if mark in held] or [fork] * bool(fork)
        return marks

    def _run(self, chosen, bench, crashes, search):
        self.count += 1
        run, recorded = f"night {self.count}", _FIRST_NIGHT + timedelta(days=self.count)
        night = Night(
            cell="host", head=self.head, stage="started", branch=self.branch, bench=bench, run=run, recorded=recorded
        )
        held = {commit: self.parents[commit] for commit in self._ancestors(self.head)}
        branch = Branch(self.head, held, {commit: parents[0] for commit, parents in self.parents.items() if parents})
        last = last_state(self._memory(), night, branch)
        results = [self._result(case, has_crashed=crashes.get(case) == "head") for case in chosen]
        tonight = Tonight(night=night, branch=branch, accepted=tuple(self.accepted), results=results)
        cases = {self._key(case): case for case in CASES}
        while wanted := pairs_wanted(last, tonight):
            asked = [(pair, key) for pair, keys in wanted.items() for key in keys]
            verdicts = [self._verdict(pair, cases[key], crashes.get(cases[key]) == "base") for pair, key in asked]
            tonight = replace(tonight, asked={*tonight.asked, *asked}, verdicts=[*tonight.verdicts, *verdicts])
        state = next_state(last, tonight)
        if search and (found := [self._searched(alarm, branch) for alarm in state.alarms if _wants_search(alarm)]):
            state = next_state(last, replace(tonight, searched=found))
        for table, rows in zip(TABLES, (state.nights[-1:], state.baselines, state.alarms), strict=True):
            self.tables[table] += rows
        return state

    def _memory(self):
        def of(table):
            return lambda run: [row for row in self.tables[table] if row.run == run]

        build = next((row for row in reversed(self.tables["baselines"]) if row.kind == "build"), None)
        return Memory(self.tables["nights"], of("baselines"), of("alarms"), build)

    def _searched(self, alarm, branch):
        case = int(alarm.benchmark.removeprefix("b.track_")[0])
        line = branch.first_parents(alarm.good, alarm.bad)
        culprit = max(line, key=lambda commit: self._step(commit, case), default="")
        return replace(alarm, searched=True, culprit=culprit) if culprit and self._step(culprit, case) > 0 else alarm

    def _result(self, case, *, has_crashed):
        outcome = {"status": "crashed"} if has_crashed else {"value": STEP ** self.costs[self.head][case]}
        return Result(**_SERIES, **self._key(case)._asdict(), **outcome, commit=self.head)

    def _verdict(self, pair, case, base_crashes):
        about = {**_SERIES, **self._key(case)._asdict(), **pair._asdict()}
        if base_crashes:
            return Comparison(**about, verdict="better", not_compared="base", status="crashed")
        base, head = (self.costs[commit][case] for commit in (pair.base, pair.head))
        sizes = dict.fromkeys(("ratio", "low", "high"), STEP ** (head - base))
        verdict = "worse" if head > base else "better" if head < base else "same"
        return Comparison(
            **about, **sizes, verdict=verdict, base_value=STEP**base, head_value=STEP**head, threshold=0.01, pairs=6
        )

    def _key(self, case):
        """Every other new name is the parameter's, and the rest are the benchmark's."""
        name = self.names[case]
        return CaseKey("case", f"b.track_{case}_v{name // 2}", f"size{(name + 1) // 2}={case}")

    def _add(self, parents, costs):
        commit = f"{len(self.parents):07x}" + "f" * 33
        self.parents[commit], self.costs[commit] = parents, costs
        return commit

    def _after(self, parent, steps):
        return self._add((parent,), tuple(cost + step for cost, step in zip(self.costs[parent], steps, strict=True)))

    def _step(self, commit, case):
        return self.costs[commit][case] - self.costs[self.parents[commit][0]][case]

    def _line(self):
        line = [self.head]
        while self.parents[line[-1]]:
            line.append(self.parents[line[-1]][0])
        return line[::-1]

    def _ancestors(self, commit):
        found, pending = set(), [commit]
        while pending:
            if (one := pending.pop()) not in found:
                found.add(one)
                pending += self.parents[one]
        return found


def _wants_search(alarm):
    return alarm.is_open and alarm.status == "ok" and not alarm.searched


def random_history(rng, moves):
    """Plays that many moves, about half of them nights, and returns how often each kind of answer was checked."""
    world = World()

    def steps():
        return [rng.choice(STEPS) for _ in CASES]

    choices = [
        (6, lambda: world.commit(steps())),
        (1, lambda: world.revert(rng.randrange(4))),
        (1, lambda: world.merge(rng.randrange(3), [steps() for _ in range(rng.randint(1, 3))], steps())),
        (1, lambda: world.force_push(rng.randrange(3), steps())),
        (1, lambda: world.rename(rng.choice(CASES))),
        (1, lambda: world.remove_or_restore(rng.choice(CASES))),
        (2, lambda: world.accept(rng.randrange(3))),
        (1, lambda: world.switch_branch(rng.randrange(3))),
        (0.5, lambda: world.damage(rng.choice(TABLES), whole=rng.random() < 0.5)),
        (1, lambda: world.night(only=rng.choice(CASES))),
        (8, lambda: world.night(None, rng.choice(CRASHES), rng.choice(CASES), search=rng.random() < 0.5)),
    ]
    for _, move in rng.choices(choices, [weight for weight, _ in choices], k=moves):
        move()
    return world.seen + Counter(nights=world.count)
