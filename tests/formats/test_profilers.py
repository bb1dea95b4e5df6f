"""The tables of rocprof, Nsight Compute and nvbench, and the history of github-action-benchmark."""

import pytest

from support.tool_outputs import FILES, NCU_HEADER, NCU_LAUNCH, action_data, action_entry, ncu_details
from warpwatch.errors import UsageError
from warpwatch.formats.importing import import_paths, read_results
from warpwatch.jobs.regressions import regressions
from warpwatch.records import Commit
from warpwatch.store.tables import Store

STATS = '"Name","Calls","TotalDurationNs","AverageNs","Percentage"\n'


def values(rows, *names):
    return [(*(getattr(row, name) for name in names), pytest.approx(row.value)) for row in rows]


@pytest.mark.parametrize("unit", ["", "ns", "ms"])
def test_rocprof_gives_the_mean_of_a_call_and_never_a_percentage(read, unit):
    rows = read(STATS + '"scale(float*, int) [clone .kd]",20,5000000,250000,62.5\n"sum.kd",1,30,30,37.5\n', unit=unit)
    assert values(rows, "benchmark", "case", "metric", "mode") == [
        ("scale(float*, int)", "", "time", "device", 250e-6),
        ("sum", "", "time", "device", 30e-9),
    ]


@pytest.mark.parametrize(
    ("file", "name", "mode"),
    [
        ("1_kernel_stats.csv", "hipScale(float*)", "device"),
        ("results.copy_stats.csv", "CopyHostToDevice", "device"),
        ("1_marker_api_stats.csv", "step", "host"),
        ("1_domain_stats.csv", "HIP_API", "host"),
        ("renamed.csv", "hipMemcpy", "host"),
    ],
)
def test_the_time_of_an_api_call_is_the_host_s(read, file, name, mode):
    assert [row.mode for row in read(f'{STATS}"{name}",1,5,5,100.0\n', file)] == [mode]


def test_rocprofv3_s_summary_in_a_log(read):
    table = (
        "    |  NAME  |  DOMAIN  | CALLS | DURATION (usec) | AVERAGE (usec) | PERCENT (INC) |\n"
        "    |---|---|---|---|---|---|\n"
        "    | scale(float*, int) | KERNEL_DISPATCH | 2 | 9 | 4.500e+00 | 60.0 |\n"
    )
    rows = read(
        f"SUMMARY:\n\n{table}\nall of it, again:\n{table}    | hipFree | HIP_API | 1 | 6 | 6.0 | 40.0 |\ndone\n"
    )
    assert values(rows, "benchmark", "mode") == [("scale(float*, int)", "device", 4.5e-6), ("hipFree", "host", 6e-6)]


@pytest.mark.parametrize(
    "names", ["KernelName,grd,wgr,BeginNs,EndNs", "Kernel_Name,GRD,WGR,Start_Timestamp,End_Timestamp"]
)
def test_a_trace_gives_the_median_launch_to_the_nanosecond(read, names):
    start = 1_700_000_000_000_000_001
    launches = "".join(
        f"scale,64,8,{start + n * 1000},{start + n * 1000 + took}\n" for n, took in enumerate((7, 9, 80))
    )
    (row,) = read(f"{names}\n{launches}")
    assert (row.case, row.value, row.samples) == ("grd=64, wgr=8", 9e-9, (7e-9, 9e-9, 80e-9))


def test_rocprof_s_other_files_are_passed_over_in_its_folder(tmp_path):
    (tmp_path / "1_kernel_stats.csv").write_text(FILES["kernel_stats.csv"])
    (tmp_path / "1_agent_info.csv").write_text("Node_Id,Logical_Node_Id,Cu_Count\n0,0,104\n")
    (tmp_path / "1_hip_api_trace.csv").write_text(
        "Function,Correlation_Id,Start_Timestamp,End_Timestamp\nhipFree,1,5,9\n"
    )
    imported = read_results(tmp_path)
    assert [row.benchmark for row in imported.rows] == ["scale_rows"]
    assert sum("Passed over" in note for note in imported.notes) == 2


def test_nvbench_s_csv_names_a_case_as_its_json_does(read):
    names = ("benchmark", "case", "metric", "timer", "device")
    assert values(read(FILES["nvbench.csv"]), *names) == values(read(FILES["nvbench.json"]), *names)


def test_nvbench_s_later_benchmarks_add_their_axes_after_the_summaries(read):
    rows = read(
        "Benchmark,Device,Device Name,N,Skipped,Count,Samples,CPU Time (sec),Noise,GPU Time (sec),Noise,"
        "GlobalMem BW (bytes/sec),BWUtil,Samples,Batch GPU (sec),Kind,Samples,CPU Time (sec),Noise\n"
        "a,0,GPU,8,No,64,10,3e-05,0.1,2e-05,0.1,5e+11,0.5,20,1e-05,,,,\n"
        "a,0,GPU,9,Yes,,,,,,,,,,,,,,\n"
        "b,0,GPU,,No,,,,,,,,,20,4e-05,hot,,,\n"
        "c,,,,No,,,,,,,,,,,host,5,6e-05,0.1\n"
    )
    assert values(rows, "benchmark", "case", "metric", "timer", "status") == [
        ("a", "N=8", "time", "nvbench", "ok", 2e-5),
        ("a", "N=8", "bandwidth", "nvbench", "ok", 500),
        ("a", "N=8", "batch_time", "nvbench", "ok", 1e-5),
        ("a", "N=9", "time", "nvbench", "skipped", None),
        ("b", "Kind=hot", "time", "nvbench-batch", "ok", 4e-5),
        ("c", "Kind=host", "time", "nvbench-cpu", "ok", 6e-5),
    ]


