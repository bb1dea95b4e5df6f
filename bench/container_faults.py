"""What a dead engine, a missing image, a build that runs out of memory and kill -9 look like.

Usage: python bench/container_faults.py [IMAGE]     IMAGE has Python and NumPy; default: $WARPWATCH_TEST_IMAGE
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import docker

from warpwatch.runtime.containers.ownership import LABEL

RUN = [str(Path(sys.executable).with_name("warpwatch")), "run", "--cell"]
BUILD = """case $WARPWATCH_CELL in
  greedy) python3 -c 'b"x" * 2**30' || exit 2;;
  endless) sleep 600;;
esac
"""
MATRIX = """[toolchains]
local = {{ backend = "host" }}
sound = {{ backend = "host", image = "{image}" }}
greedy = {{ backend = "host", image = "{image}", memory = "64MiB" }}
missing = {{ backend = "host", image = "127.0.0.1:{port}/missing" }}
endless = {{ backend = "host", image = "{image}" }}
"""


def write_project(image: str, port: int) -> None:
    settings = {
        "version": 1,
        "build_command": ["sh build.sh"],
        "install_command": [],
        "warpwatch": {"matrix": "m.toml"},
    }
    Path("benchmarks").mkdir()
    Path("benchmarks/__init__.py").touch()
    Path("benchmarks/suite.py").write_text("def track_answer():\n    return 42\n")
    Path("asv.conf.json").write_text(json.dumps(settings))
    Path("m.toml").write_text(MATRIX.format(image=image, port=port))
    Path("build.sh").write_text(BUILD)
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "A project"]):
        subprocess.run([*git, *arguments], check=True)


def show(title: str, *cells: str, **env: str) -> None:
    print(f"\n== {title}", flush=True)
    argv = [*RUN, *" --cell ".join(cells).split()]
    print(f"=> exit status {subprocess.run(argv, env={**os.environ, **env}).returncode}", flush=True)


def kill_a_run() -> None:
    api = docker.from_env().api

    def its_containers() -> list[str]:
        labelled = api.containers(all=True, filters={"label": LABEL})
        return [entry["Command"] for entry in labelled if f"/{run.pid}/" in entry["Labels"][LABEL]]

    with subprocess.Popen([*RUN, "endless"], stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not any("build.sh" in command for command in its_containers()):
            time.sleep(0.1)
        run.kill()
    left = len(its_containers())
    show("The run after a kill -9", "sound")
    print(f"=> containers of the killed run: {left} before, {len(its_containers())} after")


if __name__ == "__main__":
    # The registry is a port of our own, on which nothing listens.
    with tempfile.TemporaryDirectory() as folder, socket.socket() as registry:
        registry.bind(("127.0.0.1", 0))
        os.environ["WARPWATCH_CACHE"] = f"{folder}/cache"
        Path(folder, "project").mkdir()
        os.chdir(Path(folder, "project"))
        write_project(sys.argv[1] if sys.argv[1:] else os.environ["WARPWATCH_TEST_IMAGE"], registry.getsockname()[1])
        show("A dead engine", "sound", "local", DOCKER_HOST=f"unix://{folder}/dead.sock")
        show("A missing image", "missing", "sound")
        show("A build that runs out of memory", "greedy", "sound")
        kill_a_run()
