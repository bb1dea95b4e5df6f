"""Plants each fault in a scratch copy of the kernels, and checks that `warpwatch run` catches it in the right cells.

Beside that it runs the usual test: the same cases, launched once on zeroed outputs in one 32-lane cell, and compared
by numpy.allclose at 1e-2. Needs no GPU.

    python bench/gallery.py [REGEX of the faults' names]
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import faults_ctc
import faults_matrix
import faults_tabulate
import numpy as np
from fault import Fault

from warpwatch import Skip
from warpwatch.worker.cases.kernel import KernelCase
from warpwatch.worker.device import open_device
from warpwatch.worker.discovery import discover
from warpwatch.worker.protocol import Settings

ROOT = Path(__file__).resolve().parents[1]
FAULTS = [*faults_matrix.FAULTS, *faults_tabulate.FAULTS, *faults_ctc.FAULTS]
SEED = "1"

_ALLCLOSE_CELL = "emu/sm_80"
_AS_WRAPPER = "--allclose-wrapper"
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
        wrapper = [sys.executable, str(Path(__file__).resolve()), _AS_WRAPPER]
        loose = _warpwatch(project, "exec", "--cell", _ALLCLOSE_CELL, "--bench", bench, "--seed", SEED, "--", *wrapper)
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


class _LooseCase(KernelCase):
    def is_close(self) -> bool:
        self.launch(poison=0)
        return all(
            np.allclose(out.format.decode(out.read()), self._expectations[name].value, 1e-2, 1e-2, equal_nan=True)
            for name, out in self._buffers.outputs.items()
        )


def _allclose(command: list[str]) -> int:
    """Takes the place of the launcher that `warpwatch exec` hands to a wrapper. A crash counts as caught."""
    suite, seed, *names = command[command.index("warpwatch.worker.once") + 1 :]
    settings = Settings.from_environment()
    entries, device = discover(Path(suite), settings), open_device(settings)
    for entry in map(entries.__getitem__, names):
        try:
            case = _LooseCase(entry.benchmark, entry.case, device, settings, int(seed))
            case.add_build(Path(os.environ["WARPWATCH_BUILD"]))
            if not case.is_close():
                return 1
        except Skip:
            continue
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="?", default="", help="only the faults whose names match")
    pattern = parser.parse_args().names
    faults = [fault for fault in FAULTS if re.search(pattern, fault.name)]
    if not faults:
        parser.error(f"no fault's name matches {pattern!r}")
    for bench in sorted({fault.bench for fault in faults}):
        if (control := examine(bench, {})) != Finding({}, passes_allclose=True):
            sys.exit(f"{bench} fails with no fault planted, so a failure would prove nothing: {control}")

    right = let_through = 0
    for fault in faults:
        finding = examine(fault.bench, {fault.path: planted(fault)})
        is_right = finding.reasons.keys() == fault.cells
        right += is_right
        let_through += finding.passes_allclose
        expected = "" if is_right else f", but EXPECTED in {', '.join(sorted(fault.cells))}"
        print(f"{fault.name}\n  warpwatch: caught in {', '.join(sorted(finding.reasons)) or 'no cell'}{expected}")
        if finding.reasons:
            print(f"    {finding.reasons[min(finding.reasons)]}")
        print(f"  allclose: {'LETS IT THROUGH' if finding.passes_allclose else 'caught'}", flush=True)
    print(f"\nWarpwatch catches {right} of {len(faults)} faults in the right cells, and only in those.")
    print(f"numpy.allclose at 1e-2, in {_ALLCLOSE_CELL} alone, lets {let_through} through.")
    return int(right < len(faults))


if __name__ == "__main__":
    sys.exit(_allclose(sys.argv) if sys.argv[1:2] == [_AS_WRAPPER] else main())
