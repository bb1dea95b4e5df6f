import json
import subprocess
import sys

import pytest

from support.tool_outputs import FILES, GOOGLE_RUN, google
from warpwatch.errors import UsageError
from warpwatch.formats.importing import read_results


def times(rows):
    return [(row.benchmark, row.status, row.value) for row in rows if row.metric == "time"]


def test_google_repetitions_are_samples_and_aggregates_are_not_runs(read):
    runs = [{**GOOGLE_RUN, "real_time": time} for time in (1, 2, 9)]
    aggregates = [
        {**GOOGLE_RUN, "name": f"{name}_{kind}", "run_type": "aggregate", "aggregate_name": kind, "real_time": time}
        for name in ("gemm/8", "only")
        for kind, time in (("mean", 4), ("median", 3), ("stddev", 1), ("cv", 0.1))
    ]
    complexity = [{"name": "gemm_BigO", "big_o": "N"}, {"name": "gemm_RMS", "rms": 0.1}]
    rows = read(google(*runs, *aggregates, *complexity, {"name": "running_mean", "real_time": 5, "time_unit": "s"}))
    assert times(rows) == [("gemm/8", "ok", 2e-6), ("only", "ok", 3e-6), ("running_mean", "ok", 5)]
    assert rows[0].samples == (1e-6, 2e-6, 9e-6)


def test_google_errors_and_skips_have_no_time(read):
    text = google(
        {**GOOGLE_RUN, "name": "a", "error_occurred": True, "error_message": "verification failed"},
        {**GOOGLE_RUN, "name": "b", "error_occurred": True, "error_message": "out of memory"},
        {**GOOGLE_RUN, "name": "c", "skipped": True, "skip_message": "no GPU", "bytes_per_second": "NAN"},
    )
    rows = read("Running ./bench\n" + text.replace('"NAN"', "-nan") + "\ndone\n")
    assert times(rows) == [("a", "wrong", None), ("b", "crashed", None), ("c", "skipped", None)]


@pytest.mark.parametrize(
    ("message", "status"),
    [
        *[(text, "wrong") for text in ("Validation failed", "failed to verify", "mismatch at 3", "incorrect result")],
        *[(text, "crashed") for text in ("cannot open validation.bin", "no verifier", "driver version mismatch")],
        ("cannot read data/mismatch: error 2", "crashed"),
    ],
)
def test_only_an_error_about_the_answer_is_wrong(read, message, status):
    assert read(google({"name": "a", "error_occurred": True, "error_message": message}))[0].status == status


def test_nvbench_gives_the_cold_gpu_time(read):
    (row,) = read(FILES["nvbench.json"])
    assert (row.cell, row.device, row.case, row.value) == ("imported/sm_90", "GPU", "T=F32, Block Size=2^8", 0.25)


def test_the_installed_pytest_benchmark(tmp_path):
    (tmp_path / "test_x.py").write_text("def test_sum(benchmark):\n    benchmark.pedantic(sum, ([1],), rounds=5)\n")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--benchmark-json=out.json"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (row,) = read_results(tmp_path / "out.json").rows
    stats = json.loads((tmp_path / "out.json").read_text())["benchmarks"][0]["stats"]
    assert (row.commit, row.benchmark, row.value) == ("", "test_x.py::test_sum", stats["median"])
    assert list(row.samples) == stats["data"]


def test_uncommitted_pytest_results_are_dirty_unless_a_commit_is_given(read):
    assert [(row.commit, row.dirty) for row in read(FILES["pytest.json"])] == [("b" * 40, True)]
    assert [(row.commit, row.dirty) for row in read(FILES["pytest.json"], commit="c")] == [("c", False)]


def test_cutlass_dispositions_and_its_gibibytes(read):
    header, line = FILES["cutlass.csv"].splitlines()
    others = [line.replace("passed", word) for word in ("incorrect", "failed", "not_supported", "not_verified")]
    rows = read("\n".join(["Runtime: 1.25 ms", "CSV Results:", "", header, line, *others]))
    assert [status for _, status, _ in times(rows)] == ["ok", "wrong", "crashed", "skipped", "ok"]
    assert rows[0].case == "m=8, n=16, k=32, A=f32:row, alpha=0.5"
    assert [row.value for row in rows[:4]] == pytest.approx([1.25e-3, 2.5005, 107.3741824, None])


