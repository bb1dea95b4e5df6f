"""How long `make run` takes with no GPU, on an empty build cache and on a full one, and how long help takes."""

import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]


def timed(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run(command, cwd=REPOSITORY, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    subprocess.run(["make", "-s", ".venv/has-base"], cwd=REPOSITORY, check=True)
    with tempfile.TemporaryDirectory() as folder:
        hidden = {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}
        env = {**os.environ, **hidden, "WARPWATCH_CACHE": f"{folder}/cache", "XDG_CACHE_HOME": folder}
        for title in ("make run, nothing cached", "make run, builds cached"):
            wall, cpu = timed(["make", "run", f"ARGS=--store {folder}/store"], env)
            print(f"{title}: {wall:.1f} s ({cpu:.1f} CPU s)")
        helps = sorted(timed([".venv/bin/warpwatch", "--help"], env)[0] for _ in range(9))
        print(f"warpwatch --help: {helps[4]:.2f} s, the median of 9")


if __name__ == "__main__":
    main()
