"""What `report --latest` keeps of earlier nights and bisections."""

import pytest

from support.nights import CannedExecutor, Nights
from warpwatch.jobs.report import report


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Nights(tmp_path, monkeypatch)


def culprits(project):
    return [alarm.culprit for alarm in report(project.store, "html", latest=True)[0].open_alarms]


def test_a_nights_culprit_outlasts_a_later_run_until_the_value_is_back(project):
    project.set("100 100")
    project.night()
    culprit = project.set("150 100")
    project.set("150 100 100")
    assert project.night(executor=CannedExecutor(real_verdicts=True)) == (1, ["new track_first"])
    assert culprits(project) == [culprit]
    project.set("151 100")
    project.json("run", "HEAD")
    assert culprits(project) == [culprit]
    project.json("compare", "HEAD~3", "HEAD", "--bench", "first", status=1)
    assert culprits(project) == [culprit]
    project.set("101 100")
    project.json("run", "HEAD")
    assert culprits(project) == []
    project.set("200 100")
    project.json("compare", "HEAD~", "HEAD", "--bench", "first", status=1)
    assert culprits(project) == [""]


def test_a_bisections_culprit_outlasts_later_commits(project):
    commits = [project.commit({"value.txt": f"{v} 1", "n.txt": str(n)}) for n, v in enumerate([100] * 6 + [150] * 6)]
    project.json("run", f"{commits[0]}..HEAD", "--bench", "first")
    assert culprits(project) == []
    project.json("bisect", commits[5], commits[6], "--bench", "first")
    assert culprits(project) == [commits[6]]
