"""Plants a fault in a scratch copy of the kernels, and finds which cells catch it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.gallery import faults_ctc, faults_matrix, faults_tabulate
from support.gallery.fault import Fault

ROOT = Path(__file__).resolve().parents[3]
FAULTS = [*faults_matrix.FAULTS, *faults_tabulate.FAULTS, *faults_ctc.FAULTS]
SEED = "1"
ALLCLOSE_CELL = "emu/sm_80"

_CAUGHT = {"wrong", "crashed", "timeout"}


@dataclass(frozen=True)
class Finding:
    reasons: dict[str, str]  # the first failure in each cell that has one
    passes_allclose: bool


def planted(fault: Fault) -> str:
    """The text of the fault's file, with the fault in it."""
    text = (ROOT / "kernels" / fault.path).read_text()
    if text.count(fault.old) != 1:
        sys.exit(f"{fault.name}: {fault.old!r} occurs {text.count(fault.old)} times in {fault.path}, not once.")
    return text.replace(fault.old, fault.new)


def examine(bench: str, edits: dict[str, str]) -> Finding:
    """Of the kernels with some files replaced."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch) / "project"
        _make_project(project, bench, edits)
        run = _warpwatch(project, "run", "--cell", "emu/*", "--bench", bench, "--seed", SEED, "--json")
        rows = json.loads(run.stdout)["results"] if run.stdout else []
        if not rows or any(row["status"] == "build-failed" for row in rows):
            sys.exit(f"{bench} could not be run: {[row['reason'] for row in rows]}\n{run.stderr}")
        reasons = {row["cell"]: row["reason"] for row in reversed(rows) if row["status"] in _CAUGHT}
        wrapper = [sys.executable, str(Path(__file__).resolve().with_name("allclose.py"))]
        loose = _warpwatch(project, "exec", "--cell", ALLCLOSE_CELL, "--bench", bench, "--seed", SEED, "--", *wrapper)
        return Finding(reasons, passes_allclose=loose.returncode == 0)


def _make_project(project: Path, bench: str, edits: dict[str, str]) -> None:
    shutil.copytree(ROOT / "kernels", project / "kernels", ignore=shutil.ignore_patterns("__pycache__", "build"))
    for path, text in edits.items():
        (project / "kernels" / path).write_text(text)
    # Only the libraries that this benchmark's module names are built.
    module = project / "kernels" / "benchmarks" / f"{re.findall(r'[a-z_]+', bench)[0]}.py"
    libraries = sorted(set(re.findall(r'library = "(.+)"', module.read_text())))
    settings = json.loads((ROOT / "asv.conf.json").read_text())
    settings["build_command"] = [" ".join([*settings["build_command"], *libraries])]
    settings["warpwatch"]["matrix"] = str(ROOT / settings["warpwatch"]["matrix"])
    (project / "asv.conf.json").write_text(json.dumps(settings))
    author = ["-c", "user.name=gallery", "-c", "user.email=gallery@example.invalid"]
    for arguments in (["init", "-qb", "main"], ["add", "."], [*author, "commit", "-qm", "Plant a fault"]):
        subprocess.run(["git", *arguments], cwd=project, check=True)


def _warpwatch(project: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"WARPWATCH_CACHE": str(project.with_name("cache"))}
    command = [sys.executable, "-m", "warpwatch", *arguments]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, check=False)
