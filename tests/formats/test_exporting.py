import csv
import io
import json
import math
import os
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.store_rows import result
from warpwatch.errors import UsageError
from warpwatch.formats.destination import replacing_file
from warpwatch.formats.importing import import_paths, read_results
from warpwatch.formats.writers.asv import write_asv
from warpwatch.formats.writers.csv_ import write_csv
from warpwatch.formats.writers.json_ import json_ready, write_json
from warpwatch.records import Commit, Result
from warpwatch.store.tables import Store

TEXT = st.text(st.sampled_from("=+-@'\",;#\t\r\n \0\x1b\u0301\udc80aé1"), max_size=6)
RESULTS = st.builds(
    result,
    commit=TEXT,
    benchmark=TEXT,
    detail=TEXT,
    value=st.none() | st.floats(),
    samples=st.lists(st.floats(), max_size=3).map(tuple),
    seed=st.none() | st.integers(0, 2**63 - 1),
    dirty=st.booleans(),
    source=st.sampled_from(["warpwatch", "asv"]),
)
GPU = {
    "cell": "cuda-13.0/sm_90",
    "mode": "device",
    "device": "NVIDIA H100",
    "timer": "cupti",
    "benchmark": "dense.Dense",
}


@given(rows=st.lists(RESULTS, min_size=1, max_size=4), as_csv=st.booleans())
def test_an_export_imports_as_the_same_rows(tmp_path_factory, rows, as_csv):
    folder = tmp_path_factory.mktemp("export")
    store = Store(folder / "store")
    store.append(rows)
    stored = store.rows(Result)
    with replacing_file(folder / "out") as file:
        write_csv(stored, file) if as_csv else write_json(stored, [], file)
    assert list(map(json_ready, read_results(folder / "out").rows)) == list(map(json_ready, stored))
    assert import_paths(store, [folder / "out"]).added == 0


def test_csv_holds_no_formula_and_keeps_negative_numbers():
    out = io.StringIO()
    write_csv([result(benchmark="=1+1", case="@A1", reason=" -2", detail="+x", value=-1.5, samples=(-1.0,))], out)
    (row,) = csv.DictReader(io.StringIO(out.getvalue()))
    cells = [row[name] for name in ("benchmark", "case", "reason", "detail", "value", "samples")]
    assert cells == ["'=1+1", "'@A1", "' -2", "'+x", "-1.5", "[-1.0]"]


def test_json_is_strict():
    ready = json_ready(result(value=math.inf, samples=(math.nan, np.float32(0.5)), seed=np.int64(3)))
    assert json.dumps([ready["value"], ready["samples"], ready["seed"]]) == "[null, [null, 0.5], 3]"


def measured(commit, slowdown):
    spread = np.linspace(0.99, 1.01, 15)
    time, rate = 1e-5 * slowdown, 100 / slowdown
    return [
        *(
            result(commit=commit, case=f"m={m}, type=f16", value=time, samples=tuple(time * spread), **GPU)
            for m in (1, 8)
        ),
        result(
            commit=commit, case="m=1", metric="throughput", value=rate, unit="TFLOP/s", higher_is_better=True, **GPU
        ),
        result(commit=commit, case="k<1, 2>", metric="registers", value=32, unit="", **{**GPU, "timer": ""}),
        result(commit=commit, cell="emu/gfx90a", mode="emulated", status="ok" if slowdown == 1 else "wrong"),
    ]


@pytest.fixture
def project(tmp_path):
    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, text=True, capture_output=True, env=os.environ | {"COLUMNS": "300"}
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("git", "init", "-q", "-b", "main")
    for number in range(8):
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=t@example.com",
            "commit",
            "--allow-empty",
            "-m",
            f"{number}",
        )
    settings = {"version": 1, "project": "p", "repo": ".", "branches": ["main"], "environment_type": "existing"}
    (tmp_path / "asv.conf.json").write_text(json.dumps(settings))
    return run("git", "rev-list", "--reverse", "main").split(), lambda *words: run(sys.executable, "-m", "asv", *words)


def test_stock_asv_compares_shows_and_publishes_an_export_beside_a_store(project, tmp_path):
    commits, asv = project
    rows = [row for number, commit in enumerate(commits) for row in measured(commit, 1 if number < 4 else 2)]
    dirty = result(commit=commits[-1], case="m=1, type=f16", value=5.0, dirty=True, **GPU)
    write_asv([*rows, dirty], [], tmp_path / "results")
    Store(tmp_path / "results").append(rows)

    lines = asv("compare", commits[0], commits[-1]).splitlines()
    marks = {name: next(line for line in lines if name in line) for name in ("Dense(1, 'f16')", "throughput", "emu")}
    assert [line.split("|")[1].strip() for line in marks.values()] == ["+", "+", "!"]
    assert "2.00" in marks["throughput"] or "| 2 " in marks["throughput"]
    shown = asv("show", commits[-1], "--details")
    assert "20.0±0.1μs" in shown and "repeat: 15, 15" in shown and "Skipping" not in shown

    assert "Skipping" not in asv("publish", "--no-pull")
    axes = json.loads((tmp_path / "html/index.json").read_text())["params"]
    assert (axes["toolchain"], axes["gpu"]) == (["cuda-13.0", "emu"], ["gfx90a", "sm_90 NVIDIA H100"])
    regressions = json.loads((tmp_path / "html/regressions.json").read_text())["regressions"]
    assert sorted(entry[0] for entry in regressions) == [
        *("dense.Dense(1, 'f16')", "dense.Dense(8, 'f16')", "dense.Dense.throughput_inverse(1)")
    ]


def test_an_asv_export_imports_under_its_own_names_and_never_twice(tmp_path):
    def facts(rows):
        names = ("commit", "cell", "mode", "device", "timer", "benchmark", "case", "metric", "unit", "value")
        return {tuple(getattr(row, name) for name in names) for row in rows}

    sparse = [result(case=f"m={n}, n={n}", benchmark="<b>/version") for n in range(4)]
    rows, date = [*measured("a" * 40, 1), *sparse], datetime(2025, 1, 31, tzinfo=UTC)
    write_asv(rows, [Commit(commit="a" * 40, date=date)], tmp_path / "asv")
    imported = read_results(tmp_path / "asv")
    assert facts(imported.rows) == facts(rows)
    assert Commit(commit="a" * 40, date=date) in imported.commits
    store = Store(tmp_path / "store")
    store.append(rows)
    assert import_paths(store, [tmp_path / "asv"]).added == 0


def test_an_asv_export_replaces_only_an_untouched_export(tmp_path):
    folder = tmp_path / "out"
    for commit in "ab":
        write_asv([result(commit=commit)], [], folder)
    assert [path.name for path in folder.glob("*/*-host.json")] == ["b-host.json"]
    (folder / "mine.txt").write_text("mine")
    for target, message in (
        (folder, "mine.txt was added"),
        (tmp_path, "did not make it"),
        (folder / "mine.txt", "a file"),
    ):
        with pytest.raises(UsageError, match=message):
            write_asv([result()], [], target)
    assert (folder / "mine.txt").read_text() == "mine"
    assert list(tmp_path.iterdir()) == [folder]
