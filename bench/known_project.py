"""A scratch project round known_work/, for the scripts that measure the timers and the pairing on a GPU."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from warpwatch.runtime.gpus import find_gpus

BUILD = """sh -c '$GPUCXX $GPUFLAGS -shared work.cu -o "$WARPWATCH_BUILD/libwork.so"'"""


def make_project(folder: Path) -> None:
    """Three tagged commits: `base`, `twin` with the same source compiled again, and `more` with 2% more work."""
    gpus = find_gpus()
    if not gpus or gpus[0].vendor != "nvidia":
        sys.exit("This script needs an NVIDIA GPU.")
    shutil.copytree(Path(__file__).with_name("known_work"), folder, dirs_exist_ok=True)
    (folder / "matrix.toml").write_text(f'[toolchains.cuda]\nbackend = "cuda"\narchs = ["{gpus[0].arch}"]\n')
    settings = {
        "version": 1,
        "project": "work",
        "repo": ".",
        "branches": ["main"],
        "plugins": [".warpwatch.plugins.asv"],
        "environment_type": "warpwatch",
        "build_command": [BUILD],
        "install_command": [],
        "warpwatch": {"matrix": "matrix.toml"},
    }
    (folder / "asv.conf.json").write_text(json.dumps(settings))
    _git(folder, "init", "-q", "-b", "main")
    commit(folder, "base")
    (folder / "NOTES").write_text("A new file, so that the same kernels are compiled again.\n")
    commit(folder, "twin")
    add_variant(folder, "more", {"PER_MILLE = 1000": "PER_MILLE = 1020"})


def add_variant(folder: Path, tag: str, edits: dict[str, str]) -> None:
    """Commits the base's source with those replacements."""
    text = Path(__file__).with_name("known_work").joinpath("work.cu").read_text()
    for old, new in edits.items():
        assert old in text, old
        text = text.replace(old, new)
    (folder / "work.cu").write_text(text)
    commit(folder, tag)


def warpwatch(folder: Path, *arguments: str) -> dict:
    command = [sys.executable, "-m", "warpwatch", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def commit(folder: Path, tag: str) -> None:
    _git(folder, "add", "--", ".", ":!results")
    _git(folder, "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", tag)
    _git(folder, "tag", tag)


def _git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", *arguments], cwd=folder, check=True)