def test_nsight_compute_s_details_and_raw_page_agree(read):
    launches = [("us", "900.50", "900,500"), ("msecond", "1.25", "1,250,000"), ("ms", "4.00", "4,000,000")]
    details = ncu_details(
        *(
            (number, "scale", *metric)
            for number, (unit, time, _) in enumerate(launches)
            for metric in [
                ("Memory Throughput", "%", "90.25"),
                ("Duration", unit, time),
                ("Memory Throughput", "Tbyte/second", "1.50"),
                ("Grid Size", "", "128"),
                ("Cache Configuration", "", "two\nlines"),
            ]
        )
    )
    others = "".join(f',"metric_{number}"' for number in range(1200))
    raw = f'{NCU_HEADER},"dram__bytes.sum.per_second","gpu__time_duration.sum"{others}\n'
    raw += '"",' * 11 + '"byte/s","ns"' + ',""' * 1200 + "\n"
    for number, (_, _, time) in enumerate(launches):
        raw += f'{NCU_LAUNCH.format(number, "scale")},"1,500,000,000,000.00","{time}"' + ',"n/a"' * 1200 + "\n"
    for rows in (read(details), read(raw + "==PROF== Disconnected from process 41\n")):
        assert values(rows, "cell", "benchmark", "case", "metric") == [
            ("imported/sm_90", "scale(float *, int)", "block=128x1x1, grid=64x2x1", "time", 1.25e-3),
            ("imported/sm_90", "scale(float *, int)", "block=128x1x1, grid=64x2x1", "bandwidth", 1500),
        ]
        assert rows[0].samples == pytest.approx((900.5e-6, 1.25e-3, 4e-3))


@pytest.mark.parametrize(
    ("unit", "text"), [("nsecond", "5,312"), ("ns", "5.312"), ("usecond", "5,31"), ("us", "5.312000")]
)
def test_nsight_compute_s_numbers_follow_the_locale(read, unit, text):
    assert read(ncu_details((0, "k", "Duration", unit, text)))[0].value == pytest.approx(5.312e-6, rel=1e-3)


def test_nsight_compute_s_summary_and_appended_runs(read):
    summary = "Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\nk,3,Duration,us,1,9,2.5\n"
    assert values(read(summary), "benchmark") == [("k", 2.5e-6)]
    runs = [ncu_details((0, kernel, "Duration", "us", "2.50")) for kernel in "ab"]
    assert [row.benchmark[0] for row in read('"GPU ID","GPU Name"\n"0","GPU"\n'.join(runs))] == ["a", "b"]


def test_a_counter_is_stored_when_it_is_named(read):
    text = ncu_details((0, "k", "dram__bytes.sum", "Kbyte", "65.54"), (0, "k", "L2 Hit Rate", "%", "50.25"))
    with pytest.raises(UsageError, match=r"no duration.*--column"):
        read(text)
    rows = read(text, columns=["dram__bytes.sum=metric", "l2 hit rate=higher"])
    assert values(rows, "metric", "unit", "higher_is_better") == [
        ("dram_bytes.sum", "byte", False, 65540),
        ("l2_hit_rate", "%", True, 50.25),
    ]


@pytest.mark.parametrize(
    ("tool", "unit", "stored"),
    [
        ("cargo", "ns/iter", ("time", "s", False, 4e-9)),
        ("go", "ns/op\t 16 B/op", ("time", "s", False, 4e-9)),
        ("go", "MB/s", ("value", "MB/s", True, 4)),
        ("catch2", "us", ("time", "s", False, 4e-6)),
        ("pytest", "iter/sec", ("value", "iter/sec", True, 4)),
        ("jmh", "ops/us", ("value", "ops/us", True, 4)),
        ("customBiggerIsBetter", "Percent", ("value", "Percent", True, 4)),
        ("customSmallerIsBetter", "faults/s", ("value", "faults/s", False, 4)),
    ],
)
def test_the_action_s_units_and_directions(read, tool, unit, stored):
    rows = read(action_data(Benchmark=[action_entry("a", tool, ("fib", 4, unit))]) + ";\n")
    assert values(rows, "metric", "unit", "higher_is_better") == [stored]


def test_the_action_s_history_is_ordered_by_its_commits_and_may_grow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = Store(tmp_path / "store")
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages/chart.js").write_text("draw(a, b)\ndraw(1, 2)\n")
    entries = [
        action_entry(
            f"{99 - day:x}" * 20,
            "googlecpp",
            ("fib", 10 + 10 * (day > 14), "ns/iter"),
            ("fib_cv", 1, "ns/iter"),
            day=day,
        )
        for day in range(1, 29)
    ]
    for count, added in ((20, 20), (28, 8)):
        (tmp_path / "pages/data.js").write_text(action_data(Linux=entries[:count]))
        assert import_paths(store, [tmp_path / "pages"]).added == added
    (change,) = regressions(store.path).changes
    assert (change.benchmark, change.case, change.gates) == ("fib", "suite=Linux", True)
    assert {(commit.author, commit.subject) for commit in store.rows(Commit)} == {("test", "Tile it")}
