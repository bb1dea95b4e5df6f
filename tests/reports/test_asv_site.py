"""The asv site in real Chromium, which can reach nothing but the site's own files."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlencode
from xml.etree import ElementTree

import pytest

from support.browser import SITE, chromium, serious_faults, serving, visit
from support.example_store import COMMIT_URL, COMMITS, HEAD, HOSTILE, SLOW, example_store
from support.projects import TRACK_VALUE, Scratch
from support.surface import STORES
from warpwatch.errors import UsageError
from warpwatch.formats.writers.asv import write_asv
from warpwatch.jobs.publish import publish
from warpwatch.jobs.regressions import regressions as stored_regressions
from warpwatch.records import Result
from warpwatch.reports.site.libraries import CACHE_NAME, LibrariesUnavailableError, add_libraries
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
CUT_OFF = """$(".btn, .benchmark-text").filter(":visible").get()
    .filter(one => one.scrollWidth > one.clientWidth + 1 || one.scrollHeight > one.clientHeight + 1
        || one.offsetWidth > one.parentElement.clientWidth)
    .map(one => one.textContent)"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("WARPWATCH_CACHE", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="module")
def store(folder):
    return example_store(folder / "store", text=HOSTILE)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("npm"):
        pytest.skip("npm, through which the site gets its libraries, is not installed: source .ci/reports")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def released(folder):
    """Gives a store that the release wrote on an H100, and its site."""

    @cache
    def published(name):
        store = Store(shutil.copytree(STORES / name, folder / name))
        return store, publish(store, folder / f"{name}-site").folder

    return published


@pytest.fixture(scope="module")
def newton(test_data, tmp_path_factory):
    """A project whose store holds the history that Newton published with asv."""
    project = Scratch(tmp_path_factory.mktemp("newton"))
    assert project.cli("import", test_data / "asv/newton-rtx5090/results").returncode == 0
    return project


@pytest.fixture(scope="module")
def site(store, folder):
    return publish(store, folder / "site").folder


def plotted(page, benchmark):
    page.goto(f"{SITE}#{benchmark}")
    page.wait_for_function(f"({PLOTTED}).length > 0")
    return {value for value in page.evaluate(PLOTTED) if value is not None}


def drawn_lines(page):
    """The values of each line of the graph that has any."""
    page.wait_for_function(f"({PLOTTED}).some(value => value !== null)")
    page.wait_for_function("$.active == 0")
    lines = page.evaluate("$('#main-graph').data('plot').getData().map(series => series.data.map(point => point[1]))")
    return [values for line in lines if (values := [value for value in line if value is not None])]


def case_address(**names):
    return f"{SITE}index.html#/case?{urlencode(names)}"


def names_in(links):
    """What each of these links asks of the report."""
    addresses = [link.get_attribute("href") for link in links.all()]
    assert all(address.startswith("report.html#") for address in addresses)
    return [dict(parse_qsl(address.partition("#")[2], keep_blank_values=True)) for address in addresses]


def listed(page, state):
    """The series of the regressions page in this state, sorted."""
    page.wait_for_selector("#regressions-body h1")
    rows = names_in(page.locator(f"#{state} a[href^='report.html']"))
    return sorted((row["benchmark"], row["case"], row["metric"], row["cell"]) for row in rows)


def gating(changes):
    return sorted((one.benchmark, one.case, one.metric, one.cell) for one in changes if one.gates)


def configure(root, **settings):
    config = json.loads((root / "asv.conf.json").read_text())
    config["warpwatch"] |= settings
    (root / "asv.conf.json").write_text(json.dumps(config))


def regressions(site):
    return [entry[0] for entry in json.loads((site / "regressions.json").read_text())["regressions"]]


