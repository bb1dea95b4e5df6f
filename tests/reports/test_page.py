"""What a reader meets in the HTML report: an alarm's story, the filters, a phone and a keyboard."""

from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from support.browser import serious_faults
from support.report_pages import DESK, PHONE, drawn, lines, opened, words
from warpwatch.records import Alarm, Result

HIDDEN_TO_THE_SIDE = """elements => elements.filter(element => {
    const box = element.getBoundingClientRect();
    return element.textContent.trim() && (!box.width || box.left < 0 || box.right > innerWidth);
}).map(element => element.outerHTML)"""


def is_below_the_bar(page, locator):
    """The browser scrolls and lays out in its own time, so this waits for it as `expect` does."""
    for _ in range(50):
        bar, box = page.locator(".tools").bounding_box(), locator.bounding_box()
        if bar["y"] + bar["height"] <= box["y"] and box["y"] + box["height"] <= page.viewport_size["height"]:
            return True
        page.wait_for_timeout(100)
    return False


@pytest.mark.parametrize("latest", [False, True])
def test_an_alarm_says_what_when_whose_why_and_what_to_do(browser, stores, latest):
    with opened(browser, stores["night"], latest=latest) as page:
        alarm = page.locator("#alarms .alarm")
        assert alarm.locator("dt").all_inner_texts() == ["What", "Since", "Commit", "Why", "To do"]
        what, since, commit, why, to_do = map(words, alarm.locator("dd").all())
        assert what.startswith("32.86 µs → 83.87 µs, +154.7%") and "Paired with 72b967708d of 2026-12-31" in what
        assert "ad0590d162 of 2026-12-31" in since and "72b967708d of 2026-12-31 was without it" in since
        assert commit.startswith("f4dae42d9a Drop the tile's padding by test on 2026-12-31")
        assert why.startswith("2.5× slower: bank conflicts in transpose") and "wavefronts a shared load 1 → 32.3" in why
        assert "+#define EDIT 1" in why and "row_sum" not in why and "axpy" not in why
        assert "warpwatch compare 'f4dae42d9a8f^' f4dae42d9a8f" in to_do and "warpwatch accept f4dae42d9a8f" in to_do


def test_the_bisection_is_drawn_on_the_history_which_is_told_from_the_paired_figure(browser, stores):
    case = {"case": "m=1, k=4096, n=4096, dtype=float32", "metric": "time"}
    probes = stores["library"].rows(Result, **case, purpose="bisect")
    with opened(browser, stores["library"]) as page:
        alarm = page.locator("#alarms .alarm").first
        traces = lines(alarm.locator(".graph"))
        assert list(traces) == ["history, unpaired", "bisection", "paired: +4.8%"]
        assert traces["bisection"]["y"] == pytest.approx([1e6 * row.value for row in probes], rel=1e-5)
        assert [says[1] for says in traces["bisection"]["says"]] == [f"{row.commit[:10]} 2026-12-25" for row in probes]
        assert words(alarm.locator(".unpaired")).startswith("The history has 22.84 µs → 23.91 µs, +4.7%")
        assert "warpwatch explain 'd4beef7e351d^' d4beef7e351d" in words(alarm)


def test_latest_has_the_culprit_of_each_alarm(browser, stores):
    (culprit,) = {alarm.culprit for alarm in stores["library"].rows(Alarm)}
    with opened(browser, stores["library"], latest=True) as page:
        assert culprit[:10] in words(page.locator(".incident > header")) and page.locator(".alarm").count() == 2


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize(("name", "screen"), [("library", PHONE), ("night", DESK)], ids=["phone", "desk"])
def test_axe_finds_no_serious_fault(browser, stores, name, screen, scheme):
    with opened(browser, stores[name], **screen, color_scheme=scheme) as page:
        page.locator("#series a").first.click()
        page.locator("#differences").scroll_into_view_if_needed()
        page.locator("#differences tr").first.wait_for()
        for graph in page.locator(".graph:visible").all():
            drawn(graph)
        assert serious_faults(page) == []


