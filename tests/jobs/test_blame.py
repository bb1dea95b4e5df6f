"""The commit that `bisect` names must explain the difference between the ends."""

import pytest

from support.projects import TRACK_VALUE, Scratch
from warpwatch.analysis.bisection.observations import Reading
from warpwatch.analysis.bisection.search import find_culprit

STEADY = """
    import itertools

    def time_steady():
        pass
    time_steady.timer = lambda ticks=itertools.count(): next(ticks) * 0.01
    time_steady.number = 1
"""


def search(values, *, exact):
    commits = [f"{number:02}" for number in range(len(values))]
    return find_culprit(commits, lambda a, b: Reading(a, b, values[int(a)], values[int(b)]), exact=exact)


@pytest.mark.parametrize("exact", [True, False])
def test_a_step_that_was_undone_is_not_blamed_for_one_that_stayed(exact):
    finding = search([100] * 3 + [2000] * 9 + [100] * 2 + [133] * 2, exact=exact)
    assert (finding.outcome, finding.commit) == ("found", "14")


@pytest.mark.parametrize("exact", [True, False])
def test_a_step_that_is_a_third_of_a_creep_is_no_culprit(exact):
    finding = search([100 * 1.01**n * (1.3 if n >= 20 else 1) for n in range(64)], exact=exact)
    assert finding.outcome == "ambiguous" and "creep" in finding.reason


def test_a_merge_is_blamed_for_what_its_branch_does_not_explain(tmp_path):
    project = Scratch(tmp_path)
    good = project.commit()
    project.git("checkout", "-qb", "topic")
    innocent = project.commit({"value.txt": "102"})
    project.git("checkout", "-q", "main")
    project.commit({"other": "x"})
    project.git("merge", "-q", "--no-ff", "--no-commit", "topic")
    merge = project.commit({"value.txt": "204"})
    found = project.json("bisect", good, merge)
    assert (found["commit"], found["candidates"], found["ratio"]) == (merge, [merge, innocent], pytest.approx(2.04))


def test_a_tracked_value_is_followed_beside_a_steady_time_and_one_commit_is_not_searched(tmp_path):
    project = Scratch(tmp_path, TRACK_VALUE + STEADY)
    good, bad = project.commit(), project.commit({"value.txt": "200"})
    found = project.json("bisect", good, bad)
    assert (found["metric"], found["commit"], found["measurements"]) == ("value", bad, 2)


def test_it_says_when_good_fails_too(tmp_path):
    project = Scratch(tmp_path, TRACK_VALUE + "\n    def track_other():\n        return 1\n")
    good, bad = project.commit({"value.txt": "broken"}), project.commit({"value.txt": "still broken"})
    found = project.json("bisect", good, bad, status=3)
    assert found["outcome"] == "ambiguous" and "GOOD fails too (b.track_value" in found["reason"]
