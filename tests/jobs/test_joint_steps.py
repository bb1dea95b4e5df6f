"""A step that all of a machine's benchmarks take together, as `regressions` and `detect` show it."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from support.histories import chain, name, noisy, results
from support.simulated_machine import stepped
from warpwatch.cli.main import app
from warpwatch.records import Comparison
from warpwatch.store.tables import Store

COUNT = 60
SLIGHTLY = stepped(COUNT, (30, 1.03))


def warpwatch(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def suite(levels, benchmarks=8, **fields):
    return [row for n in range(benchmarks) for row in results(noisy(levels, seed=n), benchmark=f"Kernel{n}", **fields)]


def pairing(ratio, base=25, head=35, **fields):
    about = {"cell": "cuda/sm_90", "mode": "device", "device": "H100", "benchmark": "Kernel0", "metric": "time"}
    sizes = {"ratio": ratio, "low": ratio - 0.004, "high": ratio + 0.004, "verdict": "worse" if ratio > 1 else "same"}
    return Comparison(base=name(base), head=name(head), **about, **sizes, **fields)


@pytest.fixture
def regressions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(rows, *arguments):
        Store(tmp_path / "results").append([*chain(COUNT), *rows])
        return warpwatch("regressions", *arguments)

    return run


def test_a_small_joint_step_is_the_machines_and_is_said_to_be_unchecked(regressions):
    done = regressions(suite(SLIGHTLY))
    assert done.exit_code == 0
    assert "Not checked: at 1 commit a machine's benchmarks all slowed a little." in done.stdout
    assert "likely cause: device (8 of the machine's 8 benchmarks moved together)" in done.stdout
    assert f"To confirm: warpwatch bisect {name(29)[:10]} {name(30)[:10]}" in done.stdout


def test_choosing_one_benchmark_does_not_change_the_answer(regressions):
    (change,) = json.loads(regressions(suite(SLIGHTLY), "--bench", "Kernel3", "--json").stdout)["changes"]
    assert [change[key] for key in ("benchmark", "together", "presumed", "gates")] == ["Kernel3", 8, True, False]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (suite(stepped(COUNT, (30, 2))), "together, too far to put it down to the machine"),
        (suite(stepped(COUNT, (30, 1.1))), "together, too far to put it down to the machine"),
        (suite(stepped(COUNT, (15, 1.04), (38, 1.04))), "together, too far to put it down to the machine"),
        (suite(SLIGHTLY, benchmarks=3), "3 open regressions at 1 commit."),
        (suite(SLIGHTLY, metric="peakmem"), "8 open regressions at 1 commit."),
        (suite(SLIGHTLY, code_hash=["old"] * 30 + ["new"] * 30), "and the machine code changed there"),
        (suite(SLIGHTLY, driver=["570"] * 30 + ["580"] * 30), "likely cause: driver"),
        (suite(SLIGHTLY) + suite(SLIGHTLY, cell="cuda/sm_80", device="A100"), "and so did another machine's"),
        ([*suite(SLIGHTLY), pairing(1.03)], "and a pairing confirms it"),
        (suite(SLIGHTLY) + results(noisy(stepped(COUNT, (30, 1.09)))), "1 open regression at 1 commit."),
    ],
    ids=["twice", "a tenth", "adds up", "three", "memory", "code", "driver", "two GPUs", "paired", "one goes further"],
)
def test_what_speaks_against_the_machine_keeps_a_step_red(regressions, rows, words):
    done = regressions(rows)
    assert done.exit_code == 1
    assert words in done.stdout


@pytest.mark.parametrize(
    "rows",
    [
        suite(SLIGHTLY, code_hash=[str(n) for n in range(COUNT)]),
        suite(SLIGHTLY) + suite(SLIGHTLY, cell="cuda13/sm_90"),
        [*suite(SLIGHTLY), pairing(1.03, base=5, head=20)],
        [*suite(SLIGHTLY), pairing(1.03, dirty=True)],
    ],
    ids=["every commit has new code", "two cells on one GPU", "paired elsewhere", "paired with uncommitted work"],
)
def test_what_says_nothing_leaves_a_step_the_machines(regressions, rows):
    done = regressions(rows)
    assert done.exit_code == 0
    assert "Not checked" in done.stdout


def test_a_pairing_that_finds_nothing_clears_its_own_series_of_a_large_joint_step(regressions):
    changes = json.loads(regressions([*suite(stepped(COUNT, (30, 1.2))), pairing(1.0)], "--json").stdout)["changes"]
    assert len(changes) == 8
    assert [(c["benchmark"], c["cause"], c["presumed"]) for c in changes if not c["gates"]] == [
        ("Kernel0", "device", False)
    ]


def test_a_machine_that_speeds_up_mends_no_regression(regressions):
    faster = stepped(COUNT, (45, 1 / 1.04))
    done = regressions(suite(faster) + results(noisy(faster * stepped(COUNT, (20, 1.04)), seed=9)))
    assert done.stdout.startswith("1 open regression at 1 commit.")


def table(tmp_path, levels, machine, shared=0.0, delimiter=","):
    runs = noisy(np.ones(COUNT), shared, seed=99)
    rows = [["series", "position", "value", "machine"]]
    for series in range(8):
        rows += ([f"s{series}", n, value, machine] for n, value in enumerate(noisy(levels * runs, seed=series)))
    path = tmp_path / "table.csv"
    path.write_text("".join(delimiter.join(map(str, row[: 4 if machine else 3])) + "\n" for row in rows))
    return str(path)


@pytest.mark.parametrize(
    ("options", "listed_under"),
    [
        ({"levels": SLIGHTLY, "machine": "rig"}, "machine_changes"),
        ({"levels": SLIGHTLY, "machine": "rig", "delimiter": "\t"}, "machine_changes"),
        ({"levels": stepped(COUNT, (30, 2)), "machine": "rig"}, "changes"),
        ({"levels": SLIGHTLY, "machine": ""}, "changes"),
        ({"levels": SLIGHTLY, "machine": "", "shared": 0.006}, "machine_changes"),
    ],
    ids=["named", "saved", "large", "unrelated series", "series that share their runs"],
)
def test_detect_lists_the_machines_steps_apart(tmp_path, options, listed_under):
    path = table(tmp_path, **options)
    found = json.loads(warpwatch("detect", path, "--json").stdout)
    assert [change["position"] for change in found[listed_under]] == [30] * 8
    assert len(found["changes"] + found["machine_changes"]) == 8
    said = "Also 8 small steps that a machine's series took together." in warpwatch("detect", path).stdout
    assert said == (listed_under == "machine_changes")
