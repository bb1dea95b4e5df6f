"""The short form of bench/run_kills.py, and kills at chosen moments."""

import os
import random
import subprocess
import sys

import psutil
import pytest

from support.fleets import wait_for
from support.projects import Scratch, only
from support.run_crashes import Crashes, processes_of


def test_kills_at_random_moments_lose_nothing_and_leave_nothing(tmp_path):
    image = os.environ.get("WARPWATCH_TEST_IMAGE")
    crashes, rng = Crashes(tmp_path, image), random.Random(1)
    for job in ("import", "emu", "compact", "box" if image else "host"):
        crashes.kill(job, rng)
    assert crashes.landed.total() == 4 and crashes.stored
    assert not +crashes.faults


@pytest.mark.parametrize("signal", [9, 15])
def test_a_build_that_is_cut_short_is_stopped_whole_and_never_used(tmp_path, signal):
    script = """
        echo 0 >"$WARPWATCH_BUILD/value.txt"
        [ -n "$HANG" ] && setsid sh -c 'trap "" TERM; touch "$HANG"; sleep 600' && sleep 600
        cp value.txt "$WARPWATCH_BUILD"
    """
    project = Scratch(tmp_path, build_command=["sh build.sh"])
    project.commit({"build.sh": script})
    env = {**project.env, "HANG": str(tmp_path / "hanging")}
    with subprocess.Popen([sys.executable, "-m", "warpwatch", "run"], cwd=project.root, env=env) as run:
        wait_for((tmp_path / "hanging").exists)
        started = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(signal)
    assert len(started) >= 3
    wait_for(lambda: not processes_of(tmp_path / "cache"), 30)
    assert only(project.json("run")["results"], benchmark="b.track_value")["value"] == 100