def test_a_phone_shows_every_figure(browser, stores):
    with opened(browser, stores["library"], **PHONE) as page:
        page.click(".points summary")
        for figures in ("#grid .square", "#rivals td", "#series td", "#accuracy .share", "#roofline td"):
            assert page.locator(figures).count() and page.locator(figures).evaluate_all(HIDDEN_TO_THE_SIDE) == []
        assert page.locator("#series td[data-label='of peak']").first.inner_text() == "83%"
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_sections_link_keeps_the_filter_in_the_page_and_in_its_address(browser, stores):
    with opened(browser, stores["library"]) as page:
        page.fill("#search", "ctc")
        page.click(".sections a[href='#rivals']")
        expect(page).to_have_url(f"{page.url.partition('#')[0]}#q=ctc&at=rivals")
        for _ in range(2):
            assert page.input_value("#search") == "ctc" and page.locator("#rivals tbody tr:visible").count() == 3
            assert is_below_the_bar(page, page.locator("#rivals h2"))
            page.evaluate("scrollTo(0, 0)")  # an offset that the reload must not bring back
            page.reload()
        assert "Nothing here matches the filter" in words(page.locator("#alarms"))
        page.fill("#search", "m=1, k=4096")
        assert page.locator("#grid tbody th:visible").all_text_contents() == ["dense.Dense"]


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
def test_an_alarms_link_shows_its_heading_even_past_a_filter(browser, stores, screen):
    with opened(browser, stores["library"], "q=ctc", **screen) as page:
        first, second = (alarm.get_attribute("id") for alarm in page.locator("#alarms .alarm").all())
        page.click("#verdict .worries a")
        expect(page.locator("#search")).to_have_value("")
        assert is_below_the_bar(page, page.locator(".incident h3"))
    for name, heading in ((first, ".incident h3"), (second, f"#{second} > summary")):
        with opened(browser, stores["library"], name, **screen) as page:
            page.locator(f"#{name} .graph .point").first.wait_for(state="attached")
            assert is_below_the_bar(page, page.locator(heading))


def test_a_filter_that_matches_nothing_says_so_with_a_way_back(browser, stores):
    with opened(browser, stores["library"]) as page:
        page.fill("#search", "<b>fft")
        assert words(page.locator("#nothing")) == "Nothing matches “<b>fft”. Clear the filter"
        assert page.locator("h2:visible").count() == 0
        page.click("#nothing button")
        assert page.locator("#nothing").is_hidden() and page.locator("#grid .square:visible").count() == 60


def test_the_copy_button_resets(browser, stores):
    with opened(browser, stores["night"], permissions=["clipboard-read", "clipboard-write"]) as page:
        button = page.locator(".copy").first
        button.click()
        expect(button).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()").startswith("warpwatch compare ")
        expect(button).to_have_text("Copy")


def test_a_case_opens_and_its_graph_is_read_by_keyboard_alone(browser, stores):
    with opened(browser, stores["night"], "at=measurements") as page:
        for key in ("Tab", "Enter", "Tab"):
            page.keyboard.press(key)
        graph = page.locator(".graph:focus")
        drawn(graph)
        said = []
        for key in ("End", "ArrowLeft", "ArrowDown"):
            page.keyboard.press(key)
            said.append(page.locator("#said").text_content())
        assert said[0] == "84.05 µs, history, unpaired. ad0590d162 2026-12-31. Add a note. test"
        assert said[1].startswith("32.99 µs, history, unpaired. 72b967708d") and ", bisection. " in said[2]
        page.keyboard.press("Enter")
        assert [label for label, trace in lines(graph).items() if trace["visible"]] == ["bisection"]


def test_a_case_links_to_the_asv_site_and_the_site_can_name_a_case(browser, stores):
    names = {"benchmark": "b.Transpose", "metric": "host_time", "cell": "cuda/sm_90"}
    address = "benchmark=b.Transpose&case=&metric=host_time&cell=cuda%2Fsm_90"
    with opened(browser, stores["night"], address, site_url="history/") as page:
        assert is_below_the_bar(page, page.locator("#opened")) and "host_time" in words(page.locator("#opened"))
        site, _, query = page.get_attribute("#series a.site", "href").partition("#/case?")
        assert (site, parse_qs(query)) == ("history/", {name: [value] for name, value in names.items()})
        assert page.get_attribute("#alarms a.site", "href").startswith("history/#/case?benchmark=b.Transpose&")
    with opened(browser, stores["night"], "benchmark=b.Gone&case=n%3D1") as page:
        assert words(page.locator("#missing")) == "This report has no b.Gone(n=1)."
        assert page.locator("a.site").count() == 0
