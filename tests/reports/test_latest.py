"""What `report --latest` keeps of earlier nights and bisections."""

import pytest

from support.nights import CannedExecutor, Nights
from warpwatch.jobs.report import report


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Nights(tmp_path, monkeypatch)


def culprits(project):
    return [alarm.culprit for alarm in report(project.store, "html", latest=True)[0].open_alarms]


def test_a_nights_culprit_outlasts_a_later_run_until_a_pairing_clears_it(project):
    project.set("100 100")
    project.night()
    culprit = project.set("150 100")
    project.set("150 100 100")
    assert project.night(executor=CannedExecutor(real_verdicts=True)) == (1, ["new track_first"])
    assert culprits(project) == [culprit]
    project.set("120 100")
    project.json("run", "HEAD")
    assert culprits(project) == [culprit]
    project.json("compare", "HEAD~3", "HEAD", "--bench", "first", status=1)
    assert culprits(project) == [culprit]
    project.set("100.5 100")
    project.json("run", "HEAD")
    assert culprits(project) == [culprit]
    assert "back near the old level" in report(project.store, "markdown", latest=True)[1]
    project.json("compare", "HEAD~4", "HEAD", "--bench", "first")
    assert culprits(project) == []
    project.set("200 100")
    project.json("compare", "HEAD~", "HEAD", "--bench", "first", status=1)
    assert culprits(project) == [""]


def test_an_acceptance_closes_the_last_nights_alarm_at_once(project):
    project.set("100 100")
    project.night()
    culprit = project.set("150 100")
    project.night()
    assert project.cli("accept", culprit, "--reason", "Safer").returncode == 0
    (alarm,) = report(project.store, "junit")[0].alarms
    assert (alarm.state, alarm.note) == ("accepted", "Safer")


def test_an_imported_failure_says_since_when(project):
    statuses = {"old": ["failed"] * 3, "new": ["ok", "failed", "failed"]}
    rows = [f"{n + 1},{b},{'1' * (s == 'ok')},s,{s}\n" for b, own in statuses.items() for n, s in enumerate(own)]
    project.write({"rows.csv": "commit,benchmark,value,unit,status\n" + "".join(rows)})
    assert project.cli("import", "rows.csv").returncode == 0
    assert {alarm.benchmark: alarm.note for alarm in report(project.store, "junit")[0].alarms} == {
        "old": "It has failed at 3 measured commits, from 1 on. It has never passed.",
        "new": "It has failed at 2 measured commits, from 2 on. It last passed at 1.",
    }


def test_a_bisections_culprit_outlasts_later_commits(project):
    commits = [project.commit({"value.txt": f"{v} 1", "n.txt": str(n)}) for n, v in enumerate([100] * 6 + [150] * 6)]
    project.json("run", f"{commits[0]}..HEAD", "--bench", "first")
    assert culprits(project) == []
    project.json("bisect", commits[5], commits[6], "--bench", "first")
    assert culprits(project) == [commits[6]]
