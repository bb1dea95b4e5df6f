"""The commits of the branch that a night measures, as plain data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Branch:
    head: str
    parents: Mapping[str, Sequence[str]]  # of the head and each of its ancestors, the first parent first
    stored_parents: Mapping[str, str] = field(default_factory=dict)  # the store remembers commits that git has dropped
    is_shallow: bool = False
    fetched: Collection[str] = ()  # commits that a shallow clone has, though not on this branch
    _ancestors: dict[str, set[str]] = field(default_factory=dict, init=False, compare=False)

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
