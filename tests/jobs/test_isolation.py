"""What is measured of an asv suite is what asv would measure, and no more of it is imported than is chosen."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.projects import Scratch, only, where
from warpwatch.measure.modules import unwanted_modules

STATE = """
    import os, random, threading, time
    import demo

    random.seed(1)
    with open(os.environ["LOG"], "a") as log:
        log.write("b ")
    if os.environ.get("THREAD"):
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()

    class ACached:
        def setup_cache(self):
            demo.FAST = True
            return 7

        def track_cache(self, cached):
            return cached + demo.FAST

    class BFast:
        def setup(self):
            demo.FAST = True

        def track_cost(self):
            return 1

        def track_error(self):
            raise ValueError("after its setup")

    class CDefault:
        def track_cost(self):
            return 1 if demo.FAST else 100 * demo.WORK

        def track_drawn(self):
            return random.random()
"""
HEAVY = 'import os\nopen(os.environ["LOG"], "a").write("heavy ")\ndef track_other(): return 1\n'


def project_with(tmp_path, suite, **config):
    project = Scratch(tmp_path, suite, build_command=[], **config)
    project.env["LOG"] = str(tmp_path / "log")
    project.commit({"demo.py": "WORK, FAST = 1, False"})
    return project


@pytest.mark.parametrize(
    ("config", "thread", "imports"), [({}, "", 1), ({"launch_method": "spawn"}, "", 6), ({}, "1", 6)]
)
def test_no_case_sees_what_another_or_a_setup_cache_has_done(tmp_path, config, thread, imports):
    project = project_with(tmp_path, STATE, **config)
    project.env["THREAD"] = thread
    values = {row["benchmark"]: row["value"] for row in project.json("run", status=1)["results"]}
    assert (values["b.ACached.track_cache"], values["b.CDefault.track_cost"]) == (7, 100)
    assert values["b.CDefault.track_drawn"] == pytest.approx(0.134364244)
    assert (tmp_path / "log").read_text().split() == ["b"] * imports


def test_a_comparison_finds_what_shared_state_would_hide_and_imports_only_what_is_chosen(tmp_path):
    project = project_with(tmp_path, STATE)
    project.commit({"benchmarks/heavy.py": HEAVY})
    project.commit({"demo.py": "WORK, FAST = 2, False"})
    verdicts = project.json("compare", "HEAD^", "HEAD", "--bench", "track_cost", status=1)["verdicts"]
    assert {row["benchmark"]: row["verdict"] for row in verdicts} == {
        "b.BFast.track_cost": "same",
        "b.CDefault.track_cost": "worse",
    }
    assert "heavy" not in (tmp_path / "log").read_text()
    assert "b.CDefault.track_cost" in project.cli("run", "--bench", "track_cots").stderr


def test_a_slow_import_is_made_once_a_side_where_nothing_has_changed(tmp_path):
    project = project_with(tmp_path, f"import time; time.sleep(0.6)\n{HEAVY}")
    project.commit({"demo.py": "WORK = 2"})
    assert only(project.json("compare", "HEAD^", "HEAD")["verdicts"])["verdict"] == "same"
    assert (tmp_path / "log").read_text().split() == ["heavy"] * 2


def test_what_an_import_draws_at_random_is_drawn_anew_for_each_pair_of_an_alarm(tmp_path):
    suite = f"""
        import os, time
        import demo

        time.sleep(0.6)
        DRAWN = os.getpid()

        def track_cost():
            print(DRAWN, file=open({str(tmp_path / "log")!r}, "a"), flush=True)
            return demo.WORK
    """
    project = project_with(tmp_path, suite)
    project.commit({"demo.py": "WORK = 2"})
    row = only(project.json("compare", "HEAD^", "HEAD", status=1)["verdicts"])
    assert len(set((tmp_path / "log").read_text().split())) == 2 * row["pairs"] == 12


SUITE = {
    "common.py": "class Base:\n    def time_inherited(self): pass",
    "dense.py": "from .common import Base\nclass Dense(Base):\n    def time_solve(self): pass",
    "sparse/csr.py": "class Csr:\n    params = ['dense_rows']\n    def time_sum(self, kind): pass",
    "graphs.py": "def time_paths(): pass",
}


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("time_paths", "graphs"),
        ("Dense.time_inherited", "dense"),
        ("dense", "dense sparse.csr"),
        ("paths|Csr", "graphs sparse.csr"),
        (r"^sparse\.csr\.Csr\.time_sum\(kind=a\|b\)$|^graphs\.time_paths$", "graphs sparse.csr"),
        ("^(graphs|dense)", "dense graphs"),
        ("paths|kind=", "common dense graphs sparse.csr"),
        ("^elsewhere", "common dense graphs sparse.csr"),
    ],
)
def test_the_text_of_a_suite_tells_which_modules_a_pattern_needs(tmp_path, pattern, wanted):
    for name, text in SUITE.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert {"common", "dense", "graphs", "sparse.csr"} - set(unwanted_modules(tmp_path, pattern)) == set(wanted.split())


TIMED = """
    import time
    import demo

    calls = []

    def time_sleep():
        time.sleep(0.002 * demo.WORK)

    def time_first_call():
        time.sleep(0 if calls else 0.01 * demo.WORK)
        calls.append(1)

    time_first_call.number = time_first_call.repeat = time_first_call.min_run_count = 1
    time_first_call.warmup_time = 0
