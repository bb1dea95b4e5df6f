"""Bisects a real 64-commit history of our CTC kernels, with broken commits in it, for a planted fault.

    python bench/bisect_kernels.py          a 64-lane bug, in emulated cells: needs no GPU
    python bench/bisect_kernels.py --gpu    a 3% slow-down, on an NVIDIA GPU with nvcc

Exits with 1 unless the planted commit is named.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNELS = Path(__file__).parents[1] / "kernels"
COMMITS, CULPRIT = 64, 41
BROKEN = {11, 31, 32, 33, 44, 48}  # where a search by halves looks first
CASES = {
    "emulated": 'Case(dtype="float32", frames=37, samples=3, labels=9, alphabet=28), '
    'Case(dtype="float32", frames=90, samples=2, labels=70, alphabet=131)',
    # So many frames that the kernel which walks them takes nearly all the time.
    "gpu": 'Case(dtype="float32", frames=1000, samples=4, labels=40, alphabet=28)',
}
# It waits for a share of its own running time, so the slow-down needs no calibrating for each GPU.
DAWDLER = """
constexpr int kDawdlePercent = 0;
__device__ inline void dawdle(long long started) {
  const long long until = started + (clock64() - started) * (100 + kDawdlePercent) / 100;
  while (clock64() < until) {}
}
"""


def git(root, *arguments):
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=root, text=True).strip()


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    if not count:
        raise SystemExit(f"{path.name} no longer has {pattern!r}: bring this script up to date")
    path.write_text(text)


def start_project(root, arch):
    for folder in ("ctc", "platform", "include"):
        shutil.copytree(KERNELS / folder, root / "kernels" / folder)
    shutil.copy(KERNELS / "Makefile", root / "kernels")
    (root / "benchmarks").mkdir()
    (root / "benchmarks/__init__.py").touch()
    for module in KERNELS.glob("benchmarks/ctc*.py"):
        shutil.copy(module, root / "benchmarks")
    cases = CASES["gpu" if arch else "emulated"]
    edit(root / "benchmarks/ctc.py", r"(?s)    cases = \[.*?\n    \]", f"    cases = [{cases}]")
    if arch:
        edit(root / "kernels/ctc/paths.h", r"(namespace kernels::ctc \{\n)", rf"\1{DAWDLER}")
        edit(
            root / "kernels/ctc/paths.h",
            r"(__global__[^{]*\bpaths\([^{]*\{\n)",
            r"\1  const auto started = clock64();\n",
        )
        edit(root / "kernels/ctc/paths.h", r"(  if \(is_backward \|\| threadIdx.x > 0\))", r"  dawdle(started);\n\1")
    name, backend, archs = ("cuda", "cuda", [arch]) if arch else ("emu", "emulator", ["sm_80", "gfx90a"])
    (root / "matrix.toml").write_text(f'[toolchains.{name}]\nbackend = "{backend}"\narchs = {json.dumps(archs)}\n')
    project = {
        "version": 1,
        "build_command": ["make -C kernels OUT={build_cache_dir} libctc.so"],
        "install_command": [],
        "warpwatch": {"matrix": "matrix.toml"},
    }
    (root / "asv.conf.json").write_text(json.dumps(project))
    git(root, "init", "-q", "-b", "main")


def make_history(root, on_gpu):
    """A third of the commits leave the build as it was; the others reword a message, which changes it."""
    source, commits = root / "kernels/ctc/ctc.cu", []
    for number in range(COMMITS):
        text = source.read_text().removesuffix("#error unfinished\n")
        source.write_text(text + f"// Note {number}\n" + "#error unfinished\n" * (number in BROKEN))
        if number % 3:
            edit(source, r'"the batch is null[^"]*"', f'"the batch is null ({number})"')
        if number == CULPRIT and on_gpu:
            edit(root / "kernels/ctc/paths.h", "kDawdlePercent = 0", "kDawdlePercent = 3")
        elif number == CULPRIT:
            edit(root / "kernels/ctc/occupancy.h", "distance = kWarpWidth / 2;", "distance = 16;")
        git(root, "add", ".")
        git(root, "commit", "-q", "-m", f"Change {number}")
        commits.append(git(root, "rev-parse", "HEAD"))
    return commits


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--arch", default="sm_90", help="of the GPU")
    parser.add_argument("--budget", default="20m")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        start_project(root, arguments.arch if arguments.gpu else "")
        commits = make_history(root, arguments.gpu)
        command = [sys.executable, "-m", "warpwatch", "bisect", commits[0], commits[-1], "--json"]
        env = {**os.environ, "WARPWATCH_CACHE": str(Path(folder, "cache"))}
        started = time.monotonic()
        done = subprocess.run(
            [*command, "--budget", arguments.budget], cwd=root, env=env, stdout=subprocess.PIPE, check=False
        )
    if not done.stdout:
        raise SystemExit(f"warpwatch bisect ended with status {done.returncode}")
    answer = json.loads(done.stdout)
    named = commits.index(answer["commit"]) if answer["commit"] else None
    print(f"planted at commit {CULPRIT} of {COMMITS}, named {named}, in {time.monotonic() - started:.0f} s")
    for key in ("outcome", "cell", "benchmark", "case", "metric", "ratio", "probability", "measurements", "reason"):
        print(f"  {key:14}{answer[key]}")
    sys.exit(named != CULPRIT)


if __name__ == "__main__":
    main()
