"""The commands as a user types them, on a small project whose cells are real containers."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.engines import containers_of, image_for_tests, port_that_refuses, use_engine, wait_until

KERNEL = """
#include <cuda_runtime.h>
__global__ void twice(const float* x, float* y) { y[threadIdx.x] = FACTOR * x[threadIdx.x]; }
extern "C" int run_twice(const float* x, float* y, cudaStream_t stream) {
  twice<<<1, 64, 0, stream>>>(x, y);
  return cudaGetLastError();
}
"""
BUILD = """
if [ "$WARPWATCH_BACKEND" = host ]; then echo $LEVEL >"$1/level"; exit; fi
$GPUCXX $GPUFLAGS -DFACTOR=2 -shared twice.cu -o "$1/libtwice.so"
"""
SUITE = """
import os, sys
import numpy as np
import warpwatch

class Twice(warpwatch.Kernel):
    library = "libtwice.so"
    cases = [warpwatch.Case(n=64, timed=False)]

    def arrays(self, case, rng):
        return {"x": rng.random(case.n, np.float32), "y": warpwatch.Output((case.n,), np.float32)}

    def launch(self, lib, case, x, y):
        lib.run_twice(x, y, lib.stream)

    def reference(self, case, x):
        return warpwatch.Reference(2 * x, exact=True)

def track_level():
    assert sys.prefix == "/opt/python" and "DEPLOY_TOKEN" not in os.environ
    return int(open(os.environ["WARPWATCH_BUILD"] + "/level").read())
"""


class Project:
    def __init__(self, folder, image):
        self.folder, self.image = folder, image
        (folder / "benchmarks").mkdir(parents=True)
        settings = {
            "version": 1,
            "branches": ["main"],
            "repo": ".",
            "plugins": [".warpwatch.plugins.asv"],
            "environment_type": "warpwatch",
            "results_dir": ".asv/results",
            "env_dir": ".asv/env",
            "build_command": ["sh build.sh {build_cache_dir}"],
            "install_command": [],
            "uninstall_command": [],
            "warpwatch": {"matrix": "matrix.toml"},
        }
        self.git("init", "-qb", "main")
        self.write({"asv.conf.json": json.dumps(settings), "benchmarks/__init__.py": "", "benchmarks/suite.py": SUITE})
        self.write({"twice.cu": KERNEL, ".gitignore": ".asv\nresults\nmatrix.toml\n__pycache__\n"})
        self.commit({"build.sh": BUILD.replace("$LEVEL", "${LEVEL:-10}")})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def git(self, *arguments):
        subprocess.run(
            ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments], cwd=self.folder, check=True
        )

    def commit(self, files):
        self.write(files)
        self.git("add", ".")
        self.git("commit", "-qm", "Change")

    def cells(self, **toolchains):
        lines = []
        for name, settings in toolchains.items():
            lines.append(f"[toolchains.{name}]")
            lines += [
                f"{key} = {json.dumps(value)}"
                for key, value in {"backend": "host", "image": self.image, **settings}.items()
            ]
        self.write({"matrix.toml": "\n".join(lines)})

    def start(self, program, *arguments):
        path = shutil.which(program, path=Path(sys.executable).parent)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([path, *arguments], cwd=self.folder, text=True, **pipes)

    def warpwatch(self, *arguments, status):
        process = self.start("warpwatch", *arguments, "--json")
        stdout, stderr = process.communicate()
        assert process.returncode == status, stdout + stderr
        return json.loads(stdout), stderr


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPWATCH_CACHE", str(tmp_path / "the cache"))
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2hunter2")
    return Project(tmp_path / "my project", image_for_tests())


def test_an_emulated_cell_checks_in_its_image_and_compare_catches_a_wrong_result(project):
    project.cells(emu={"backend": "emulator", "archs": ["gfx90a"]})
    report, _ = project.warpwatch("run", "--cell", "emu", "--bench", "Twice", status=0)
    (checked,) = [row for row in report["results"] if row["metric"] == "error"]
    assert (checked["mode"], checked["status"]) == ("emulated", "ok")
    assert checked["image"].startswith("sha256:") and "c++" in checked["compiler"]

    project.write({"twice.cu": KERNEL.replace("FACTOR", "3")})
    report, progress = project.warpwatch("compare", "main", "--cell", "emu", "--bench", "Twice", status=1)
    assert "wrong" in {row["status"] for row in report["results"]}
    assert progress.count("building") == 1


def test_a_host_cell_runs_on_podman(project, monkeypatch):
    use_engine("podman", monkeypatch)
    project.cells(boxed={})
    report, _ = project.warpwatch("run", "--cell", "boxed", "--bench", "level", status=0)
    assert [(row["mode"], row["value"]) for row in report["results"]] == [("host", 10)]


def test_two_images_are_compared_at_one_commit(project):
    project.write({"new.Dockerfile": f"FROM {project.image}\nENV LEVEL=5\n"})
    project.cells(old={}, new={"image": "", "dockerfile": "new.Dockerfile"})
    arguments = ("compare", "main", "main", "--base-cell", "old", "--cell", "new", "--bench", "level")
    report, _ = project.warpwatch(*arguments, status=0)
    assert [(row["verdict"], row["ratio"]) for row in report["verdicts"]] == [("better", 0.5)]


def test_stock_asv_works_through_a_container_cell(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    project.cells(boxed={})
    project.commit({"build.sh": BUILD.replace("$LEVEL", "20")})
    chosen = ("-E", "warpwatch:boxed", "--bench", "level")
    for arguments, status, words in [
        (("machine", "--yes"), 0, ""),
        (("run", *chosen, "main^!"), 0, r"track_level +20\b"),
        (("continuous", *chosen, "main~", "main"), 1, r"\| +10 \| +20 \| +2 "),
    ]:
        asv = project.start("asv", *arguments)
        output = "".join(asv.communicate())
        assert asv.returncode == status and re.search(words, output), output


def test_a_missing_image_and_a_greedy_build_cost_their_own_cells_alone(project):
    greedy = "[ $WARPWATCH_CELL != small ] || python3 -c 'b\"x\" * 2**30' || exit 2"
    project.commit({"build.sh": greedy + '\nhead -c 999 /bin/sh >"$1/cut.so"' + BUILD.replace("$LEVEL", "10")})
    with port_that_refuses() as registry:
        absent = f"127.0.0.1:{registry.getsockname()[1]}/absent"
        project.cells(absent={"image": absent}, small={"memory": "64MiB"}, sound={})
        report, progress = project.warpwatch("run", "--cell", "*", "--bench", "level", status=1)
    last = {row["cell"]: row for row in report["results"]}
    assert (last["absent"]["status"], last["small"]["status"]) == ("skipped", "build-failed")
    assert "could not be pulled" in last["absent"]["reason"] and "out of memory" in last["small"]["reason"]
    assert last["sound"]["value"] == 10 and "sound: cut.so: not all of it could be read" in progress


def test_sigterm_leaves_no_container(project, monkeypatch):
    api = use_engine("docker", monkeypatch)
    project.commit({"build.sh": "sleep 600"})
    project.cells(boxed={})
    run = project.start("warpwatch", "run", "--cell", "boxed")
    try:
        wait_until(lambda: any("build.sh" in container["Command"] for container in containers_of(api, run.pid)))
    finally:
        run.send_signal(signal.SIGTERM)
        _, stderr = run.communicate(timeout=120)
    assert run.returncode != 0 and "Traceback" not in stderr
    assert containers_of(api, run.pid) == []