"""


def test_waiting_counts_and_so_does_a_first_call_that_is_timed_alone(tmp_path):
    project = project_with(tmp_path, TIMED)
    project.commit({"demo.py": "WORK = 3"})
    verdicts = project.json("compare", "HEAD^", "HEAD", status=1)["verdicts"]
    assert [row["verdict"] for row in verdicts] == ["worse", "worse"]
    assert all({"interleaved", "one-core"} <= set(row["method"].split()) for row in verdicts)


def test_the_time_for_which_another_program_had_the_core_is_left_out(tmp_path):
    core = min(os.sched_getaffinity(0))
    suite = f"""
        import os, time

        def time_spin():
            os.sched_setaffinity(0, [{core}])
            end = time.thread_time() + 0.03
            while time.thread_time() < end:
                pass
    """
    project = project_with(tmp_path, suite)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            os.sched_setaffinity(other.pid, [core])
            row = only(project.json("run")["results"])
        finally:
            other.kill()
    assert (row["method"], row["value"]) == ("cpu-time", pytest.approx(0.03, rel=0.1))


def test_a_fork_that_has_never_waited_knows_that_it_only_computed():
    program = """if True:
        import os, time
        from warpwatch.worker.timers.steady import Preemption

        def sample():
            preemption = Preemption()
            # The first only takes the new fork's page faults, which would count as another thread's work.
            for seconds in (0, 0.03):
                preemption.start()
                end = time.thread_time() + seconds
                while time.thread_time() < end:
                    pass
                preemption.removed_from(1.0)
            return preemption.only_computed

        for _ in range(9):
            if not os.fork():
                os._exit(sample())
            print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    told = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert told.count("1") > told.count("0"), "only a page fault that waits for the disk makes a sample unsure"


@pytest.mark.skipif(not Path("/proc/thread-self/schedstat").exists(), reason="Linux does not count the waits here")
def test_an_import_that_only_waits_for_a_core_is_not_slow(tmp_path):
    suite = """
        import os, time
        from pathlib import Path

        def waited():
            return int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9

        if not Path(os.environ["LOG"]).exists():
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            enough, children = waited() + 0.55, []
            for _ in range(3):
                children.append(os.fork())
                while not children[-1]:
                    pass
            while waited() < enough:
                os.sched_yield()
            for child in children:
                os.kill(child, 9)
                os.waitpid(child, 0)
        open(os.environ["LOG"], "a").write("b ")

        def track_other(): return 1
    """
    project = project_with(tmp_path, suite)
    project.commit({"demo.py": "WORK = 2"})
    row = only(project.json("compare", "HEAD^", "HEAD")["verdicts"])
    assert len((tmp_path / "log").read_text().split()) == 2 * row["pairs"] == 6


def test_long_calls_share_a_core_and_a_failure_there_is_reported(tmp_path):
    suite = """
        import os, time
        import demo

        def time_spin():
            end = time.thread_time() + 0.01 * demo.WORK
            while time.thread_time() < end:
                pass

        def time_spin_and_fail():
            time_spin()
            assert demo.WORK == 1 or len(os.sched_getaffinity(0)) > 1, "on one core"
    """
    project = project_with(tmp_path, suite)
    project.commit({"demo.py": "WORK = 2"})
    verdicts = project.json("compare", "HEAD^", "HEAD", status=1)["verdicts"]
    row = only(verdicts, benchmark="b.time_spin")
    assert "at-once" in row["method"] and row["ratio"] == pytest.approx(2, rel=0.1)
    assert "on one core" in only(verdicts, benchmark="b.time_spin_and_fail")["reason"]


def test_a_quick_run_calls_each_case_once_and_stores_nothing(tmp_path):
    suite = 'import os\ndef time_a(): open(os.environ["LOG"], "a").write("a")\ndef time_b(): 1 / 0\n'
    project = project_with(tmp_path, suite)
    results = project.json("run", "--quick", status=1)["results"]
    assert [len(where(results, status=status)) for status in ("ok", "crashed")] == [1, 1]
    assert (tmp_path / "log").read_text() == "a"
    assert not list(project.root.glob("results/**/*.parquet"))
