"""The commits of the branch that a night measures, as plain data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from warpwatch.project.accepted import Acceptance


@dataclass(frozen=True)
class Branch:
    head: str
    parents: Mapping[str, Sequence[str]]  # of the head and each of its ancestors, the first parent first
    stored_parents: Mapping[str, str] = field(default_factory=dict)  # the store remembers commits that git has dropped
    is_shallow: bool = False
    fetched: Collection[str] = ()  # commits that the clone has, though not on this branch
    _ancestors: dict[str, set[str]] = field(default_factory=dict, init=False, compare=False)
    _named: dict[str, str] = field(default_factory=dict, init=False, compare=False)

    def holds(self, commit: str) -> bool:
        return commit in self.parents

    def can_build(self, commit: str) -> bool:
        return self.holds(commit) or commit in self.fetched

    def ancestors(self, commit: str) -> set[str]:
        """The commit and all that came before it."""
        if commit not in self._ancestors:
            found, pending = {commit}, [commit]
            while pending:
                fresh = [parent for parent in self.parents.get(pending.pop(), ()) if parent not in found]
                found.update(fresh)
                pending += fresh
            self._ancestors[commit] = found
        return self._ancestors[commit]

    def is_before(self, commit: str, later: str) -> bool:
        if later == self.head:
            return commit != later and self.holds(commit)
        return commit != later and commit in self.ancestors(later)

    def landing(self, commit: str) -> str:
        """The commit of the first-parent line that brought this one in: itself, or a merge."""
        return self._landings[commit]

    @cached_property
    def _landings(self) -> dict[str, str]:
        """Its keys are in the order in which the commits came in."""
        landings: dict[str, str] = {}
        for merge in self.first_parents("", self.head):
            pending = [merge]
            while pending:
                if (commit := pending.pop()) not in landings:
                    landings[commit] = merge
                    pending += self.parents.get(commit, ())
        return landings

    def named_by(self, entry: Acceptance) -> str:
        """The commit of the branch that an entry is about; empty if it has none."""
        if entry.commit not in self._named:
            self._named[entry.commit] = next(filter(entry.names, self._landings), "")
        return self._named[entry.commit]

    def in_order(self, commits: Collection[str]) -> list[str]:
        return [commit for commit in self._landings if commit in commits] if len(commits) > 1 else list(commits)

    def first_parent(self, commit: str) -> str:
        return next(iter(self.parents.get(commit, ())), "")

    def first_parents(self, start: str, end: str) -> list[str]:
        """The first-parent line after `start` and up to `end`, oldest first."""
        line, before = [], self.ancestors(start)
        while self.holds(end) and end not in before:
            line.append(end)
            end = self.first_parent(end)
        return line[::-1]

    def fork(self, commit: str) -> str:
        """The commit's nearest ancestor on the branch; empty if it has none."""
        seen = set()
        while commit and not self.holds(commit) and commit not in seen:
            seen.add(commit)
            commit = self.stored_parents.get(commit, "")
        return commit if self.holds(commit) else ""
