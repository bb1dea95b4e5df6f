"""A made-up store with hostile text and something for every part of a report. Its numbers are no measurement.

Its rows fill the columns that a real night's do, which test_real_stores.py holds.
"""

import hashlib
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from warpwatch.analysis.alarms import alarm_of_result, alarm_of_verdict
from warpwatch.records import Alarm, Commit, Comparison, Night, Result
from warpwatch.store.tables import Store

START = datetime(2026, 3, 1, 2, tzinfo=UTC)
COMMITS = [hashlib.sha1(b"%d" % number).hexdigest() for number in range(40)]
SLOW, WRONG, HEAD = COMMITS[33], COMMITS[38], COMMITS[-1]
GPU = {"cell": "cuda/sm_90", "mode": "device", "device": "Test GPU"}
CARD = {"gpu_serial": "GPU-0", "driver": "580"}
EMULATED = ("emu/gfx90a", "emu/sm_80")
COMMIT_URL = "https://example.invalid/commit/"
HOSTILE = "<img src=x onerror=alert(1)></script><!-- ]]> | ``` [a](http://x.invalid) @team #12 %{y} \x1b[2J\n# b"
# Seconds, flops and bytes.
CASES = {
    ("dense.Dense", "m=1, k=4096"): (16e-6, 3.4e7, 3.4e7),
    ("dense.Dense", "m=4096, k=4096"): (4e-4, 1.4e11, 1e8),
    ("conv.Conv", "n=8, c=64"): (6e-5, 2e9, 1.4e7),
    ("ctc.Loss", "t=200"): (2e-4, 4e7, 2e7),
}


def example_store(path, *, night=True, text=""):
    """`text` goes into every name, message and log that is a user's."""
    noise = random.Random(0)
    rows = []
    for number, commit in enumerate(COMMITS):
        date = START + timedelta(days=number)
        subject = {SLOW: "Widen the tile", WRONG: "Use a shuffle for the sum"}.get(commit, f"Change {number}")
        parent = COMMITS[number - 1] if number else ""
        rows.append(Commit(commit=commit, parent=parent, date=date, author="Author" + text, subject=subject + text))
        context = {"run": f"night{number}", "recorded": date, "compiler": "cc 1", "host": "runner", "code_hash": commit}
        for row in _results(number, noise, text):
            own = {"benchmark_version": "1", "seed": 7} if row.is_case else {}
            rows.append(replace(row, **context, **own))
    if night:
        rows += _night([row for row in rows if isinstance(row, Result) and row.commit == HEAD], text)
    store = Store(path)
    store.append(rows)
    return store


def _results(number, noise, text):
    commit = COMMITS[number]
    for (benchmark, case), (seconds, flops, size) in CASES.items():
        about = {"commit": commit, "benchmark": benchmark, "case": case + text}
        seconds *= noise.gauss(1, 0.004) * (1.12 if benchmark == "dense.Dense" and number >= 33 else 1)
        timed = {**about, **GPU, **CARD, "timer": "cupti", "driver": "570" if number < 15 else "580"}
        yield Result(**timed, metric="time", value=seconds, unit="s", samples=(seconds,), clock_mhz=1980)
        timed["higher_is_better"] = timed["derived"] = True
        yield Result(**timed, metric="throughput", value=flops / seconds / 1e12, unit="TFLOP/s", detail="float16")
        yield Result(**timed, metric="bandwidth", value=size / seconds / 1e9, unit="GB/s")
        if benchmark != "ctc.Loss":
            yield Result(
                **timed,
                metric="speedup:Rival" + text,
                rival="Rival" + text,
                value=1.2 if flops < 1e9 else 0.6,
                unit="x",
            )
        for where in (GPU | CARD, *({"cell": cell, "mode": "emulated"} for cell in EMULATED)):
            check = Result(**about, **where, metric="error", value=noise.gauss(0.3, 0.01), unit="share of tolerance")
            if benchmark == "conv.Conv" and where["cell"] == "emu/gfx90a" and number >= 38:
                check = replace(check, status="wrong", value=41.0, reason="12 of 64 elements are wrong" + text)
                check = replace(
                    check,
                    detail=f"y[3] is 1.5, not 3{text}\nReproduce: warpwatch run --seed 7",
                    command="warpwatch run --seed 7",
                )
            yield replace(check, waiver="twice the tolerance: fast exp" + text) if benchmark == "ctc.Loss" else check
    peak = {"commit": commit, **GPU, "kind": "peak", "benchmark": "peak", "higher_is_better": True}
    yield Result(**peak, case="copy", metric="bandwidth", value=3000, unit="GB/s")
    yield Result(**peak, case="float16", metric="throughput", value=700, unit="TFLOP/s")
    build = {"commit": commit, "mode": "compiled", "kind": "build", "benchmark": "build", "metric": "build"}
    yield Result(**build, cell="cuda/sm_80", reason="compiled, not run: no sm_80 GPU here")
    if commit == HEAD:
        log = f"hipcc -c dense.cu\ndense.cu:7: error: no member named 'x'{text}"
        yield Result(**build, cell="rocm/gfx942", status="build-failed", reason="make exited with 2", detail=log)


def _night(results, text):
    run, end = results[0].run, results[0].recorded + timedelta(hours=1)
    for row in results:
        if row.metric == "time":
            ratio = 1.12 if row.benchmark == "dense.Dense" else 1.0
            verdict = Comparison(
                **GPU, base=COMMITS[20], head=HEAD, timer="cupti", benchmark=row.benchmark, case=row.case,
                metric="time", verdict="worse" if ratio > 1 else "same", ratio=ratio, low=ratio - 0.006,
                high=ratio + 0.006, base_value=row.value / ratio, head_value=row.value, unit="s", threshold=0.01,
                pairs=16, run=f"{run}-paired", purpose="paired", parent_run=run,
            )  # fmt: skip
            yield verdict
            if ratio > 1:
                found = {"culprit": SLOW, "probability": 0.998, "finding": "confirmed against its parent (+12.0%)"}
                changes = (f"dense_kernel<half, 128>{text}: registers 96 → 168",)
                yield replace(alarm_of_verdict(verdict), **found, state="known", binary_changes=changes, run=run)
        elif row.status == "wrong":
            yield replace(alarm_of_result(row), culprit=WRONG, finding="confirmed against its parent", run=run)
        elif row.status == "build-failed":
            yield replace(alarm_of_result(row), finding="not bisected: the budget ended", good=WRONG, run=run)
    yield Alarm(
        **GPU, benchmark="ctc.Loss", metric="time", state="accepted", bad=HEAD, ratio=1.03, note="Safer" + text, run=run
    )
    cells = (GPU["cell"], "cuda/sm_80", "rocm/gfx942", *EMULATED)
    for cell in cells:
        notes = (f"The driver changed.{text}",) * (cell == GPU["cell"])
        about = {"project": "example" + text, "commit_url": COMMIT_URL, "run": run, "recorded": end}
        yield Night(cell=cell, head=HEAD, stage="finished", matrix=cells, notes=notes, **about)
