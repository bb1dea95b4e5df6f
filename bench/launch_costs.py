"""Five regressions that leave a kernel's own time as it is, and false alarms on equal builds. Needs an NVIDIA GPU."""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from known_project import add_variant, make_project, warpwatch

BURDENS = ("HOST_TIME", "SCRATCH", "LEAK", "DEVICE_WAIT", "STREAM_WAIT", "POOL")
TWO_CASES = r"Spin\(cycles=40000|Copy\(megabytes=36"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timer", default="auto")
    parser.add_argument("--same", type=int, default=200, help="case comparisons of equal builds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_project(folder)
        for burden in BURDENS:
            add_variant(folder, burden, {"BURDEN = NOTHING": f"BURDEN = {burden}"})

        def compare(head: str, *options: str) -> list[dict]:
            found = warpwatch(folder, "compare", "base", head, "--timer", arguments.timer, *options)
            return [row for row in found["verdicts"] if row["kind"] == "case"]

        # The builds overlap, and the GPU's lock makes the measurements take turns.
        with ThreadPoolExecutor() as pool:
            outcomes = list(pool.map(lambda burden: compare(burden, "--bench", TWO_CASES), BURDENS))
        for burden, rows in zip(BURDENS, outcomes, strict=True):
            print(f"{burden}:")
            for row in (row for row in rows if row["verdict"] != "same" or row["metric"] == "time"):
                values = f"{row['base_value']} to {row['head_value']}"
                print(f"  {row['case']:14}{row['metric']:14}{row['verdict']:7}{values}  {row['reason']}", flush=True)
        equal: list[dict] = []
        while sum(row["metric"] == "host_time" for row in equal) < arguments.same:
            rows = compare("twin", "--bench", "^(Spin|Copy)", "--time-all")
            if not any(row["metric"] == "host_time" for row in rows):
                raise SystemExit(f"Nothing was timed: {rows}")
            equal += rows
        for metric in dict.fromkeys(row["metric"] for row in equal):
            own = [row for row in equal if row["metric"] == metric]
            changes = [row["ratio"] - 1 for row in own]
            counts = dict(Counter(row["verdict"] for row in own))
            print(f"Equal builds, {metric}: {counts}, {min(changes):+.2%} to {max(changes):+.2%}")


if __name__ == "__main__":
    main()