def test_the_asv_site_draws_and_lists_a_slower_case_once(browser, site):
    with visit(browser, f"{SITE}#dense.Dense", serving(site)) as seen:
        page = seen.page
        page.wait_for_function("$('#main-graph').data('plot')?.getData().some(series => series.data.length == 40)")
        assert page.locator("#legend .legendLabel").count() == 2
        assert {"toolchain", "gpu"} <= set(page.locator("#graphdisplay-navigation .panel-heading").all_inner_texts())
        page.click("#nav-li-regressions a")
        # Its throughput and its bandwidth fell too, but they only repeat its time.
        cases = [case + HOSTILE for case in ("m=1, k=4096", "m=4096, k=4096")]
        assert listed(page, "open") == [("dense.Dense", case, "time", "cuda/sm_90") for case in cases]
        assert listed(page, "suspect") == [("conv.Conv", "n=8, c=64" + HOSTILE, "error", "emu/gfx90a")]
        assert page.locator("#regressions-body tbody tr").count() == len(regressions(site)) == 3
        row = page.locator("#open tbody tr").first
        assert row.locator(f"a[href='{COMMIT_URL}{SLOW[:8]}']").first.text_content() == SLOW[:8]
        assert "Widen the tile<img src=x" in row.inner_text()
        row.locator("a").first.click()
        page.wait_for_function("$('#main-graph').data('plot').getData().length == 1")
        marks = page.evaluate("$('#main-graph').data('plot').getOptions().grid.markings.map(mark => mark.xaxis.from)")
        assert list(map(int, marks)) == [COMMITS.index(SLOW)]
        assert page.locator("img[src=x]").count() == 0 and seen.problems == []
    titles = [title.text for title in ElementTree.parse(site / "regressions.xml").iterfind("{*}entry/{*}title")]
    assert len(titles) == 2 and all("<img src=x" in title and "cuda/sm_90: time +1" in title for title in titles)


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
def test_the_site_of_a_released_store_draws_its_times(released, browser, name):
    store, site = released(name)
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

    configure(project.root, thresholds=[{"bench": "track_value", "percent": 4}])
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


def test_the_site_has_its_libraries_with_their_fonts_and_licences(browser, released):
    _, site = released("edits")
    assert not re.search(r"<(script|link)[^>]*//", (site / "index.html").read_text())
    licensed = {path.parent.name for path in site.glob("libraries/*/LICENSE*")}
    assert licensed == {path.name for path in site.glob("libraries/*")} - {"flot-orderbars"} and len(licensed) == 5
    with visit(browser, SITE, serving(site)) as seen:
        assert seen.page.evaluate("document.fonts.load('1em \"Glyphicons Halflings\"').then(fonts => fonts.length)")
        seen.page.click("#nav-li-report a")
        seen.page.wait_for_url(f"{SITE}report.html")
        assert seen.page.inner_text("h1") and seen.problems == []


def test_publish_says_why_it_has_no_libraries_and_takes_them_from_the_cache(browser, site, folder, tmp_path):
    project = Scratch(tmp_path)
    project.commit()
    project.json("run")
    kept = Path(project.env["WARPWATCH_CACHE"], CACHE_NAME)

    def published():
        done = project.cli("publish", "-o", "site")
        assert done.returncode == 0, done.stderr
        return done.stderr, '<script src="https://' in (project.root / "site/index.html").read_text()

    project.env |= {"npm_config_offline": "true", "npm_config_cache": str(tmp_path / "empty")}
    said, from_cdns = published()
    assert from_cdns and "blank on a closed network. npm could not get them" in said and "ENOTCACHED" in said
    assert f"{kept}: npm pack jquery@3.3.1 " in said

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    project.env["PATH"] = str(tmp_path / "bin")
    shutil.copytree(folder / "cache" / CACHE_NAME, kept)
    said, from_cdns = published()
    assert not from_cdns and "CDN" not in said

    with (kept / "bootstrap-3.1.1.tgz").open("ab") as archive:
        archive.write(b"changed")
    said, from_cdns = published()
    assert from_cdns and "npm, which is not installed" in said and "npm pack bootstrap@3.1.1\n" in said


