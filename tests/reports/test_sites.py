"""The HTML report and the asv site, in real Chromium."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from support.browser import SITE, chromium, serving, visit
from support.example_store import COMMIT_URL, COMMITS, HEAD, HOSTILE, SLOW, example_store
from warpwatch.errors import UsageError
from warpwatch.formats.writers.asv import write_asv
from warpwatch.jobs.publish import publish
from warpwatch.jobs.report import report
from warpwatch.records import Result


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


@pytest.fixture(scope="module")
def address(store, folder):
    (folder / "report.html").write_text(report(store, "html")[1], encoding="utf-8")
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def site(store, folder):
    return publish(store, folder / "site").folder


def drawn(graph):
    """The traces of a graph, once Plotly has put its points on the page."""
    graph.scroll_into_view_if_needed()
    graph.locator(".scatterlayer .point").first.wait_for()
    return graph.evaluate("element => element.data")


def test_the_report_draws_filters_and_keeps_text_as_text(browser, address, store):
    with visit(browser, address) as seen:
        page = seen.page
        assert page.inner_text("h1").startswith("2 regressions, 2 failures: 4 of 12 compared")
        assert "Widen the tile<img src=x onerror=alert(1)>" in page.inner_text("#verdict")
        assert page.locator(f"#verdict a[href='{COMMIT_URL}{SLOW}']").count() == 1
        assert "no member named 'x'<img" in page.inner_text("#alarms")
        assert "fast exp" in page.inner_text("#waivers") and "1.20×" in page.inner_text("#rivals")

        slow = page.locator(".incident").last.locator(".graph").first
        times = [row.value * 1e6 for row in store.rows(Result, metric="time") if row.case.startswith("m=1,")]
        assert drawn(slow)[0]["y"] == pytest.approx(times, rel=1e-4)
        assert slow.evaluate("element => element.layout.shapes.map(shape => shape.x0)") == [15, COMMITS.index(SLOW)]
        slow.evaluate("element => Plotly.Fx.hover(element, [{curveNumber: 0, pointNumber: 33}])")
        assert "Widen the tile<img src=x" in slow.locator(".hovertext").text_content()
        roof, _, dense, *_ = drawn(page.locator("[data-roofline]"))
        assert roof["x"][0] == pytest.approx(700e12 / 3000e9) and dense["x"] == pytest.approx([1, 1400])

        page.fill("#search", "conv")
        page.select_option("#cell", "emu/gfx90a")
        assert page.locator(".incident:visible").count() == page.locator("#series tr").count() == 1
        assert page.locator("#grid .square:visible").all_inner_texts() == ["1/1 WRONG"]
        page.click("#series a")
        assert drawn(page.locator("#series .graph"))[0]["y"][-1] == pytest.approx(41)
        page.reload()
        assert page.input_value("#search") == "conv" and drawn(page.locator("#series .graph"))
        assert page.locator("img").count() == 0 and seen.problems == []


def test_a_link_opens_its_alarm_on_a_phone_in_the_dark(browser, address, folder):
    last = re.findall(r'id="(alarm-\w+)"', (folder / "report.html").read_text())[-1]
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    with visit(browser, f"{address}#{last}", **phone) as seen:
        assert drawn(seen.page.locator(f"#{last}[open] .graph"))
        assert seen.page.evaluate("document.documentElement.scrollWidth") == 360
        shades = re.findall(r"\d+", seen.page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert max(map(int, shades)) < 40 and seen.problems == []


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
