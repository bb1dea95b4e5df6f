"""Made the store in format-1/, which every later release must open. Never run it over that store again."""

import sys
from datetime import UTC, datetime

from warpwatch.records import Alarm, Baseline, Bisection, BuildLog, Commit, Comparison, Night, Result
from warpwatch.store.tables import Store

WHEN = datetime(2026, 12, 25, 8, 0, 0, 123456, tzinfo=UTC)
OLD, NEW = "a" * 40, "b" * 40
SERIES = {"cell": "cuda/sm_90", "benchmark": "dense.Dense", "case": "m=1, k=4096", "metric": "time", "recorded": WHEN}
ROWS = [
    Result(commit=OLD, mode="device", value=2e-5, unit="s", samples=(1e-5, 2e-5, 4e-5), seed=2**62 + 1, **SERIES),
    Result(commit=NEW, mode="device", status="wrong", reason="3 of 4,096 are 2× off", dirty=True, **SERIES),
    BuildLog(commit=NEW, cell="cuda/sm_90", status="build-failed", log="k.cu:3: error\n", seconds=1.5, recorded=WHEN),
    Commit(commit=NEW, parent=OLD, date=WHEN, author="author", subject="Tile the kernel"),
    Comparison(base=OLD, head=NEW, mode="device", verdict="worse", ratio=1.1, code_changed=True, **SERIES),
    Bisection(good=OLD, bad=NEW, outcome="found", commit=NEW, probability=0.99, candidates=(NEW,), **SERIES),
    Night(cell="cuda/sm_90", head=NEW, stage="finished", notes=("The first night.",), recorded=WHEN),
    Baseline(cell="cuda/sm_90", benchmark="dense.Dense", commit=OLD, value=2e-5),
    Alarm(cell="cuda/sm_90", mode="device", benchmark="dense.Dense", metric="time", state="new", bad=NEW, since=WHEN),
]

if __name__ == "__main__":
    Store(sys.argv[1]).append(ROWS)