def test_a_package_that_is_not_the_pinned_one_is_refused(site, tmp_path, monkeypatch):
    (tmp_path / "npm").write_text("#!/bin/sh\necho other > jquery-3.3.1.tgz\n")
    (tmp_path / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    (tmp_path / "index.html").write_text('<script src="https://cdn.invalid/jquery-3.3.1.min.js"></script>')
    with pytest.raises(LibrariesUnavailableError, match=r"jquery@3.3.1.* does not have the pinned checksum"):
        add_libraries(tmp_path, tmp_path / "cache")
    assert not (tmp_path / "libraries").exists() and not (tmp_path / "cache").exists()


@pytest.mark.parametrize("width", [1440, 390])
def test_every_page_fits_its_names_and_has_no_serious_fault(browser, released, width):
    store, site = released("library")
    kernel = max(store.rows(Result, metric="registers"), key=lambda row: len(row.case))
    graph = case_address(benchmark=kernel.benchmark, case=kernel.case, metric="registers")
    pages = {
        f"{SITE}index.html#/": ".benchmark-plot canvas",
        f"{SITE}index.html#/regressions": "#regressions-body td",
        case_address(benchmark="none"): "#notice a",
        graph: "#main-graph canvas",
    }
    with visit(browser, f"{SITE}index.html", serving(site), viewport={"width": width, "height": 900}) as seen:
        page = seen.page
        for address, last in pages.items():
            page.goto(address)
            page.wait_for_selector(last)
            assert page.evaluate(CUT_OFF) == [] and page.evaluate("document.documentElement.scrollWidth") == width
            assert serious_faults(page) == []
        assert max(map(len, page.locator(".asv-navigation .btn:visible").all_inner_texts())) >= len(kernel.case) > 80
        assert seen.problems == []


def test_a_case_of_the_report_opens_its_graph_which_links_back(browser, released):
    store, site = released("library")
    with visit(browser, f"{SITE}index.html", serving(site)) as seen:
        page = seen.page
        for metric in ("time", "registers", "throughput"):
            row = store.rows(Result, metric=metric, status="ok", kind=["case", "binary"], dirty=False)[-1]
            names = {"benchmark": row.benchmark, "case": row.case, "metric": metric, "cell": row.cell}
            page.goto("about:blank")
            page.goto(case_address(**names))
            (line,) = drawn_lines(page)
            own = [one.value**-1 if row.higher_is_better else one.value for one in store.rows(Result, **names)]
            assert min(own) * 0.999999 <= min(line) and max(line) <= max(own) * 1.000001
            assert names_in(page.locator("#report-links a")) == [names]
        page.go_back()
        assert page.url == "about:blank" and seen.problems == []


def test_the_links_lead_from_an_alarm_to_its_graph_and_back_and_the_site_tells_of_it(browser, released):
    _, site = released("library")
    with visit(browser, f"{SITE}#/regressions", serving(site)) as seen:
        page = seen.page
        assert "Keep fewer loads in flight" in page.locator("#alarms li").inner_text()
        page.locator("#alarms a", has_text="2 regressions").click()
        page.locator("#alarms a.site").first.click()
        assert len(drawn_lines(page)) == 1
        page.click("#report-links a")
        name, value = page.locator("#opened td").nth(0), page.locator("#opened td").nth(1)
        assert (name.inner_text(), value.inner_text()) == (
            "dense.Dense(m=1, k=4096, n=4096, dtype=float32)",
            "23.91 µs",
        )
        assert seen.problems == []


def test_links_keep_true_names_and_tell_cells_apart(browser, site, store):
    names = {"benchmark": "conv.Conv", "case": "n=8, c=64" + HOSTILE, "metric": "error", "cell": "emu/sm_80"}
    with visit(browser, case_address(**names), serving(site)) as seen:
        page = seen.page
        assert drawn_lines(page) == [pytest.approx([row.value for row in store.rows(Result, **names)])]
        assert names_in(page.locator("#report-links a")) == [names]

        page.goto(case_address(benchmark="dense.Dense", case=""))
        page.wait_for_function("$('#title').text() == 'dense.Dense'")
        assert [link["case"] for link in names_in(page.locator("#report-links a"))] == [
            case + HOSTILE for case in ("m=1, k=4096", "m=4096, k=4096")
        ]

        page.goto(case_address(**names | {"metric": "time"}))
        page.wait_for_selector("#notice a")
        assert f"no graph of conv.Conv({names['case']}) for time in emu/sm_80." in page.text_content("#notice")
        assert not page.is_visible("#main-graph")
        page.click("#notice a >> text=conv.Conv.error")
        page.wait_for_selector("#notice", state="hidden")
        assert page.locator("img[src=x]").count() == 0 and seen.problems == []


def test_the_site_says_that_a_case_was_left_out(browser, released, tmp_path):
    store, _ = released("library")
    first, *_, last = sorted({(row.benchmark, row.case) for row in store.rows(Result, metric="time")})
    site = publish(store, tmp_path / "site", bench=re.escape(first[0])).folder
    with visit(browser, case_address(benchmark=last[0], case=last[1]), serving(site)) as seen:
        seen.page.wait_for_selector("#notice a")
        assert f"no graph of {last[0]}({last[1]})." in seen.page.inner_text("#notice")
        seen.page.goto(f"{SITE}index.html#{last[0]}")
        seen.page.wait_for_selector(f"#notice >> text=no benchmark {last[0]}")
        assert seen.problems == []


def test_the_keyboard_chooses_reads_zooms_and_sorts(browser, site):
    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => $(document.activeElement).is(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    with visit(browser, f"{SITE}#dense.Dense", serving(site)) as seen:
        page = seen.page
        assert len(drawn_lines(page)) == 2
        tab_to("#main-graph")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("ArrowLeft")
        assert re.match(rf"1\d\.\d+μs at {COMMITS[-2][:8]}", page.inner_text("#graph-status"))
        page.keyboard.press("+")
        assert page.input_value("#range") == f"{COMMITS[29][:8]}..{HEAD[:8]}"

        tab_to("#graphdisplay-navigation-params .btn:contains(4096)")
        chosen = page.evaluate("document.activeElement.textContent")
        page.keyboard.press("Space")
        page.wait_for_function("$('#main-graph').data('plot').getData().length == 1")
        assert page.evaluate("[document.activeElement.textContent, document.activeElement.ariaPressed]") == [
            chosen,
            "false",
        ]
        assert page.locator("#report-links a").count() == 1

        tab_to("label:contains(conv)")
        page.keyboard.press("Enter")
        tab_to("a[href='#conv.Conv']")
        page.goto(f"{SITE}#/summarylist")
        page.wait_for_selector("#summarylist-body th.asc")
        assert serious_faults(page) == []
        tab_to("th:contains(Value)")
        page.keyboard.press("Enter")
        page.wait_for_selector("th[aria-sort]:has-text('Value')")
        assert seen.problems == []


def test_the_regressions_page_follows_each_cells_threshold_and_acceptances(browser, tmp_path):
    matrix = "".join(f'[toolchains.{name}]\nbackend = "host"\n' for name in ("one", "two", "three"))
    project = Scratch(tmp_path, matrix=matrix, settings={"thresholds": [{"cell": "two", "percent": 4}]})
    commits = [f"{number:07d}" for number in range(12)]
    rows = [
        f"{commit},{cell},b.track_value,{103 if commit >= commits[6] else 100},s"
        for commit in commits
        for cell in ("one", "two", "three")
    ]
    project.write({"rows.csv": "\n".join(["commit,cell,benchmark,value,unit", *rows])})
    assert project.cli("import", "rows.csv").returncode == 0
    assert project.cli("accept", commits[6], "--cell", "three", "--reason", "Safer <b>").returncode == 0
    assert project.cli("publish", "-o", "site").returncode == 0
    with visit(browser, f"{SITE}#/regressions", serving(project.root / "site")) as seen:
        assert [row[3] for row in listed(seen.page, "open")] == ["one"]
        assert [row[3] for row in listed(seen.page, "accepted")] == ["three"]
        assert "Safer <b>" in seen.page.text_content("#accepted") and seen.problems == []
    (entry,) = json.loads((project.root / "site/regressions.json").read_text())["regressions"]
    before, after = pytest.approx(100), pytest.approx(103)
    assert entry[2:] == [{"toolchain": "one"}, None, after, before, [[None, 6, before, after]]]
    assert (project.root / "site" / entry[1]).is_file()


def test_newtons_page_agrees_with_the_command_and_says_where_the_direction_is_unknown(browser, newton, monkeypatch):
    monkeypatch.chdir(newton.root)
    store, rates = Store(newton.root / "results"), []
    for directions in ([], [{"bench": "real_time_factor", "better": "higher"}]):
        configure(newton.root, directions=directions)
        with visit(browser, f"{SITE}#/regressions", serving(publish(store, None).folder)) as seen:
            page = seen.page
            assert sorted(listed(page, "open") + listed(page, "unknown")) == sorted(
                gating(stored_regressions().changes)
            )
            notice = page.text_content("#undirected")
            assert '"directions": [{"bench": "...", "better": "higher"}]' in notice
            assert ("real_time_factor" in notice) == (not directions)
            rows = page.locator(
                f"#{'open' if directions else 'unknown'} tr", has_text="real_time_factor"
            ).all_text_contents()
            assert directions or "real_time_factor" not in page.text_content("#open")
            assert all(("only assumed" in row) == (not directions) for row in rows)
            rates.append({re.search(r"([-+])[\d,.]+% \(", row)[1] for row in rows})
            assert seen.problems == []
    assert rates == [{"+"}, {"-"}]
    assert any("real_time_factor_inverse" in name for name in regressions(newton.root / "html"))
