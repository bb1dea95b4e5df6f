"""Ordinary asv suites, in the host cell."""

import csv
import io

import pytest

import warpwatch
from support.projects import Scratch, only, where

SUITE = """
    import ctypes, os, time
    from asv_runner.benchmarks.mark import skip_for_params

    class Grid:
        params = ([1, 2], ["a", "b"])
        param_names = ["n", "kind"]
        calls = 0

        def setup_cache(self):
            with open("made-by-setup-cache", "a") as file:
                file.write("x")
            return {"base": 10}

        def setup(self, cache, n, kind):
            self.calls += 1
            if (n, kind) == (2, "b"):
                raise NotImplementedError("no b for 2")

        @skip_for_params([(1, "b")])
        def track_sum(self, cache, n, kind):
            return cache["base"] * n * self.calls * os.path.getsize("made-by-setup-cache")

    def time_sleep():
        time.sleep(0.002)

    def track_a_segfault():
        ctypes.string_at(0)

    def track_b_hang():
        time.sleep(60)
    track_b_hang.timeout = 0.5

    def track_c_error():
        return 1 / 0

    def track_d_exit():
        os._exit(7)

    def track_missing_symbol():
        return ctypes.CDLL(None).no_such_function()

    def track_rate():
        print("chatter")
        return {"samples": [1, 5, 6], "number": 1}
    track_rate.unit = "GFLOP/s"
    track_rate.higher_is_better = True

    def peakmem_large():
        return b"x" * (200 << 20)

    def peakmem_small():
        pass
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("plain"), SUITE)
    scratch.commit({"benchmarks/broken.py": "import no_such_package"})
    return scratch


@pytest.fixture(scope="module")
def rows(project):
    return project.json("run", status=1)["results"]


def test_parameters_setup_its_cache_and_skips(rows):
    found = {row["case"]: (row["status"], row["value"]) for row in where(rows, benchmark="b.Grid.track_sum")}
    assert found == {
        "n=1, kind=a": ("ok", 10),
        "n=1, kind=b": ("skipped", None),
        "n=2, kind=a": ("ok", 20),
        "n=2, kind=b": ("skipped", None),
    }
    assert only(rows, case="n=2, kind=b")["reason"] == "no b for 2"


def test_time_is_in_seconds_with_its_samples(rows):
    row = only(rows, benchmark="b.time_sleep")
    assert [row[key] for key in ("cell", "mode", "metric", "unit", "timer")] == [
        "host",
        "host",
        "time",
        "s",
        "host-clock",
    ]
    assert 0.002 <= min(row["samples"]) <= row["value"] <= max(row["samples"])


@pytest.mark.parametrize(
    ("benchmark_name", "status", "words"),
    [
        ("b.track_a_segfault", "crashed", "SIGSEGV"),
        ("b.track_b_hang", "timeout", "0.5 s"),
        ("b.track_c_error", "crashed", "ZeroDivisionError: division by zero (benchmarks/b.py, line 35)"),
        ("b.track_d_exit", "crashed", "status 7"),
        ("b.track_missing_symbol", "skipped", "no_such_function"),
        ("broken", "crashed", "no_such_package' (benchmarks/broken.py, line 1)"),
    ],
)
def test_each_failure_costs_one_case(rows, benchmark_name, status, words):
    row = only(rows, benchmark=benchmark_name)
    assert (row["status"], row["value"]) == (status, None)
    assert words in row["reason"]


def test_a_tracked_value_keeps_its_unit_direction_and_samples(rows):
    row = only(rows, benchmark="b.track_rate")
    assert (row["metric"], row["value"], row["unit"], row["higher_is_better"]) == ("value", 5, "GFLOP/s", True)


def test_one_case_s_peak_memory_is_not_another_s(rows):
    large, small = (only(rows, benchmark=f"b.peakmem_{name}")["value"] for name in ("large", "small"))
    assert large - small == pytest.approx(200 << 20, rel=0.05)


def test_what_is_printed_is_stored_and_exported(project, rows):
    stored = warpwatch.load(project.root / "results").results
    assert list(stored.benchmark) == [row["benchmark"] for row in rows]
    assert project.json("export")["results"] == rows
    assert len(list(csv.DictReader(io.StringIO(project.cli("export", "--format", "csv").stdout)))) == len(rows)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--bench", "time_slep"], None),
        (["--bench", "("], "regular expression"),
        (["--cell", "hots"], "Did you mean 'host'"),
        (["mian"], "Did you mean 'main'"),
        (["--", "--all"], "names no commit"),
        (["HEAD..HEAD"], "holds no commit"),
    ],
)
def test_a_users_mistake_is_one_message(tmp_path, arguments, words):
    scratch = Scratch(tmp_path, "def time_sleep(): pass")
    scratch.commit()
    done = scratch.cli("run", *arguments)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert (words or "Did you mean 'time_sleep'") in done.stderr


def test_a_syntax_error_in_the_suite_shows_its_file_and_line(tmp_path):
    scratch = Scratch(tmp_path, "\n\ndef time_x(:")
    scratch.commit()
    done = scratch.cli("run")
    assert (done.returncode, "benchmarks/b.py, line 3" in done.stderr) == (2, True)
