"""Every untimed case of the library under compute-sanitizer's memcheck and racecheck. Needs an NVIDIA GPU."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
TOOLS = ("memcheck", "racecheck")
FAMILIES = ("dense", "batch_matmul", "conv", "padding", "ctc", "tabulate")


def sanitize(tool: str, family: str) -> bool:
    wrapper = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
    command = [sys.executable, "-m", "warpwatch", "exec", "--untimed", "--bench", rf"^{family}\.", "--", *wrapper]
    # Nothing is timed, so each has a lock of its own and they share the GPU.
    with tempfile.TemporaryDirectory() as locks:
        env = {**os.environ, "WARPWATCH_LOCKS": locks}
        done = subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True, check=False)
    summary = next((line for line in done.stdout.splitlines() if "SUMMARY" in line), done.stderr[-500:])
    print(f"{tool} {family}: {done.stdout.count(': ok,')} cases right; {summary.strip('= ')}", flush=True)
    if done.returncode:
        print("\n".join(line for line in done.stdout.splitlines() if ": ok," not in line)[:2000], flush=True)
    return done.returncode == 0


def main() -> int:
    with ThreadPoolExecutor(len(TOOLS) * len(FAMILIES)) as pool:
        return int(not all(list(pool.map(lambda pair: sanitize(*pair), product(TOOLS, FAMILIES)))))


if __name__ == "__main__":
    sys.exit(main())
