import json
import subprocess

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from support.histories import chain, name, noisy, results
from support.simulated_machine import stepped
from warpwatch.cli.accept import accept
from warpwatch.cli.regressions import regressions
from warpwatch.errors import UsageError
from warpwatch.formats.importing import import_paths
from warpwatch.store.tables import Store

SLOWER = noisy(stepped(24, (12, 1.1)))
APP = typer.Typer()
APP.command()(regressions)
APP.command()(accept)


def warpwatch(*arguments):
    return CliRunner().invoke(APP, arguments, catch_exceptions=False)


def listed(*arguments):
    return json.loads(warpwatch("regressions", "--json", *arguments).stdout)["changes"]


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def commit():
    git("commit", "--allow-empty", "-m", f"On {git('branch', '--show-current')}")
    return git("rev-parse", "HEAD")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Store(tmp_path / "results")


def test_a_regression_is_red_until_it_is_accepted(store, tmp_path):
    store.append([*chain(24), *results(SLOWER, case="m=1, k=8")])
    red = warpwatch("regressions")
    assert red.exit_code == 1
    assert red.stdout.startswith(f"1 open regression at 1 commit.\n\n{name(12)[:10]}  Change 12\n")
    assert rf"bisect {name(11)[:10]} {name(12)[:10]} --cell cuda/sm_90 --bench '^Dense\(m=1, k=8\)$'" in red.stdout

    assert "(1 change)" in warpwatch("accept", name(12)[:10], "--reason", "More accurate").stdout
    assert name(12) in (tmp_path / "warpwatch-accepted.toml").read_text()
    assert warpwatch("regressions").exit_code == 0
    assert "More accurate" in warpwatch("regressions", "--all").stdout


def test_git_orders_results_that_came_with_no_ancestry(store):
    git("init", "-b", "main")
    main = [commit() for _ in range(23)]
    git("switch", "-c", "side")
    side = [commit() for _ in range(8)]
    git("switch", "main")
    git("merge", "--no-ff", "side", "-m", "Merge")
    main.append(git("rev-parse", "HEAD"))
    order = np.random.default_rng(0).permutation(24)
    store.append(results(SLOWER[order], [main[n][:12] for n in order]) + results(noisy(np.full(8, 3)), side))
    assert [change["commit"] for change in listed()] == [main[12]]
    assert side[0] in [change["commit"] for change in listed("--branch", "side")]
    assert "Left out: 8 measured commits" in warpwatch("regressions").stderr


def test_a_foreign_store_is_read_inside_any_repository(store):
    git("init", "-b", "main")
    commit()
    store.append([*chain(24), *results(SLOWER)])
    assert [change["commit"] for change in listed()] == [name(12)]


def test_filters(store):
    store.append([*chain(24), *results(SLOWER), *results(SLOWER, cell="rocm/gfx942", benchmark="Conv")])
    assert [change["benchmark"] for change in listed("--cell", "rocm/*")] == ["Conv"]
    assert [change["benchmark"] for change in listed("--bench", "^De")] == ["Dense"]


def test_an_empty_store_is_quiet(store):
    store.path.mkdir()
    assert warpwatch("regressions").stdout == "No open regression.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["regressions", "--cell", "cuda/sm90"], "Did you mean 'cuda/sm_90'"),
        (["regressions", "--bench", "Dnese"], "no benchmark in the store matches"),
        (["regressions", "--bench", "("], "not a regular expression"),
        (["regressions", "--store", "elsewhere"], "no store at elsewhere"),
        (["accept", "0000000", "--reason", "x"], "names no commit"),
        (["accept", name(12), "--reason", " "], "reason is empty"),
        (["accept", name(12), "--reason", "x", "--metric", "tiem"], "only time"),
    ],
)
def test_a_slip_never_passes_for_a_clean_history(store, tmp_path, arguments, message):
    store.append([*chain(24), *results(SLOWER)])
    with pytest.raises(UsageError, match=message):
        warpwatch(*arguments)
    assert not (tmp_path / "warpwatch-accepted.toml").exists()


def test_a_real_asv_history(store, test_data):
    import_paths(store, [test_data / "asv/gt4py/results"])
    measured = set(store.read("results")["commit"])
    changes = listed()
    assert changes
    assert all({change["good"], change["bad"]} <= measured for change in changes)
