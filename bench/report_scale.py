"""Writes the HTML report of a long history, and opens it in Chromium.

python bench/report_scale.py [SERIES] [COMMITS]
"""

import hashlib
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from warpwatch.records import Commit, Result
from warpwatch.store.tables import Store

START = datetime(2023, 1, 1, tzinfo=UTC)
CELLS = 5
COMMITS_A_WRITE = 100


def fill(store: Store, series: int, commits: int) -> None:
    """Noise of 1%, and in one series of fifty a recent step."""
    rng = np.random.default_rng(0)
    names = [hashlib.sha1(b"%d" % number).hexdigest() for number in range(commits)]
    levels, slowed = 10 ** rng.uniform(-6, -2, series), np.arange(series) % 50 == 0
    about = [
        {"cell": f"cuda/sm_{80 + n % CELLS}", "benchmark": f"Operation{n // 100}", "case": f"m={n % 100 // CELLS}"}
        | {"mode": "device", "device": "Simulated GPU", "metric": "time", "unit": "s"}
        for n in range(series)
    ]
    rows: list[object] = []
    for number, name in enumerate(names):
        date, parent = START + timedelta(days=number), names[number - 1] if number else ""
        rows.append(Commit(commit=name, parent=parent, date=date, author="Author", subject=f"Change {number}"))
        values = levels * rng.normal(1, 0.01, series) * (1 + 0.1 * slowed * (number > commits - 30))
        rows += [Result(**own, commit=name, value=v, recorded=date) for own, v in zip(about, values, strict=True)]
        if (number + 1) % COMMITS_A_WRITE == 0 or number + 1 == commits:
            store.append(rows)
            rows = []


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(store: Path, page: Path) -> None:
    cpu, started = cpu_seconds(), time.monotonic()
    subprocess.run([sys.executable, "-m", "warpwatch", "report", "--store", store, "-o", page], check=True)
    print(f"written in {time.monotonic() - started:.1f} s ({cpu_seconds() - cpu:.1f} CPU s); target 30 s")
    print(f"{page.stat().st_size / 1e6:.1f} MB; target 15 MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(offline=True)
        tab.wait_for_timeout(3000)  # the browser's own start is no part of opening a page
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable")
        tab.goto(page.as_uri())
        print(f"open in {tab.evaluate('performance.now()') / 1000:.1f} s; target 2 s")
        graph = tab.locator(".graph").first
        graph.evaluate("element => element.scrollIntoView()")
        graph.locator(".js-line").wait_for(state="attached")
        seconds = tab.evaluate("performance.now()") / 1000
        used = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
        print(f"its first graph drawn at {seconds:.1f} s ({used['ProcessTime']:.1f} CPU s)")


if __name__ == "__main__":
    series, commits = [*map(int, sys.argv[1:]), *(2000, 1000)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as folder:
        fill(Store(folder), series, commits)
        print(f"{series:,} series of {commits:,} commits")
        measure(Path(folder), Path(folder, "report.html"))