def test_hipblaslt_solutions_winner_and_failed_verification(read):
    names = "transA,m,alpha,hipblaslt-Gflops,us,CPU-us,norm_error,atol,rtol"
    rows = read(
        "Device ID 0 : AMD Instinct MI300X gfx942:sramecc+:xnack-\n"
        f"[0]:{names}\n    N,8,(1,0),5,10,999,1e-7,1e-5,1e-5\n    --Solution index: 7\n"
        f"[1]:{names}\n    N,8,(1,0),5,20,999,0.5,failed,failed\n"
        f"Winner: \n[0]:{names}\n    N,8,(1,0),5,10,999,1e-7,1e-5,1e-5\n"
    )
    assert times(rows) == [("hipblaslt-bench", "ok", 1e-5), ("hipblaslt-bench", "wrong", None)]
    assert (rows[0].cell, rows[0].device) == ("imported/gfx942", "AMD Instinct MI300X")
    assert rows[-1].case == "m=8, alpha=(1: 0), solution=1, transA=N"


def test_rocblas_takes_the_function_from_its_command(read):
    rows = read("./rocblas-bench -f scal -n 4\nN,alpha,incx,rocblas-GB/s,us,\n4,2,1,3.5,2,\n")
    assert [(row.benchmark, row.metric, row.value) for row in rows] == [
        ("scal", "time", 2e-6),
        ("scal", "bandwidth", 3.5),
    ]


@pytest.mark.parametrize(("suffix", "statuses"), [("", ["wrong", "ok"]), (", KBatch 1", ["ok", "wrong"])])
def test_composable_kernel_blames_the_instance_that_was_verified(read, suffix, statuses):
    log = (
        f"Perf: 1 ms, 2 TFlops, 3 GB/s, A{suffix}\nError: Incorrect results! out[0] != ref[0]\nPerf: 2 ms, B{suffix}\n"
    )
    assert [status for _, status, _ in times(read(log))] == statuses


def test_composable_kernel_keeps_problems_and_twins_apart(read):
    problem = (
        "a: dim 1, lengths {%d}, strides {1}\nfound 2 instances\nPerf: 1 ms, 3 GB/s, A\nPerf: 0 ms, inf TFlops, A\n"
    )
    rows = [row for row in read(problem % 4 + "Best Perf: 1 ms, A\n" + problem % 8) if row.metric == "time"]
    assert len({row.case for row in rows}) == 4
    assert [row.status for row in rows] == ["ok", "skipped"] * 2


def test_triton_asks_for_a_unit_and_never_guesses(read):
    text = "M,N,causal,Triton (fp16),Triton (fp16)-min,Torch\n8.0,16.0,True,1.5,1.25,inf\n"
    with pytest.raises(UsageError, match=r"line 1.*--unit"):
        read(text)
    with pytest.raises(UsageError, match="not a known unit"):
        read(text, unit="mss")
    rows = read(text, "attention.csv", unit="ms")
    assert times(rows) == [("attention", "ok", 1.5e-3), ("attention", "skipped", None)]
    assert rows[0].case == "M=8, N=16, causal=true, provider=Triton (fp16)"
    assert [read(text, unit=unit)[0].higher_is_better for unit in ("us", "TFLOPS", "points:higher")] == [0, 1, 1]


def test_the_unit_in_a_file_wins_over_the_option(read):
    (row,) = read("p,Triton (Runtime (us))\n0.5,4\n", unit="GB/s")
    assert (row.case, row.metric, row.value) == ("p=0.5, provider=Triton", "time", 4e-6)


@pytest.mark.parametrize(
    "text",
    [
        "benchmark,value,unit\ngemm,1.5,ms\n",
        "Name\tTime [µs]\tStddev\ngemm\t1500\t3\n",
        "kernel,time_ns,notes\ngemm,1500000,looks fine\n",
        "benchmark,seconds\ngemm,0.0015\n",
        "benchmark;time\ngemm;1,5 ms\n",
        "commit,gemm (ms)\nabc,1.5\n",
        "| benchmark | ms |\n|---|---|\n| gemm | 1.5 |\n",
        'benchmark,time (us)\ngemm,"1,500.0"\n',
    ],
)
def test_plain_tables(read, text):
    assert [(row.benchmark, row.case, row.metric, row.value) for row in read(text)] == [("gemm", "", "time", 1.5e-3)]


def test_a_plain_table_keeps_statuses_directions_and_dates(read):
    rows = read("date,benchmark,value,unit,status\n01/02/2025,a,9,GB/s,\n13/02/2025,b,,ms,timeout\n")
    assert [(row.status, row.value, row.higher_is_better) for row in rows] == [
        ("ok", 9, True),
        ("timeout", None, False),
    ]
    assert rows[0].recorded.isoformat() == "2025-02-01T00:00:00+00:00"
