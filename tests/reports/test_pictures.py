"""The report's graphs, held against the rows of stores that the commands wrote."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from support.projects import Scratch
from support.report_pages import drawn, lines, opened, words
from warpwatch.formats.asv_benchmarks import asv_benchmarks
from warpwatch.jobs.report import report
from warpwatch.records import Alarm, Result
from warpwatch.reports.sections import sweeps
from warpwatch.store.tables import Store

SWEPT = """
    import os
    from pathlib import Path

    def track_work(n, kind):
        return n * len(kind) * float(Path(os.environ["WARPWATCH_BUILD"], "value.txt").read_text())

    track_work.params, track_work.param_names = ([64, 8, 512], ["a", "bb"]), ["n", "kind"]
"""


@pytest.fixture(scope="module")
def branched(tmp_path_factory):
    """Two commits of the main line that were compared, and one of another branch."""
    project = Scratch(tmp_path_factory.mktemp("branched"), SWEPT)
    first = project.commit({"value.txt": "1"})
    project.git("checkout", "-qb", "side")
    side = project.commit({"value.txt": "5"}, "Try five")
    project.git("checkout", "-q", "-")
    project.commit({"value.txt": "1", "notes.txt": ""})
    last = project.commit({"value.txt": "2"})
    for commit in (first, "HEAD~", side):
        project.json("run", commit)
    project.json("compare", first, last, status=1)
    return Store(project.root / "results"), first, side


def newest(store, **chosen):
    head = store.rows(Alarm)[-1].bad
    return store.rows(Result, commit=head, purpose="", mode="device", status="ok", **chosen)


def test_a_sweep_has_a_line_for_each_kind_and_for_its_base(browser, branched):
    with opened(browser, branched[0]) as page:
        assert {label: (trace["x"], trace["y"]) for label, trace in lines(page.locator("#sweep")).items()} == {
            f"{who}, kind={kind}": ([8, 64, 512], pytest.approx([n * len(kind) * value for n in (8, 64, 512)]))
            for kind in ("a", "bb")
            for who, value in (("ours", 2), ("base", 1))
        }


def test_the_site_has_sizes_in_the_order_of_their_values(branched):
    (benchmark,) = asv_benchmarks(branched[0].rows(Result, kind="case")).values()
    assert benchmark.axes == {"n": ["8", "64", "512"], "kind": ["a", "bb"]}


def test_two_machines_of_one_cell_are_told_apart(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Scratch(tmp_path)
    rows = "".join(f"{commit},host,{device},b,1,s\n" for commit in (1, 2) for device in ("i7", "EPYC"))
    project.write({"rows.csv": f"commit,cell,device,benchmark,value,unit\n{rows}"})
    assert project.cli("import", "rows.csv", "--store", tmp_path / "store").returncode == 0
    with opened(browser, Store(tmp_path / "store"), "benchmark=b") as page:
        assert set(lines(page.locator("#series .graph"))) == {"host, i7", "host, EPYC"}
        expect(page.locator("#differences [data-label=Cell]")).to_have_count(2)
        assert set(page.locator("#differences [data-label=Cell]").all_inner_texts()) == {"host, i7", "host, EPYC"}


def test_a_rivals_rate_is_ours_over_the_paired_ratio_and_the_choice_is_in_the_address(browser, stores):
    rates, speedups = (
        [row.value for row in newest(stores["library"], benchmark="dense.Dense", metric=metric)]
        for metric in ("bandwidth", "speedup:cuBLAS")
    )
    with opened(browser, stores["library"]) as page:
        assert page.locator("#sweep-show option").all_inner_texts() == ["time", "TFLOP/s", "GB/s"]
        page.select_option("#sweep-show", "GB/s")
        page.reload()
        traces = lines(page.locator("#sweep"))
        assert traces["ours"]["y"] == pytest.approx(rates)
        assert traces["cuBLAS"]["y"] == pytest.approx([rate / up for rate, up in zip(rates, speedups, strict=True)])


@pytest.mark.parametrize(
    ("cases", "axes"),
    [
        (["m=1, n=1", "m=2, n=2", "m=4, n=4", "m=4, n=7"], {"m (with n)": [[1, 2, 4]], "n": [[4, 7]]}),
        (["batch=8, length=1", "batch=4, length=2", "batch=2, length=4"], {"batch (with length)": [[2, 4, 8]]}),
        (["m=1, n=9", "m=2, n=3"], {}),
        (["m=1, n=5", "m=2, n=9", "m=3, n=7"], {}),
        (["m=nan", "m=big", "free text"], {}),
    ],
)
def test_sizes_that_move_together_are_one_axis_and_unrelated_shapes_are_none(tmp_path, monkeypatch, cases, axes):
    monkeypatch.chdir(tmp_path)
    project = Scratch(tmp_path)
    project.write({"rows.csv": "commit,benchmark,case,value,unit\n" + "".join(f'1,b,"{c}",1,s\n' for c in cases)})
    assert project.cli("import", "rows.csv", "--store", tmp_path / "store").returncode == 0
    (sweep,) = sweeps.SECTION.find(report(Store("store"), "junit")[0])
    assert {axis["name"]: [[x for x, _ in line] for _, line in axis["lines"]] for axis in sweep["axes"]} == axes


def test_a_case_has_its_memory_and_host_time_beside_its_time_and_its_error_under_the_tolerance(browser, stores):
    (host,) = newest(stores["night"], benchmark="b.RowSum", metric="host_time")
    with opened(browser, stores["night"], "benchmark=b.RowSum") as page:
        captions = page.locator("#series figcaption").all_inner_texts()
        assert [text.partition(" cuda")[0] for text in captions[:4]] == ["time", "host time", "gpu memory", "error"]
        assert words(page.locator("#opened [data-label='host time']")) == f"{1e6 * host.value:.4g} µs"
        error = page.locator("#series .graph").nth(3)
        assert drawn(error)[0]["y"][-1] == pytest.approx(1.4, abs=0.05)
        assert error.evaluate("element => element.layout.shapes.map(shape => shape.y0)") == [100]
        assert error.locator(".ytick").last.text_content() == "100%"


def test_one_case_has_a_line_for_each_of_its_cells(browser, stores):
    last = stores["library"].rows(Result, mode="emulated", metric="error", benchmark="ctc.Loss", status="ok")[-1]
    rows = stores["library"].rows(Result, commit=last.commit, case=last.case, metric="error", purpose="")
    with opened(browser, stores["library"], urlencode({"benchmark": last.benchmark, "case": last.case})) as page:
        shown = {
            label.partition(",")[0]: trace["y"][-1] for label, trace in lines(page.locator("#series .graph")).items()
        }
        assert len(shown) == 4 and shown == pytest.approx({row.cell: 100 * row.value for row in rows}, rel=1e-3)


def test_the_roofline_labels_its_ceilings_and_gives_each_points_type_and_share(browser, stores):
    types, shares = (newest(stores["library"], kind="case", metric=m) for m in ("throughput", "peak_share"))
    with opened(browser, stores["library"]) as page:
        roofline = page.locator("[data-roofline]")
        drawn(roofline)
        assert roofline.locator(".annotation-text").all_text_contents() == [
            "float16 774 TFLOP/s",
            "float64 63.3 TFLOP/s",
            "float32 51.3 TFLOP/s",
            "memory 3,090 GB/s",
        ]
        labels = [f"{rate.detail} {share.value:.0%}" for rate, share in zip(types, shares, strict=True)]
        assert sorted(roofline.locator(".textpoint").all_text_contents()) == sorted(labels)


def test_two_commits_stand_side_by_side_as_unpaired_even_of_another_branch(browser, branched):
    store, first, side = branched
    with opened(browser, store, f"from={first}&at=commits") as page:
        assert "Unpaired" in words(page.locator("#commits .tag"))
        expect(page.locator("#differences tr").first).to_contain_text("+100.0%")
        page.select_option("#commits-to", label=page.locator("#commits-to option", has_text="Try five").inner_text())
        page.fill("#search", "n=8, kind=bb")
        page.reload()
        expect(page.locator("#differences td")).to_have_text(
            ["b.track_work(n=8, kind=bb)", "value", "host", "16", "80", "+400.0%"]
        )
        assert words(page.locator("#pairing")) == f"warpwatch compare {first[:10]} {side[:10]}"
