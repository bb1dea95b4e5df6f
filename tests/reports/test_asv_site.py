"""The asv site in real Chromium, which can reach nothing but the site's own files."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from support.browser import SITE, chromium, serving, visit
from support.example_store import COMMIT_URL, COMMITS, HEAD, HOSTILE, SLOW, example_store
from support.projects import TRACK_VALUE, Scratch
from support.surface import STORES
from warpwatch.errors import UsageError
from warpwatch.formats.writers.asv import write_asv
from warpwatch.jobs.publish import publish
from warpwatch.records import Result
from warpwatch.store.tables import Store

SKIPS = """
    def setup(n):
        if n < 9:
            raise NotImplementedError

    track_value.params = list(range(10))
"""
PLOTTED = "$('#main-graph').data('plot')?.getData().flatMap(series => series.data.map(point => point[1])) ?? []"
# Whether a thumbnail has any pixel that is neither empty nor the grey of its frame.
HAS_COLOUR = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .some((red, at, all) => at % 4 == 0 && all[at + 3] && Math.abs(red - all[at + 2]) > 40)"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield folder


@pytest.fixture(scope="module")
def store(folder):
    return example_store(folder / "store", text=HOSTILE)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: Store(shutil.copytree(STORES / name, tmp_path / name))


@pytest.fixture(scope="module")
def site(store, folder):
    return publish(store, folder / "site").folder


def plotted(page, benchmark):
    page.goto(f"{SITE}#{benchmark}")
    page.wait_for_function(f"({PLOTTED}).length > 0")
    return {value for value in page.evaluate(PLOTTED) if value is not None}


def regressions(site):
    return [entry[0] for entry in json.loads((site / "regressions.json").read_text())["regressions"]]


def test_the_asv_site_draws_and_counts_lower_throughput_as_worse(browser, site):
    with visit(browser, f"{SITE}#dense.Dense", serving(site)) as seen:
        page = seen.page
        page.wait_for_function("$('#main-graph').data('plot')?.getData().some(series => series.data.length == 40)")
        assert page.locator("#legend .legendLabel").count() == 2
        assert {"toolchain", "gpu"} <= set(page.locator("#graphdisplay-navigation .panel-heading").all_inner_texts())
        page.click("#nav-li-regressions a")
        row = page.locator("#regressions-body tr:visible", has_text="dense.Dense.throughput").first
        assert row.locator(f"a[href='{COMMIT_URL}{SLOW[:8]}']").first.text_content() == SLOW[:8]
        assert page.locator("img[src=x]").count() == 0 and seen.problems == []


def test_publish_replaces_only_its_own_site(store, site, folder):
    (folder / "mine").mkdir()
    (folder / "mine/index.html").write_text("precious")
    with pytest.raises(UsageError, match="did not make it"):
        publish(store, folder / "mine")
    assert (folder / "mine/index.html").read_text() == "precious"
    for bench in ("Dense", "Conv"):
        publish(store, folder / "again", ["emu/sm_80"], bench)
    assert list(json.loads((folder / "again/index.json").read_text())["benchmarks"]) == ["conv.Conv.error"]


def test_stock_asv_reads_the_export(store, tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    run("git", "init", "-qb", "main")
    names = {}
    for commit in (COMMITS[0], HEAD):
        run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "--allow-empty", "-m", commit)
        names[commit] = run("git", "rev-parse", "HEAD").strip()
    rows = store.rows(Result, commit=list(names), cell="cuda/sm_90")
    write_asv([replace(row, commit=names[row.commit]) for row in rows], [], tmp_path / "results")
    config = {"version": 1, "project": "example", "repo": ".", "branches": ["main"], "environment_type": "existing"}
    (tmp_path / "asv.conf.json").write_text(json.dumps(config))
    worse = re.findall(r"^\| \+ .*", run(sys.executable, "-m", "asv", "compare", *names.values()), re.M)
    assert any("dense.Dense.throughput" in line for line in worse)
    assert "17.8±0μs" in run(sys.executable, "-m", "asv", "show", names[HEAD], "--details")


@pytest.mark.parametrize("name", ["edits", "library"])
def test_the_site_of_a_released_store_draws_its_times(released, browser, tmp_path, name):
    store = released(name)
    site = publish(store, tmp_path / "site").folder
    times = store.rows(Result, metric="time", status="ok")
    benchmark = times[0].benchmark
    with visit(browser, SITE, serving(site)) as seen:
        drawn = plotted(seen.page, benchmark)
        assert drawn and seen.problems == []
    own = [row.value for row in times if row.benchmark == benchmark]
    assert min(own) <= min(drawn) and max(drawn) <= max(own)


def test_one_commit_shows_in_the_overview_and_in_its_graph_however_much_was_skipped(browser, tmp_path):
    project = Scratch(tmp_path, TRACK_VALUE.replace("()", "(n)", 1) + SKIPS)
    project.commit()
    project.json("run")
    assert project.cli("publish", "-o", "site").returncode == 0
    with visit(browser, SITE, serving(project.root / "site")) as seen:
        assert seen.page.locator(".benchmark-plot canvas").first.evaluate(HAS_COLOUR)
        assert plotted(seen.page, "b.track_value") == {100} and seen.problems == []
        legend, graph = (seen.page.locator(name).bounding_box() for name in ("#legend", "#main-graph"))
        assert legend["y"] + legend["height"] <= graph["y"]


def test_a_point_is_the_median_of_its_commits_results(browser, tmp_path):
    reading = tmp_path / "reading"
    project = Scratch(tmp_path, f"def track_value():\n    return float(open({str(reading)!r}).read())")
    project.commit()
    project.write({"uncommitted.txt": ""})
    for value, revision in (("500", ()), ("100", ["HEAD"]), ("110", ["HEAD"]), ("50", ["HEAD"])):
        reading.write_text(value)
        project.json("run", *revision)
    assert "Left out" not in project.cli("publish", "-o", "site").stderr
    with visit(browser, SITE, serving(project.root / "site")) as seen:
        assert plotted(seen.page, "b.track_value") == {100}
    project.json("run")
    assert "Left out: 1 result of uncommitted work" in project.cli("publish", "-o", "site").stderr


def test_the_site_lists_steps_by_our_thresholds_and_not_by_asvs(tmp_path):
    project = Scratch(tmp_path)
    for number, value in enumerate([100] * 5 + [103] * 5):
        project.commit({"value.txt": str(value), "number.txt": str(number)})
    project.json("run", "HEAD~9..HEAD")
    project.cli("publish", "-o", "site")
    assert regressions(project.root / "site") == ["b.track_value"]

    config = json.loads((project.root / "asv.conf.json").read_text())
    config["warpwatch"]["thresholds"] = [{"bench": "track_value", "percent": 4}]
    project.write({"asv.conf.json": json.dumps(config)})
    project.cli("publish", "-o", "site")
    assert regressions(project.root / "site") == []


@pytest.mark.parametrize(
    ("edit", "advice"),
    [({"value.txt": "101"}, "Commit the work"), ({}, "No result has a value")],
    ids=["uncommitted", "crashed"],
)
def test_a_site_that_would_draw_nothing_is_refused(tmp_path, edit, advice):
    project = Scratch(tmp_path, TRACK_VALUE if edit else "def track_value():\n    raise ValueError")
    project.commit()
    project.write(edit)
    project.cli("run")
    done = project.cli("publish", "-o", "site")
    assert done.returncode == 2 and "would draw nothing" in done.stderr and advice in done.stderr
    assert not (project.root / "site").exists()
