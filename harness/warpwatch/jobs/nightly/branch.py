"""Brings last night's baselines into line with the branch as it is tonight."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from warpwatch.jobs.nightly.watch import CaseName, Watch
from warpwatch.project.config import Project
from warpwatch.project.git import Repository
from warpwatch.records import Commit
from warpwatch.store.tables import Store

_REWRITTEN = "The branch was rewritten"


class Branch:
    def __init__(self, project: Project, repository: Repository, store: Store, revision: str) -> None:
        """By default, the project's first branch, which a CI job's clone may know only as the remote's."""
        self.repository, self._store = repository, store
        named = next(iter(project.file.branches), None)
        choices = (named, f"origin/{named}") if named and not revision else ()
        self.head = next(filter(None, map(repository.find, choices)), "") or repository.resolve(revision or "HEAD")
        self._is_shallow = repository.is_shallow()

    @cached_property
    def _commits(self) -> set[str]:
        return set(self.repository.text("rev-list", self.head, "--").split())

    def holds(self, commit: str) -> bool:
        return commit in self._commits

    def can_build(self, commit: str) -> bool:
        return self.holds(commit) or (self._is_shallow and self.repository.find(commit) is not None)

    def follow(self, watch: Watch) -> None:
        if not watch.nights:
            watch.say("This is the first night here, so there is no baseline yet. Tonight's head becomes it.")
        elif watch.nights[-1].head == self.head:
            watch.say("There is no new commit since the last night. It was measured again, to watch the machine.")
        elif not self.holds(watch.nights[-1].head) and not self._is_shallow:
            watch.say(f"{_REWRITTEN}: the last night's head, {watch.nights[-1].head[:10]}, is not on it.", news=True)
        lost: defaultdict[str, list[CaseName]] = defaultdict(list)
        for case, baseline in watch.baselines.items():
            if not self.holds(baseline.commit):
                lost[baseline.commit].append(case)
        if self._is_shallow:
            if missing := [commit for commit in lost if not self.can_build(commit)]:
                watch.unmeasured = (
                    f"this clone is shallow and lacks the baseline {missing[0][:10]}, so the head was checked but not "
                    "compared. Run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
                )
            return
        for commit, cases in lost.items():
            self._rewind(watch, commit, cases)
        for alarm in watch.open_alarms:
            if not self.holds(alarm.bad) and not self.holds(alarm.culprit):
                unknown = {"searched": False, "culprit": "", "probability": None, "candidates": (), "finding": ""}
                good = alarm.good and self.fork(alarm.good)
                watch.record(replace(alarm, **unknown, good=good, bad=self.head, binary_changes=()))  # type: ignore[arg-type]

    def fork(self, commit: str) -> str:
        """Its nearest ancestor on the branch, if any. The store remembers the commits that git has dropped."""
        seen = set()
        while commit and not self.holds(commit) and commit not in seen:
            seen.add(commit)
            commit = self._parents.get(commit, "")
        return commit if self.holds(commit) else ""

    @cached_property
    def _parents(self) -> dict[str, str]:
        return {commit.commit: commit.parent for commit in self._store.rows(Commit)}

    def _rewind(self, watch: Watch, commit: str, cases: list[CaseName]) -> None:
        """To before the rewrite, so that a rebase hides no regression."""
        fork = self.fork(commit)
        where = f"{fork[:10]}, where the two histories part" if fork else "tonight's head: the histories share nothing"
        watch.say(f"The baseline {commit[:10]} is not on the branch any more. It moves to {where}.", news=True)
        for case in cases:
            watch.move(case, fork or self.head)
            for alarm in watch.regressions_of(case):
                if fork and alarm.base == commit:
                    watch.record(replace(alarm, base=fork))
