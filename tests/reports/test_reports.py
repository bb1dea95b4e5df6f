"""What the reports say of a store, in Markdown and JUnit XML."""

import json
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from support.example_store import COMMIT_URL, COMMITS, GPU, HEAD, HOSTILE, SLOW, START, example_store
from support.projects import EMULATED
from warpwatch.errors import UsageError
from warpwatch.jobs.report import report
from warpwatch.records import Bisection, Commit, Comparison, Night, Result
from warpwatch.reports.junit import render_junit
from warpwatch.reports.markdown import render_markdown
from warpwatch.reports.sections import changes
from warpwatch.reports.terminal.summary import summary_lines
from warpwatch.reports.words import what_happened
from warpwatch.store.tables import Store

TIME = {**GPU, "benchmark": "Dense", "metric": "time", "unit": "s"}


@pytest.fixture(autouse=True)
def outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return example_store(tmp_path_factory.mktemp("store"))


def stored(*rows):
    store = Store("store")
    store.append(
        replace(row, recorded=START + timedelta(hours=n)) if hasattr(row, "recorded") else row
        for n, row in enumerate(rows)
    )
    return store


def test_markdown_starts_with_the_verdict_and_names_the_commit(store):
    _, text = report(store, "markdown")
    assert text.startswith("## ❌ 2 regressions, 2 failures: 4 of 12 compared, 8 not (1 failed, ")
    assert text.index("New: conv.Conv: wrong result") < text.index("Known: dense.Dense: time +12.0%")
    assert f"({COMMIT_URL}{SLOW}) Widen the tile, by Author" in text
    for words in ("+11.4% to +12.6%", "registers 96 → 168", "no member named 'x'", "fast exp", "run --seed 7"):
        assert words in text


def test_every_format_keeps_the_three_claims_apart(store):
    summary, html = report(store, "html")
    for text in (html, render_markdown(summary), render_junit(summary), "\n".join(summary_lines(summary))):
        assert all(claim in text.lower() for claim in ("ran on test gpu", "emulated", "compiled, not run"))
    assert summary.grid.squares["cuda/sm_80", "dense.Dense"].words == "not run"


def test_junit_fails_exactly_what_is_open(store):
    summary, text = report(store, "junit")
    root = ElementTree.fromstring(text)
    failed = {test.get("name"): test[0].get("type") for test in root.iterfind(".//testcase[failure]")}
    assert failed == {
        "build": "build-failed",
        "conv.Conv(n=8, c=64)": "wrong",
        "dense.Dense(m=1, k=4096)": "regression",
        "dense.Dense(m=4096, k=4096)": "regression",
    }
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("17", "4", "0")
    unmeasured = ElementTree.fromstring(render_junit(replace(summary, unmeasured={"cuda/sm_80": "no GPU"})))
    assert [error.get("message") for error in unmeasured.iter("error")] == ["no GPU"]


def test_users_text_stays_text():
    summary, text = report(example_store("store", text=HOSTILE), "markdown")
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    tokens += [child for token in tokens for child in token.children or ()]
    markup = [token.content for token in tokens if token.type.startswith("html")]
    assert all(tag.startswith(("<details><summary>", "</details>", "<br>")) and "img" not in tag for tag in markup)
    assert {token.attrs["href"][: len(COMMIT_URL)] for token in tokens if token.type == "link_open"} == {COMMIT_URL}
    prose = "".join(token.content for token in tokens if token.type == "text")
    assert "<img src=x onerror=alert(1)>" in prose
    assert not any(live in prose for live in ("@team", "#12", "://"))
    # A bar that split a cell would push the row's last one out.
    assert "15.92 µs → 17.83 µs" in prose
    messages = [element.get("message") for element in ElementTree.fromstring(render_junit(summary)).iter("failure")]
    assert any("<img src=x" in message and "\\x1b[2J" in message for message in messages)
    assert "\x1b" not in text


def test_markdown_fits_a_comment_however_much_is_wrong(store):
    summary, _ = report(store, "markdown")
    one = summary.open_alarms[0]
    alarms = [replace(one, case="é" * 900 + str(n), culprit=f"{n // 40:040}", reason="é" * 9000) for n in range(2000)]
    text = render_markdown(replace(summary, alarms=alarms))
    assert 10_000 < len(text.encode()) <= 65_536
    assert "2000 failures" in text and "left out" in text and text.count("<details>") == text.count("</details>")


def test_without_a_night_history_only_suspects():
    summary, text = report(example_store("store", night=False), "markdown", ["cuda/sm_90"])
    assert (summary.headline, summary.tone) == ("2 suspected regressions: 4 of 4 checked", "unsure")
    assert {change.commit for change in summary.suspects} == {SLOW} and "not confirmed" in text


