"""CPU seconds and peak memory of `warpwatch detect`, start-up and loading included, beside asv's `detect_steps`.

python bench/detect_speed.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from asv.step_detect import detect_steps

POINTS = 400_000
ASV_POINTS = 40_000  # asv is timed on this many, and scaled up
CHUNK = 100_000


def history(rng, length):
    """2% noise, a spike in 50 points and a 10% step in 150."""
    steps = np.cumsum((rng.random(length) < 1 / 150) * rng.choice([-0.1, 0.1], length))
    folded = np.abs(steps % 4 - 2)  # keeps a very long history within reach of its start
    return 1e-4 * np.exp(folded + rng.normal(0, 0.02, length) + 0.4 * (rng.random(length) < 0.02))


def write_table(path, count, length):
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("series,position,value\n")
        for series in range(count):
            values = history(rng, length)
            for start in range(0, length, CHUNK):
                part = enumerate(values[start : start + CHUNK].tolist(), start)
                file.writelines(f"s{series},{position},{value:.6g}\n" for position, value in part)


def cost(path):
    process = subprocess.Popen([sys.executable, "-m", "warpwatch", "detect", path, "--json"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("warpwatch detect failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    print(f"{'series × points':24}{'CPU s':>8}{'MB':>7}{'asv, CPU s':>12}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for length in (100, 1000, None):
            for total in (POINTS, 10 * POINTS):
                shape = (total // length, length) if length else (1, total)
                write_table(path, *shape)
                seconds, megabytes = cost(path)
                theirs = ""
                if length and total == POINTS:
                    rng, start = np.random.default_rng(0), time.process_time()
                    for _ in range(ASV_POINTS // length):
                        detect_steps(history(rng, length).tolist())
                    theirs = f"{(time.process_time() - start) * POINTS / ASV_POINTS:.0f}"
                print(f"{f'{shape[0]:,} × {shape[1]:,}':24}{seconds:8.1f}{megabytes:7.0f}{theirs:>12}", flush=True)


if __name__ == "__main__":
    main()
