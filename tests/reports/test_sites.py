"""The HTML report, in real Chromium."""

import re

import pytest

from support.browser import visit
from support.example_store import COMMIT_URL, COMMITS, HEAD, HOSTILE, SLOW, example_store
from support.report_pages import drawn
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
def address(store, folder):
    (folder / "report.html").write_text(report(store, "html")[1], encoding="utf-8")
    return (folder / "report.html").as_uri()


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
        errors = {trace["label"]: trace["y"][-1] for trace in drawn(page.locator("#series .graph").first)}
        assert errors["emu/gfx90a, emulated"] == pytest.approx(4100)
        assert page.inner_text("#opened td:nth-child(2)") == "wrong" and "4,100%" in page.inner_text("#accuracy")
        page.reload()
        assert page.input_value("#search") == "conv" and drawn(page.locator("#series .graph").first)
        assert page.locator("img").count() == 0 and seen.problems == []


def test_a_sweep_has_the_rival_and_the_base_as_lines_and_keeps_text_as_text(browser, address, store):
    times = {row.case[:3]: row.value for row in store.rows(Result, metric="time", commit=HEAD, benchmark="dense.Dense")}
    ours = [1e6 * times["m=1"], 1e6 * times["m=4"]]
    with visit(browser, address) as seen:
        own, base, rival = drawn(seen.page.locator("#sweep"))
        assert (own["x"], own["y"]) == ([1, 4096], pytest.approx(ours))
        assert (base["label"], base["y"]) == ("base", pytest.approx([time / 1.12 for time in ours]))
        assert rival["label"].startswith("Rival<img") and rival["y"] == pytest.approx([1.2 * ours[0], 0.6 * ours[1]])
        assert seen.page.locator("img").count() == 0 and seen.problems == []


def test_a_link_opens_its_alarm_on_a_phone_in_the_dark(browser, address, folder):
    last = re.findall(r'id="(alarm-\w+)"', (folder / "report.html").read_text())[-1]
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    with visit(browser, f"{address}#{last}", **phone) as seen:
        assert drawn(seen.page.locator(f"#{last}[open] .graph"))
        assert seen.page.evaluate("document.documentElement.scrollWidth") == 360
        shades = re.findall(r"\d+", seen.page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert max(map(int, shades)) < 40 and seen.problems == []
