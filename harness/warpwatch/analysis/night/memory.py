"""Which stored night a cell goes on from, and what stands in for rows that the store has lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from warpwatch.analysis.night.branch import Branch
from warpwatch.analysis.night.state import WHOLE_BUILD, NightState
from warpwatch.records import Alarm, Baseline, Night

# A branch with no night of its own starts from the nearest of this many others, the latest ones.
_BRANCHES_TRIED = 10


@dataclass(frozen=True)
class Memory:
    """What the store holds of one cell. The functions take a run."""

    nights: Sequence[Night]  # of every stage and branch, oldest first
    baselines: Callable[[str], Sequence[Baseline]]
    alarms: Callable[[str], Sequence[Alarm]]
    last_build: Baseline | None = None  # the latest baseline of the whole build, which shows the last run with a state


def last_state(memory: Memory, tonight: Night, branch: Branch) -> NightState:
    finished = [night for night in memory.nights if night.stage == "finished"]
    unrecorded = _unrecorded_night(memory, tonight, branch)
    finished += [unrecorded] if unrecorded else []
    own = [night for night in finished if night.branch == tonight.branch]
    if not (nights := own or _of_nearest_branch(finished, branch)):
        return NightState()
    last = nights[-1]
    baselines, alarms = memory.baselines(last.run), memory.alarms(last.run)
    has_baselines = _is_whole(baselines, last.baselines)
    is_damaged = not has_baselines or not _is_whole(alarms, last.alarms)
    is_damaged |= last is unrecorded and all(night.run != last.run for night in memory.nights)
    if not has_baselines:
        baselines = [*_older_baselines(memory, nights), *baselines]
    # What is open on another branch need not be open here, and the pairing finds again what is.
    return NightState(nights, baselines, alarms if own or branch.holds(last.head) else (), is_damaged)


def _is_whole(rows: Sequence[object], count: int | None) -> bool:
    return count is None or len(rows) >= count


def _unrecorded_night(memory: Memory, tonight: Night, branch: Branch) -> Night | None:
    """The last night, if its state is stored and its own last row is not. One that tonight resumes is left to that."""
    if (build := memory.last_build) is None:
        return None
    rows = [night for night in memory.nights if night.run == build.run]
    if any(night.stage == "finished" or night.head == tonight.head for night in rows):
        return None
    unknown = replace(tonight, head=build.commit, branch=tonight.branch if branch.fork(build.commit) else "unknown")
    return replace(rows[-1] if rows else unknown, stage="finished", run=build.run)


def _of_nearest_branch(nights: Sequence[Night], branch: Branch) -> list[Night]:
    """The nights of the branch that has most in common with this one."""
    last = list({night.branch: night for night in nights}.values())
    tried = sorted(last, key=lambda night: night.recorded)[-_BRANCHES_TRIED:]
    shared = {night.branch: len(branch.ancestors(fork)) for night in tried if (fork := branch.fork(night.head))}
    nearest = max(reversed(shared), key=shared.__getitem__, default=None)
    return [night for night in nights if night.branch == nearest]


def _older_baselines(memory: Memory, nights: Sequence[Night]) -> Sequence[Baseline]:
    for night in reversed(nights[:-1]):
        if (rows := memory.baselines(night.run)) and _is_whole(rows, night.baselines):
            return rows
    return [Baseline(cell=nights[-1].cell, **WHOLE_BUILD._asdict(), commit=nights[-1].head)]
