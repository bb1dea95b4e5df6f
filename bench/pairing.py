"""False alarms between two builds of one source, and how surely and quickly 2% more work is called worse.

Every comparison of the suite's 20 cases is a fresh worker process. Needs an NVIDIA GPU.
"""

import argparse
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from known_project import make_project

from warpwatch.jobs.compare import compare
from warpwatch.measure.executor import LocalExecutor
from warpwatch.measure.request import Request
from warpwatch.project.config import load_project
from warpwatch.records import Comparison
from warpwatch.store.tables import Store

LONG_ENOUGH = 20e-6


def comparisons(folder: Path, head: str, timer: str, wanted: int, shortest: float) -> list[Comparison]:
    found: list[Comparison] = []
    while len(found) < wanted:
        with LocalExecutor(load_project(folder)) as executor:
            request = Request(bench="^(Spin|Copy)", timer=timer)
            outcome = compare(executor, Store(folder / "results"), "base", head, None, request)
        timed = [row for row in outcome.verdicts if row.metric == "time" and row.base_value >= shortest]
        if not timed:
            raise SystemExit(f"Nothing was timed: {outcome.head_results}")
        found += timed
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timer", default="auto")
    parser.add_argument("--same", type=int, default=200, help="case comparisons of equal builds")
    parser.add_argument("--more", type=int, default=100, help="case comparisons with 2%% more work")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_project(folder)
        for title, head, wanted, shortest in (
            ("Equal builds", "twin", arguments.same, 0.0),
            ("2% more work, on kernels of 20 µs and more", "more", arguments.more, LONG_ENOUGH),
        ):
            rows = comparisons(folder, head, arguments.timer, wanted, shortest)
            counts = dict(Counter(row.verdict for row in rows))
            print(f"{title}: {counts} of {len(rows)}, {rows[0].pairing}, {rows[0].timer}")
            print(f"  median {statistics.median(row.seconds for row in rows):.3f} s of timing a case")
            for case in dict.fromkeys(row.case for row in rows):
                own = [row for row in rows if row.case == case]
                changes = [row.ratio - 1 for row in own]
                print(
                    f"  {case:16}{own[0].base_value * 1e6:8.2f} µs  {min(changes):+.2%} to {max(changes):+.2%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
