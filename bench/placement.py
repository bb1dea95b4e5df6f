"""Verdicts at a threshold of 0.2%, with every case timed, when kernels have only moved. Needs an NVIDIA GPU.

Each head has unused kernels of a seeded size added to every file, which moves the others and changes none.
"""

import argparse
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from known_project import add_variant, commit, make_project, warpwatch

from warpwatch.runtime.gpus import find_gpus
from warpwatch.worker.discovery import discover
from warpwatch.worker.protocol import Settings

REPOSITORY = Path(__file__).resolve().parents[1]
OPTIONS = ("--threshold", "0.2", "--time-all")
LONG_ENOUGH = 20e-6
LONGER_CASES = r"^Spin\(cycles=([4-9]|20)0000\)|^Copy\(megabytes=([3-9]|1\d)\d\)"
LAUNCH_COSTS = ("host_time", "gpu_memory", "leaked_memory", "syncs", "launches")
COSTS: Counter[tuple[str, str]] = Counter()  # no head changes any of these


def unused_kernel(rng: random.Random) -> str:
    # Its name decides where the linker puts it among the others.
    name, steps = "".join(rng.choices("aekpz", k=rng.randint(6, 30))), rng.randint(1, 300)
    return f"__global__ void {name}(float* x) {{ {'*x = *x * *x + 1; ' * steps}}}\n"


def times(folder: Path, head: str, *options: str) -> list[dict]:
    verdicts = warpwatch(folder, "compare", "base", head, *OPTIONS, *options)["verdicts"]
    COSTS.update((row["metric"], row["verdict"]) for row in verdicts if row["metric"] in LAUNCH_COSTS)
    if not (rows := [row for row in verdicts if row["metric"] == "time" and row["pairs"]]):
        raise SystemExit(f"Nothing was timed: {verdicts[:3]}")
    return rows


def show(title: str, rows: list[dict], right: str) -> None:
    changes = [row["ratio"] - 1 for row in rows]
    seconds = statistics.mean(row["seconds"] for row in rows)
    counts = dict(Counter(row["verdict"] for row in rows))
    print(f"{title}: {counts} of {len(rows)}, {min(changes):+.2%} to {max(changes):+.2%}, {seconds:.2f} s a case")
    for row in (row for row in rows if row["verdict"] != right):
        about = f"{row['base_value'] * 1e6:7.1f} µs {row['placements']:3} {row['benchmark']}({row['case']})"
        print(f"  {row['verdict']:7}{row['low'] - 1:+.2%} to {row['high'] - 1:+.2%}{about:.90}", flush=True)


def known_work(folder: Path, rng: random.Random, title: str, per_mille: int, heads: int, bench: str) -> list[dict]:
    for number in range(heads):
        last = "// The rest misbehave"
        edits = {last: unused_kernel(rng) + last, "PER_MILLE = 1000": f"PER_MILLE = {per_mille}"}
        add_variant(folder, f"{title}{number}", edits)
    # The builds overlap, and the GPU's lock makes the measurements take turns.
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda number: times(folder, f"{title}{number}", "--bench", bench), range(heads))
        return [row for rows in found for row in rows]


def timed_cases(cell: str) -> str:
    """A pattern that leaves out the cases that are only checked, which would take most of the time."""
    entries = discover(REPOSITORY / "kernels/benchmarks", Settings(cell, *cell.split("/"), "device"))
    return "|".join(re.escape(name) for name, entry in entries.items() if entry.info.timed)


def library(folder: Path, rng: random.Random, heads: int, seconds: float) -> list[dict]:
    subprocess.run(["git", "clone", "-q", REPOSITORY, folder], check=True)
    subprocess.run(["git", "tag", "base"], cwd=folder, check=True)
    sources = {path: path.read_text() for path in sorted(folder.glob("kernels/*/*.cu"))}
    for number in range(heads):
        for path, text in sources.items():
            path.write_text(text + unused_kernel(rng))
        commit(folder, f"moved{number}")
    deadline, cell = time.monotonic() + seconds, f"cuda/{find_gpus()[0].arch}"
    options = "--cell", cell, "--bench", timed_cases(cell)

    def compare(number: int) -> list[dict]:
        if time.monotonic() > deadline:
            return []
        show(f"  Head {number}", rows := times(folder, f"moved{number}", *options), "same")
        return rows

    # One head is built while another has the GPU.
    with ThreadPoolExecutor(2) as pool:
        return [row for rows in pool.map(compare, range(heads)) for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--library", type=int, default=11, help="heads of our library, of 49 timed cases each")
    parser.add_argument("--seconds", type=float, default=3600, help="after which no more of those are started")
    parser.add_argument("--known", type=int, default=10, help="heads of the spin and copy kernels, of 20 cases each")
    parser.add_argument("--more", type=int, default=8, help="heads of the longer 14 of them, with 0.5%% more work")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "known")
        make_project(folder)
        if arguments.more:
            rows = known_work(folder, rng, "more", 1005, arguments.more, LONGER_CASES)
            show("0.5% more work, from 20 µs", [row for row in rows if row["base_value"] >= LONG_ENOUGH], "worse")
        if arguments.known:
            rows = known_work(folder, rng, "moved", 1000, arguments.known, "^(Spin|Copy)")
            show("Spins and copies that moved", rows, "same")
        if arguments.library:
            rows = library(Path(name, "library"), rng, arguments.library, arguments.seconds)
            print(f"Our kernels that moved: {dict(Counter(row['verdict'] for row in rows))} of {len(rows)}")
    print(f"The other costs of a launch: {dict(sorted(COSTS.items()))}")


if __name__ == "__main__":
    main()
