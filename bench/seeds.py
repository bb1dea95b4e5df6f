"""Runs every case of the kernel library under many seeds: none may fail, and the margin is printed.

python bench/seeds.py [--seeds 20] [--cell 'emu/*'] [--bench REGEX]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_FAILURES = {"wrong", "crashed", "timeout", "build-failed"}


def run(seed: int, cell: str, bench: str, store: str) -> list[dict]:
    options = ["--seed", str(seed), "--cell", cell, "--bench", bench, "--store", store, "--json"]
    command = [sys.executable, "-m", "warpwatch", "run", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)["results"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cell", default="emu/*")
    parser.add_argument("--bench", default=".")
    arguments = parser.parse_args()

    shares: dict[str, list[float]] = defaultdict(list)
    failures = 0
    with tempfile.TemporaryDirectory() as store:
        for seed in range(arguments.seeds):
            for row in run(seed, arguments.cell, arguments.bench, store):
                if row["status"] in _FAILURES:
                    failures += 1
                    print(f"seed {seed}, {row['cell']}, {row['benchmark']}({row['case']}): {row['reason']}", flush=True)
                elif row["status"] == "ok" and row["metric"] == "error":
                    shares[row["benchmark"]].append(row["value"])
    for benchmark, used in sorted(shares.items()):
        print(f"{benchmark:32}{len(used):6} checks, at most {max(used):.0%} of the tolerance")
    print(f"{sum(map(len, shares.values()))} checks passed and {failures} failed, under {arguments.seeds} seeds.")
    return int(failures > 0 or not shares)


if __name__ == "__main__":
    sys.exit(main())
