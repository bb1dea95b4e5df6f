"""Tables in their authors' own layouts: what each column is taken for, and the flags that say otherwise."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from support.store_rows import append_as_first_release, result
from support.tool_outputs import FILES
from warpwatch.cli.main import app
from warpwatch.errors import UsageError
from warpwatch.formats.importing import read_results
from warpwatch.records import Result
from warpwatch.store.tables import Store


def run(*words):
    return CliRunner().invoke(app, ["import", "--store", "store", *words], catch_exceptions=False).stdout


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    "heading", ["bytes", "size_bytes", "Size (MB)", "buffer_kib", "MiB", "msgBytes", "working_set_kb"]
)
def test_a_size_is_a_parameter(read, heading):
    rows = read(f"kernel,{heading},time_us\ncopy,1,2.5\ncopy,64,9.5\n")
    assert [(row.case.partition("=")[2], row.metric) for row in rows] == [("1", "time"), ("64", "time")]


def test_memory_is_a_metric_and_so_is_a_size_that_follows_the_commits(read):
    rows = read("commit,kernel,ms,peak_mem_mb,size_bytes\na,copy,1,20,500\nb,copy,1,20,510\n")
    assert {(row.case, row.metric) for row in rows} == {("", "time"), ("", "peak_mem"), ("", "size")}


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        *[(name, "80.1", "40.2") for name in ("pct_of_cublas", "% of peak", "efficiency", "speedup_vs_torch", "foo")],
        *[(name, "0", "1e-05") for name in ("max_abs_err", "relerr", "MaxDiff", "rmse", "max_rel")],
        *[(name, "0.5", "0.7") for name in ("std_time", "cv", "ratio", "occupancy", "sm_efficiency", "l2_hit_rate")],
        *[
            ("vs cuBLAS", "80%", "40%"),
            ("gain", "2x", "3x"),
            ("Speedup", "1.25x", "0.65x"),
            ("regs", "32", "40"),
            ("winner", "a", "b"),
        ],
        *[("started", "2025-01-01 10:00", "2025-01-02 10:00"), ("cache_misses", "5120", "5133")],
    ],
)
def test_what_was_measured_is_no_part_of_the_case(read, heading, first, second):
    rows = read(f"commit,kernel,n,median_ms,{heading}\na,k,8,2.0,{first}\nb,k,8,4.0,{second}\n")
    assert [(row.case, row.metric, row.value) for row in rows] == [("n=8", "time", 2e-3), ("n=8", "time", 4e-3)]


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("sparsity", "0.5", "0.995"),
        ("foo", "0.25", "0.5"),
        ("mode", "fwd", "bwd"),
        ("pass", "fwd", "bwd"),
        ("causal", "true", "false"),
    ],
)
def test_what_was_chosen_is_a_parameter(read, heading, first, second):
    rows = read(f"kernel,{heading},ms\nk,{first},1\nk,{second},2\n")
    assert [(row.case, row.status) for row in rows] == [(f"{heading}={first}", "ok"), (f"{heading}={second}", "ok")]


@pytest.mark.parametrize(
    ("heading", "good", "bad", "status"),
    [
        *[(name, "PASS", "FAIL", "wrong") for name in ("passed", "Check", "correctness", "test", "vs_ref")],
        *[(name, "True", "False", "wrong") for name in ("correct", "is_valid", "allclose", "matches_ref")],
        *[("valid", "1", "0", "wrong"), ("Verified", "yes", "no", "wrong"), ("ok", "✓", "✗", "wrong")],
        *[("verify", "✅ OK", "FAILED (3 differ)", "wrong"), ("mismatches", "0", "17", "wrong")],
        ("passed", "\x1b[32mPASS\x1b[0m", "\x1b[31mFAIL.\x1b[0m", "wrong"),
        *[("failed", "false", "true", "wrong"), ("success", "True", "False", "crashed")],
        *[("result", "PASS", "FAIL", "crashed"), ("status", "measured", "OOM", "crashed")],
        *[("error", "", "illegal address", "crashed"), ("exit_code", "0", "139", "crashed")],
    ],
)
def test_a_failure_is_never_ok(read, heading, good, bad, status):
    rows = read(f"kernel,{heading},ms\na,{good},1\nb,{bad},2\n")
    assert [(row.benchmark, row.case, row.status) for row in rows] == [("a", "", "ok"), ("b", "", status)]
    assert status != "wrong" or rows[1].value is None


def test_an_unknown_verdict_is_refused_and_one_in_place_of_a_time_is_kept(read):
    with pytest.raises(UsageError, match=r"line 3.*'so-so'.*--column passed=parameter"):
        read("kernel,passed,ms\na,PASS,1\nb,so-so,2\n")
    assert [row.status for row in read("kernel,ms\na,1\nb,OOM\n")] == ["ok", "crashed"]


@pytest.mark.parametrize(
    ("heading", "unit", "value", "higher"),
    [
        *[(name, "s", 4e-3, False) for name in ("TimeMs", "ms_median", "time/ms", "ms_per_iter", "avg_time_ms")],
        *[("tokens_per_sec", "tokens/sec", 4, True), ("bandwidth_GB_s", "GB/s", 4, True), ("bw_GBs", "GB/s", 4, True)],
        ("min_ms", "s", 4e-3, False),
    ],
)
def test_units_as_headings_spell_them(read, heading, unit, value, higher):
    (row,) = read(f"kernel,{heading}\na,4\n")
    assert (row.case, row.unit, row.value, row.higher_is_better) == ("", unit, value, higher)


def test_a_table_with_no_names_is_named_after_its_file(read):
    rows = read("impl,N,avg_time_ms,gflops,ok\nnaive,8,1.5,20.25,yes\n", "gemm.csv")
    assert [(row.source, row.benchmark, row.case, row.metric) for row in rows] == [
        ("table", "gemm", "n=8, impl=naive", "time"),
        ("table", "gemm", "n=8, impl=naive", "gflops"),
    ]


def test_a_speedup_beside_its_times_is_left_out(read):
    rows = read("n,cpu_ms,gpu_ms,speedup,gflops\n8,3.5,1.75,2.0,20.25\n")
    assert [row.metric for row in rows] == ["cpu", "gpu", "gflops"]


def test_the_metrics_of_a_named_table_keep_the_names_of_their_histories(read):
    rows = read("kernel,gflops,avg_ms,speedup\nk,20.25,1.75,2.0\n")
    assert [row.metric for row in rows] == ["value", "avg", "speedup"]
    rows = read("kernel,gflops,avg_ms\nk,20.25,1.75\n", columns=["gflops=metric"])
    assert [row.metric for row in rows] == ["time", "gflops"]


def test_a_table_of_something_else_is_no_gpu_s_times(read):
    budget = "month,rent,food\n1,900.5,300.2\n"
    with pytest.raises(UsageError, match=r"nothing shows.*--column food=ms"):
        read(budget, unit="ms")
    assert {row.mode for row in read(budget, unit="ms", columns=["food=ms"])} == {"host"}
    assert {row.mode for row in read("size,Ours,Theirs\n8,1.5,2.25\n", unit="ms")} == {"device"}
    assert {row.mode for row in read(budget, unit="ms", cell="cuda/sm_90")} == {"device"}
    assert {row.mode for row in read("size,Ours,Theirs\n8.000000,1.500000,2.000000\n", unit="ms")} == {"device"}
    with pytest.raises(UsageError, match=r"line 1.*headings"):
        read("T4,fused,512,0.25\nT4,naive,512,0.75\n", unit="ms")


def test_flags_give_a_column_its_role_unit_and_direction(read):
    text = "what,build,bytes,t,score,err,fine\ngemm,abc,8,1.5,7.25,0.125,0\n"
    flags = ["what=benchmark", "BUILD=commit", "bytes=ignore", "t=value:us", "score=points:higher", "#6=lower"]
    rows = read(text, columns=flags)
    assert {(row.benchmark, row.commit, row.case) for row in rows} == {("gemm", "abc", "fine=0")}
    assert [(row.metric, row.value, row.unit, row.higher_is_better) for row in rows] == [
        ("time", 1.5e-6, "s", False),
        ("score", 7.25, "points", True),
        ("err", 0.125, "", False),
    ]
    assert {row.status for row in read(text, columns=[*flags, "fine=status"])} == {"wrong"}


@pytest.mark.parametrize(
    ("name", "flag", "stored"),
    [
        ("plain.csv", "time (ms)=us", ("time", 1.5e-6)),
        ("softmax.csv", "Triton (GB/s)=ms", ("time", 0.3105)),
        ("cutlass.csv", "Bytes=metric", ("bytes", 10)),
        ("rocblas.csv", "us=ms", ("time", 0.0225)),
        ("kernel_stats.csv", "MinNs=value", ("time", 240e-6)),
        ("nvbench.csv", "CPU Time (sec)=metric", ("cpu_time", 0.5)),
        ("data.js", "ns/iter=us", ("time", 250e-6)),
    ],
)
def test_flags_reach_the_tools_own_tables(read, name, flag, stored):
    assert stored in [(row.metric, row.value) for row in read(FILES[name], columns=[flag])]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("byts=parameter", "no such column. Did you mean 'bytes'"),
        ("bytes=paramter", "no role and no known unit. Did you mean 'parameter'"),
        ("bytes=ignore:higher", "only a value or a metric"),
        ("bytes", "not complete"),
    ],
)
@pytest.mark.parametrize("path", ["t.csv", "."])
def test_a_bad_flag_stores_nothing(table, path, flag, message):
    table.write_text(FILES["layout.csv"])
    with pytest.raises(UsageError, match=message):
        run(path, "--column", flag)
    assert not table.with_name("store").exists()


def test_every_column_is_reported_and_the_flag_of_a_guess_settles_it(table):
    table.write_text("kernel,n,time_us,foo,passed\ncopy,8,2.5,80.25,PASS\n")
    assert [" ".join(line.split()) for line in run("t.csv").splitlines()[:-1]] == [
        "t.csv (table):",
        "kernel benchmark",
        "n parameter",
        "time_us value 'time' in us, lower is better",
        "foo left out (it looks measured, and has no unit). UNSURE: if that is wrong, give --column foo=metric:lower",
        "passed status",
    ]
    for flags, role, unsure in (([], "ignore", True), (["--column", "foo=metric:lower"], "metric", False)):
        (reading,) = json.loads(run("t.csv", "--json", *flags))["tables"]
        assert [(c["role"], c["unsure"]) for c in reading["columns"] if c["heading"] == "foo"] == [(role, unsure)]


def test_a_dry_run_stores_nothing_and_counts_what_is_new(table):
    table.write_text(FILES["layout.csv"])
    assert "t(bytes=1024, impl=tiled)  time  2.5 µs" in run("t.csv", "--dry-run")
    assert not table.with_name("store").exists()
    run("t.csv")
    table.write_text(FILES["layout.csv"] + "tiled,2048,4.5,81.25,1.5e-05,PASS\n")
    summary = json.loads(run("t.csv", "--dry-run", "--json"))
    assert [summary[key] for key in ("read", "new", "added", "dry_run")] == [2, 1, 0, True]
    assert len(Store("store").rows(Result)) == 1


def test_what_an_earlier_release_read_differently_is_not_stored_twice(table):
    table.write_text("commit,kernel,n,ms,max_err\nc0,b,8,1000,0.5\nc0,b,16,1000,0.5\n")
    append_as_first_release(Store("store"), [result(case="n=8, max_err=0.5", source="table")])
    for added in (1, 0):
        summary = json.loads(run("t.csv", "--json"))
        assert summary["added"] == added
        assert "earlier release stored 1 of" in summary["notes"][-1]
    assert [row.case for row in Store("store").rows(Result)] == ["n=8, max_err=0.5", "n=16"]


def test_hipblaslt_s_gibibytes_are_converted_and_not_stored_beside_the_old_figure(table):
    table.write_text("[0]:transA,m,hipblaslt-GB/s,us\n    N,8,100,22.5\n")
    time, bandwidth = read_results(table).rows
    assert (bandwidth.value, bandwidth.unit) == (pytest.approx(107.3741824), "GB/s")
    append_as_first_release(Store("store"), [time, replace(bandwidth, value=100.0)])
    assert json.loads(run("t.csv", "--json"))["added"] == 0
    table.write_text(table.read_text() * 2)
    assert [json.loads(run("t.csv", "--json"))["added"] for _ in range(2)] == [2, 0]
