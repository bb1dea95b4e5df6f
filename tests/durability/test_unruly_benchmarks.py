"""Whatever a benchmark does costs that one case. Each is followed by one that must be untouched."""

import pytest

from support.projects import Scratch, only, where
from support.run_crashes import processes_of

SUITE = r"""
    import os, signal, stat, subprocess, sys, time

    def write_everywhere(data):
        for descriptor in range(1, 10):
            try:
                if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                    os.write(descriptor, data)
            except OSError:
                pass

    def flood():
        for _ in range(100):
            os.write(1, b"x" * (1 << 20))

    def flood_for_ever():
        while True:
            write_everywhere(b"x" * (1 << 16))

    def fork():
        os.fork()

    def daemon():
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        if os.fork() == 0:
            os.setsid()
            time.sleep(600)

    def ignore_sigterm():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)

    def print_to_the_channel():
        write_everywhere(b'{"value": 5}\n\xff\x00 and no end of line')

    def print_a_reply():
        write_everywhere(b'\x1ewarpwatch {"value": {"values": [[[5]]]}}\n')

    def close_the_channel():
        os.closerange(0, 10)

    def read_input():
        sys.stdin.read()

    def eat_memory():
        held = b"x" * (400 << 20)
        time.sleep(600)

    def eat_memory_in_a_child():
        if os.fork() == 0:
            eat_memory()
        os.wait()

    def share_memory_with_forks():
        held = b"x" * (100 << 20)
        for _ in range(4):
            if os.fork() == 0:
                time.sleep(0.6)
                os._exit(0)
        os.wait()

    def pair(act):
        def unruly():
            act()
            return 1

        unruly.timeout = 1 if act in (flood_for_ever, ignore_sigterm) else 60
        for name, function in ((f"track_{act.__name__}", unruly), (f"track_{act.__name__}_0_next", lambda: 2)):
            function.__name__ = name
            globals()[name] = function

    for name in ACTS:
        pair(globals()[name])
"""
OUTCOMES = {
    "flood": ("ok", ""),
    "flood_for_ever": ("timeout", "no result in 1 s"),
    "fork": ("ok", ""),
    "daemon": ("ok", ""),
    "ignore_sigterm": ("timeout", "no result in 1 s"),
    "print_to_the_channel": ("ok", ""),
    "print_a_reply": ("crashed", "wrote to the worker's own channel"),
    "close_the_channel": ("crashed", "the worker"),
    "read_input": ("ok", ""),
    "eat_memory": ("crashed", "warpwatch.worker_memory"),
    "eat_memory_in_a_child": ("crashed", "warpwatch.worker_memory"),
    "share_memory_with_forks": ("ok", ""),
}


# A suite that imports SciPy has its workers forked, from the first crash on.
FORKED = """
    WAS_PRELOADED = "scipy" in sys.modules
    import scipy

    def track_a_crash():
        os.abort()

    def track_was_forked():
        return 10 + WAS_PRELOADED
"""


@pytest.fixture(scope="module", params=["", FORKED], ids=["fresh", "forked"])
def project(request, tmp_path_factory):
    suite = SUITE.replace("ACTS", str(list(OUTCOMES))) + request.param
    scratch = Scratch(tmp_path_factory.mktemp("unruly"), suite, settings={"worker_memory": "300MiB"})
    scratch.commit()
    return scratch


@pytest.fixture(scope="module")
def rows(project):
    return project.json("run", status=1)["results"]


@pytest.mark.parametrize("act", OUTCOMES)
def test_it_costs_one_case_at_most(rows, act):
    status, words = OUTCOMES[act]
    row = only(rows, benchmark=f"b.track_{act}")
    assert (row["status"], row["value"]) == (status, 1 if status == "ok" else None)
    assert words in row["reason"] and len(row["detail"]) < 20_000
    assert rows[rows.index(row) + 1]["value"] == 2


def test_nothing_that_it_started_is_left(project, rows):
    assert len(where(rows, value=2)) == len(OUTCOMES)
    assert [row["value"] for row in where(rows, benchmark="b.track_was_forked")] in ([], [11])
    assert not processes_of(project.env["WARPWATCH_CACHE"])
