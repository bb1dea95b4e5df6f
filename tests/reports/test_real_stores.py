"""Reports and the asv site of stores that the commands wrote: the release's on an H100, and new ones."""

import json
import shutil
from dataclasses import fields
from xml.etree import ElementTree

import pytest

from support.browser import SITE, chromium, serving, visit
from support.example_store import example_store
from support.projects import TRACK_VALUE, Scratch
from support.surface import STORES
from warpwatch.jobs.publish import publish
from warpwatch.jobs.report import report
from warpwatch.records import Result
from warpwatch.reports import sections
from warpwatch.reports.sections.model import CELL, Column, Section
from warpwatch.reports.terminal.summary import summary_lines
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
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: Store(shutil.copytree(STORES / name, tmp_path / name))


def plotted(page, benchmark):
    page.goto(f"{SITE}#{benchmark}")
    page.wait_for_function(f"({PLOTTED}).length > 0")
    return {value for value in page.evaluate(PLOTTED) if value is not None}


def regressions(site):
    return [entry[0] for entry in json.loads((site / "regressions.json").read_text())["regressions"]]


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


def test_cells_that_measured_nothing_do_not_name_the_reports_commit(tmp_path):
    missing = '[toolchains.cuda]\nbackend = "cuda"\narchs = ["sm_80", "sm_90"]\ncompiler = "no-nvcc"\n'
    project = Scratch(tmp_path, matrix=f'[toolchains.host]\nbackend = "host"\n{missing}')
    project.commit()
    project.json("run")
    head = project.commit({"value.txt": "101"})
    project.json("run", "--cell", "host")
    assert f"scratch {head[:10]}." in project.cli("report", "--format", "markdown").stdout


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


def test_the_report_of_a_released_store_draws(released, browser, tmp_path):
    summary, html = report(released("library"), "html")
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    with visit(browser, (tmp_path / "report.html").as_uri()) as seen:
        assert seen.page.inner_text("h1") == summary.headline
        assert {"TFLOP/s", "GB/s", "of peak"} < set(seen.page.locator("#columns th").all_inner_texts())
        roofline = seen.page.locator("[data-roofline]")
        roofline.scroll_into_view_if_needed()
        roofline.locator(".scatterlayer .point").first.wait_for()
        assert "×" in seen.page.inner_text("#rivals tbody") and seen.problems == []


def test_a_new_section_is_in_every_format(released, monkeypatch):
    section = Section(
        name="slowest",
        title="The slowest case",
        find=lambda summary: [max((row for row in summary.results if row.unit == "s"), key=lambda row: row.value)],
        columns=(CELL, Column("Seconds", lambda row: f"took {row.value!r}")),
    )
    monkeypatch.setattr(sections, "SECTIONS", [*sections.SECTIONS, section])
    store = released("edits")
    summary, _ = report(store, "junit")
    texts = [report(store, kind)[1] for kind in ("html", "markdown", "junit")] + ["\n".join(summary_lines(summary))]
    assert all(section.title in text and f"took {section.find(summary)[0].value!r}" in text for text in texts)


def test_a_benchmark_named_build_is_not_the_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Scratch(tmp_path)
    project.write({"rows.csv": "commit,benchmark,value,unit,status\n1,build,,s,failed\n1,other,2,s,ok\n"})
    assert project.cli("import", "rows.csv", "--store", tmp_path / "store").returncode == 0
    _, markdown = report(Store("store"), "markdown")
    assert "| build | built |" in markdown and "| `build` | ❌ 1/1 CRASHED |" in markdown
    tests = ElementTree.fromstring(report(Store("store"), "junit")[1]).iterfind(".//testcase[@name='build']")
    assert [test.find("failure") is not None for test in tests] == [False, True]


def test_the_example_store_fills_the_columns_that_a_real_one_does(released):
    def always_filled(store, **chosen):
        rows = store.rows(Result, status="ok", mode="device", **chosen)
        return {field.name for field in fields(Result) if all(getattr(row, field.name) for row in rows)}

    real, example = released("library"), example_store("example")
    for metric in ("time", "error", "throughput"):
        assert always_filled(real, metric=metric, kind="case") <= always_filled(example, metric=metric, kind="case")
