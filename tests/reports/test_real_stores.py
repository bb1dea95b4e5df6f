"""Reports of stores that the commands wrote: the release's on an H100, and new ones."""

import shutil
from dataclasses import fields
from xml.etree import ElementTree

import pytest

from support.browser import visit
from support.example_store import example_store
from support.projects import Scratch
from support.surface import STORES
from warpwatch.jobs.report import report
from warpwatch.records import Result
from warpwatch.reports import sections
from warpwatch.reports.sections.model import CELL, Column, Section
from warpwatch.reports.terminal.summary import summary_lines
from warpwatch.store.tables import Store


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: Store(shutil.copytree(STORES / name, tmp_path / name))


def test_cells_that_measured_nothing_do_not_name_the_reports_commit(tmp_path):
    missing = '[toolchains.cuda]\nbackend = "cuda"\narchs = ["sm_80", "sm_90"]\ncompiler = "no-nvcc"\n'
    project = Scratch(tmp_path, matrix=f'[toolchains.host]\nbackend = "host"\n{missing}')
    project.commit()
    project.json("run")
    head = project.commit({"value.txt": "101"})
    project.json("run", "--cell", "host")
    assert f"scratch {head[:10]}." in project.cli("report", "--format", "markdown").stdout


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
