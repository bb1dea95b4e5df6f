"""The report of a public history that was imported from asv."""

import json
import math
import re

import pytest

from support.browser import serious_faults
from support.projects import Scratch
from support.report_pages import opened, words
from warpwatch.jobs.regressions import regressions
from warpwatch.jobs.report import report
from warpwatch.store.tables import Store

FACTOR = "track_real_time_factor"


@pytest.fixture
def newton(test_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = Scratch(tmp_path).cli("import", test_data / "asv/newton-rtx5090/results", "--store", tmp_path / "store")
    assert done.returncode == 0
    return Store(tmp_path / "store")


def size(text):
    return abs(math.log1p(float(re.search(r"[-+][\d.]+(?=%)", text)[0]) / 100))


def test_the_grid_agrees_with_suspects_that_are_grouped_by_commit_and_largest_first(browser, newton):
    with opened(browser, newton) as page:
        groups = [
            card.locator("summary strong").all_inner_texts() for card in page.locator("#suspects .incident").all()
        ]
        assert groups[0][0] == "time +509.3%" and len(groups) < sum(map(len, groups)) / 2
        for sizes in ([size(group[0]) for group in groups], *(list(map(size, group)) for group in groups)):
            assert sizes == sorted(sizes, reverse=True)
        listed = {name.partition("(")[0] for name in page.locator("#suspects .name").all_inner_texts()}
        assert set(page.locator("#grid tr:has(.suspected) th").all_text_contents()) == listed
        assert not any(name.endswith(FACTOR) for name in listed)
        unknown = words(page.locator("#unknown-direction"))
        assert FACTOR in unknown and '"directions"' in unknown
        assert serious_faults(page) == []


def test_a_stated_direction_makes_a_fall_the_regression_in_every_command(newton, tmp_path):
    def ratios(changes):
        return sorted(change.ratio for change in changes if change.benchmark.endswith(FACTOR))

    before = ratios(report(newton, "junit")[0].undirected)
    assumed = [change for change in regressions(newton.path).changes if change.gates and change.unit == "x"]
    assert before[0] < 1 < before[-1] and assumed and all("directions" in change.reason for change in assumed)
    settings = {"directions": [{"bench": FACTOR, "better": "higher"}]}
    (tmp_path / "asv.conf.json").write_text(json.dumps({"version": 1, "repo": ".", "warpwatch": settings}))
    summary, _ = report(newton, "junit")
    gating = ratios(change for change in regressions(newton.path).changes if change.gates)
    assert ratios(summary.suspects) == gating and gating and gating[-1] < 1 and not ratios(summary.undirected)
