"""How the store's loads and appends scale. Usage: python bench/store_scale.py [RUNS [FOLDER]]

Each run holds 2,000 results. The history is written through the store's own files and tidying, but from
Arrow tables, because making ten million Python records would take most of the time.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from warpwatch.records import Result
from warpwatch.store import compaction, files
from warpwatch.store.columns import ID, ORDER, row_ids, to_arrow
from warpwatch.store.tables import Store

SERIES = 2000
SAMPLES = 10
HISTORY_COLUMNS = ["commit", "cell", "device", "timer", "benchmark", "case", "metric", "value", "status", "recorded"]
ONE_SERIES = {"cell": "cuda/sm_90", "benchmark": "suite.Kernel7", "case": "m=3, k=4096", "metric": "time"}
LOAD = """
import json, re, sys, time
import pandas
from warpwatch.store.loading import load
wall, cpu = time.perf_counter(), time.process_time()
rows = len(load(sys.argv[1], **json.loads(sys.argv[2])).results)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
print(f"{rows:,} rows in {cpu:.2f} CPU s ({wall:.2f} s wall), peak {peak} MiB")
"""


def night(commit: str) -> list[Result]:
    return [
        Result(
            commit=commit,
            cell=("cuda/sm_80", "cuda/sm_90")[series % 2],
            mode="device",
            device="a GPU",
            timer="cupti",
            benchmark=f"suite.Kernel{series // 40}",
            case=f"m={series // 2 % 20}, k=4096",
            metric="time",
            value=1e-5,
            unit="s",
            samples=(1e-5,) * SAMPLES,
        )
        for series in range(SERIES)
    ]


def add_run(folder: Path, template: pa.Table, run: int, rng: np.random.Generator) -> None:
    samples = rng.normal(1e-5, 1e-7, (SERIES, SAMPLES))
    changed = {
        "commit": pa.repeat(rng.bytes(20).hex(), SERIES),
        "run": pa.repeat(f"run-{run}", SERIES),
        "value": np.median(samples, axis=1),
        "samples": pa.ListArray.from_arrays(np.arange(SERIES + 1, dtype=np.int32) * SAMPLES, samples.ravel()),
        "recorded": pa.array(time.time_ns() // 1000 + 50 * np.arange(SERIES), template["recorded"].type),
        ID: rng.integers(-(2**63), 2**63, SERIES),
        ORDER: time.time_ns() + np.arange(SERIES),
    }
    table = pa.table({name: changed.get(name, template[name]) for name in template.column_names})
    files.write_tables([(folder, table)])
    compaction.tidy(folder)


def timed_load(store: Store, **arguments: object) -> str:
    """In a fresh process, with pandas already imported."""
    command = [sys.executable, "-c", LOAD, str(store.path), json.dumps(arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def timed_appends(store: Store, label: str) -> None:
    seconds = []
    for number in range(16):
        rows = night(f"{label}-{number}")
        start = time.process_time()
        store.append(rows)
        seconds.append(time.process_time() - start)
    print(f"append of a night to {label}: median {statistics.median(seconds):.3f}, worst {max(seconds):.2f} CPU s")


def main(runs: int, path: Path) -> None:
    store, rng, rows = Store(path / "history"), np.random.default_rng(0), night("template")
    timed_appends(Store(path / "empty"), "an empty store")
    folder, template = files.tables_folder(store.path) / "results", to_arrow(Result, rows, row_ids(rows))
    slowest = 0.0
    for run in range(1, runs + 1):
        start = time.process_time()
        add_run(folder, template, run, rng)
        slowest = max(slowest, time.process_time() - start)
        if run in (200, 2000):
            print(f"{len(HISTORY_COLUMNS)} columns: {timed_load(store, columns=HISTORY_COLUMNS)}", flush=True)
    paths = files.table_files(folder)
    size = sum(file.stat().st_size for file in paths) >> 20
    print(f"{runs * SERIES:,} rows in {len(paths)} files, {size} MiB; the slowest tidying took {slowest:.2f} CPU s")
    print(f"one series, every column: {timed_load(store, **ONE_SERIES)}")
    timed_appends(store, f"{runs:,} runs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 5000, Path(sys.argv[2] if sys.argv[2:] else scratch))