def test_uncommitted_work_alone_gives_a_report_of_its_last_run():
    broken = Result(**{**TIME, "metric": "error"}, commit=HEAD, dirty=True, status="wrong", value=9, run="1")
    summary, _ = report(stored(broken), "html")
    assert summary.headline == "1 failure: 1 of 1 checked" and HEAD[:12] not in summary.command(summary.alarms[0])
    mended = [replace(broken, status="ok", value=0.1), Result(**TIME, commit=HEAD, dirty=True, value=2e-6)]
    summary, html = report(stored(broken, *(replace(row, run="2") for row in mended)), "html")
    assert (summary.headline, summary.subtitle) == ("No failure: 1 of 1 checked", f"uncommitted work on {HEAD[:10]}")
    assert json.dumps("2 µs") in html


@pytest.mark.parametrize(("run", "dirty"), [("comparison", True), ("later", False)])
def test_uncommitted_work_is_reported_until_a_later_run_measures_the_commit(run, dirty):
    work = Result(**TIME, commit=HEAD, dirty=True, value=1, run="comparison")
    assert report(stored(work, replace(work, dirty=False, run=run)), "junit")[0].head == (HEAD, dirty)


def test_the_newest_commit_is_the_branchs_and_not_the_last_measured():
    line = [Commit(commit=COMMITS[1], parent=COMMITS[0], date=START), Commit(commit=COMMITS[0], date=START)]
    summary, _ = report(stored(*line, *(Result(**TIME, commit=c.commit, value=1) for c in line)), "junit")
    assert summary.head == (COMMITS[1], False)


@pytest.mark.parametrize(("gates", "headline"), [(True, "1 regression"), (False, "No regression, no failure")])
def test_only_a_verdict_that_gates_is_a_regression(gates, headline):
    sizes = {"ratio": 2.0, "base_value": 1.0, "head_value": 2.0, "pairs": 9}
    verdict = Comparison(**TIME, **sizes, base=SLOW, head=HEAD, verdict="worse", gates=gates)
    summary, _ = report(stored(Result(**TIME, commit=HEAD, value=2), verdict), "html")
    assert (summary.headline, len(changes.SECTION.find(summary))) == (f"{headline}: 1 of 1 compared", not gates)


@pytest.mark.parametrize(("ratio", "culprits"), [(1.03, [SLOW]), (0.97, [])])
def test_a_bisection_convicts_what_got_worse(ratio, culprits):
    series = {name: TIME[name] for name in ("cell", "benchmark", "metric")}
    search = Bisection(**series, good=COMMITS[0], bad=HEAD, outcome="found", commit=SLOW, ratio=ratio)
    summary, _ = report(stored(Result(**TIME, commit=HEAD, value=2), search), "html")
    assert [alarm.culprit for alarm in summary.alarms] == culprits


@pytest.mark.parametrize(("base_value", "told"), [(0.1, "error 10.0% → 40.0%"), (None, "error +300.0%")])
def test_a_share_that_grew_is_told_by_its_two_values_where_both_are_known(store, base_value, told):
    alarm = report(store, "junit")[0].open_alarms[-1]
    assert what_happened(replace(alarm, metric="error", ratio=4, base_value=base_value, head_value=0.4)) == told


def test_a_night_is_reported_with_a_word_on_later_results_and_without_cells_that_left():
    gone = Night(cell="old", head=SLOW, stage="finished", unmeasured="no compiler", matrix=("old",))
    night = Night(cell=GPU["cell"], head=HEAD, stage="finished", matrix=(GPU["cell"],), run="night")
    later = Result(**TIME, commit=HEAD, dirty=True, status="crashed")
    store = stored(gone, Result(**TIME, commit=HEAD, value=1, run="night"), night, later)
    summary, text = report(store, "markdown")
    assert (summary.headline, list(summary.heads)) == ("No failure: 1 of 1 checked, none compared", [GPU["cell"]])
    assert "--latest" in text
    assert report(store, "markdown", latest=True)[0].headline == "1 failure: 1 of 1 checked"


@pytest.mark.parametrize("kind", ["html", "markdown", "junit"])
def test_an_empty_store_is_not_green(kind):
    summary, _ = report(Store("."), kind)
    assert (summary.headline, summary.tone) == ("Nothing was measured", "unsure")


def test_a_cell_that_matches_nothing_is_refused(store):
    with pytest.raises(UsageError, match="Did you mean 'cuda/sm_90'"):
        report(store, "junit", ["cuda/sm90"])


def test_the_commands_need_no_project(store, tmp_path):
    def cli(*arguments):
        return subprocess.check_output([sys.executable, "-m", "warpwatch", *map(str, arguments)])

    cli("report", "--store", store.path, "-o", "out/tests.xml")
    assert ElementTree.parse(tmp_path / "out/tests.xml").getroot().get("failures") == "4"
    (tmp_path / "matrix.toml").write_text(EMULATED)
    cells = json.loads(cli("cells", "--matrix", "matrix.toml", "--json"))["cells"]
    assert [(cell["name"], cell["slug"]) for cell in cells] == [
        ("emu/gfx90a", "emu_gfx90a"),
        ("emu/sm_80", "emu_sm_80"),
    ]
