from dataclasses import asdict, replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from support.histories import START, chain, name, noisy, results
from support.simulated_machine import stepped
from warpwatch.analysis.history import by_commit, find_regressions
from warpwatch.project.accepted import Acceptance
from warpwatch.project.thresholds import Threshold
from warpwatch.records import Commit

SLOWER = noisy(stepped(60, (30, 1.1)))


def changes(rows, commits=None, *accepted, **options):
    commits = chain(60) if commits is None else commits
    table = pd.DataFrame(map(asdict, commits), columns=list(Commit.__dataclass_fields__))
    return find_regressions(pd.DataFrame(map(asdict, rows)), table, accepted, **options)


def halves(old, new, at=30):
    return [old] * at + [new] * (60 - at)


def test_a_regression_has_its_size_range_and_state():
    (change,) = changes(results(SLOWER[::3], [name(n) for n in range(0, 60, 3)]))
    assert (change.good, change.commit, change.bad, change.commits) == (name(27), name(30), name(30), 3)
    assert change.low < 1.1 < change.high
    assert (change.verdict, change.state, change.cause, change.gates) == ("worse", "open", "code", True)


def test_times_that_shared_a_clock_with_another_build_are_no_part_of_the_history():
    assert changes([replace(row, source="paired") for row in results(SLOWER)]) == []


def test_a_prediction_has_only_large_steps_which_never_gate_and_a_new_model_is_no_commits_doing():
    values = [1.0] * 20 + [1.02] * 10 + [1.5] * 15 + [3.0] * 15
    rows = [
        replace(row, metric="predicted_time", mode="emulated", benchmark_version="1+new" if n >= 45 else "1+old")
        for n, row in enumerate(results(values))
    ]
    found = {change.commit: (change.cause, change.gates) for change in changes(rows)}
    assert found == {name(30): ("code", False), name(45): ("benchmark", False)}


def test_order_follows_parents_whatever_the_dates_and_the_order_of_rows():
    shuffled = np.random.default_rng(0).permutation(60)
    rows = results(SLOWER[shuffled], [name(n) for n in shuffled])
    assert [change.commit for change in changes(rows, chain(60, shuffled)[::-1])] == [name(30)]


def test_imported_commits_go_by_date_and_build_numbers_by_number():
    undated = [replace(commit, parent="") for commit in chain(60)]
    assert [c.commit for c in changes(results(SLOWER[::-1], [c.commit for c in undated[::-1]]), undated)] == [name(30)]
    assert [c.commit for c in changes(results(SLOWER[::-1], [str(n) for n in range(59, -1, -1)]), [])] == ["30"]


def test_links_with_gaps_and_abbreviated_hashes():
    assert [c.commit for c in changes(results(SLOWER[::2], [name(n) for n in range(0, 60, 2)]), chain(60)[::2])] == [
        name(30)
    ]
    assert [c.commit for c in changes(results(SLOWER, [name(n)[:8] for n in range(60)]))] == [name(30)]


def test_side_branches_count_only_when_they_are_the_head():
    side = [
        Commit(commit=f"side{n}", parent=f"side{n - 1}" if n else name(40), date=START + timedelta(99 + n))
        for n in range(10)
    ]
    rows = results(noisy(np.ones(60))) + results(noisy(np.full(10, 2)), [commit.commit for commit in side])
    assert changes(rows, chain(60) + side) == []
    assert [change.commit for change in changes(rows, chain(60) + side, head="side9")] == ["side0"]


@pytest.mark.parametrize("column", ["device", "timer", "cell", "case", "unit"])
def test_series_are_never_mixed(column):
    assert changes(results(SLOWER, **{column: halves("a", "b")})) == []


@pytest.mark.parametrize(
    "fields", [{"dirty": True}, {"metric": "throughput", "derived": True}, {"kind": "peak"}, {"status": "crashed"}]
)
def test_rows_that_are_no_history(fields):
    assert changes(results(SLOWER, **fields)) == []


def test_direction():
    (change,) = changes(results(SLOWER, metric="value", higher_is_better=True))
    assert (change.verdict, change.state, change.gates) == ("better", "improved", False)


def test_emulated_time_never_gates_but_its_error_does():
    assert [change.gates for change in changes(results(SLOWER, mode="emulated"))] == [False]
    errors = noisy(halves(0.05, 30), noise=0.3)
    (change,) = changes(
        results(errors, mode="emulated", metric="error", unit="share of tolerance", status=halves("ok", "wrong"))
    )
    assert (change.commit, change.gates) == (name(30), True)


def test_error_from_fresh_seeds_is_quiet():
    for seed in range(10):
        assert not any(c.gates for c in changes(results(noisy(np.full(60, 0.05), 0.3, seed), metric="error")))


@pytest.mark.parametrize(
    ("metric", "old", "new", "gates"),
    [("registers", 64, 96, False), ("scratch", 64, 66, True), ("spills", 0, 8, True), ("code_size", 100, 200, False)],
)
def test_a_binary_changes_at_its_first_commit(metric, old, new, gates):
    (change,) = changes(results(halves(old, new, 59), metric=metric, driver=halves("570", "580", 59)))
    assert (change.commit, change.state, change.cause, change.gates) == (name(59), "open", "code", gates)


@pytest.mark.parametrize(
    ("fields", "cause", "gates"),
    [
        ({"image": halves("a", "b")}, "image", True),
        ({"compiler": halves("12.8", "13.0")}, "image", True),
        ({"driver": halves("570", "580")}, "driver", True),
        ({"gpu_serial": halves("1", "2")}, "device", False),
        ({"host": halves("a", "b")}, "device", False),
        ({"code_hash": "same"}, "device", False),
        ({"benchmark_version": halves("a", "b")}, "benchmark", False),
        ({"driver": halves("570", "580", 10)}, "code", True),
        ({"host": [f"runner-{n}" for n in range(60)]}, "code", True),
    ],
)
def test_causes(fields, cause, gates):
    (change,) = changes(results(SLOWER, **fields))
    assert (change.cause, change.gates) == (cause, gates)


def test_an_old_commit_built_again_with_a_new_compiler_is_no_change():
    again = replace(results([96], [name(20)], metric="registers", compiler="new")[0], recorded=START + timedelta(99))
    assert changes([*results([64] * 60, metric="registers", compiler="old"), again]) == []


@pytest.mark.parametrize(
    ("steps", "states"),
    [
        ([(15, 1.1), (40, 1 / 1.1)], ["recovered", "improved"]),
        ([(15, 1.2), (40, 1 / 1.05)], ["open", "improved"]),
        ([(15, 1.1), (30, 1.3), (45, 1 / 1.3)], ["open", "recovered", "improved"]),
        ([(15, 1.3), (30, 1.1), (45, 1 / 1.3)], ["recovered", "open", "improved"]),
        ([(15, 1.1), (30, 1.1), (45, 1 / 1.21)], ["recovered", "recovered", "improved"]),
        ([(15, 1.1), (59, 1 / 1.1)], ["open", "suspect"]),
        ([(59, 1.15)], ["suspect"]),
    ],
)
def test_states(steps, states):
    found = {change.commit: change for change in changes(results(noisy(stepped(60, *steps))))}
    assert [found[name(at)].state for at, _ in steps] == states
    assert [found[name(at)].gates for at, _ in steps] == [state == "open" for state in states]


def test_any_commit_of_the_range_accepts_the_chosen_series_alone():
    sparse = [name(n) for n in range(0, 60, 3)]
    rows = results(SLOWER[::3], sparse) + results(SLOWER[::3], sparse, benchmark="Conv")
    entries = Acceptance(commit=name(28)[:8], reason="safer", bench="Conv"), Acceptance(commit=name(27), reason="no")
    assert [(c.benchmark, c.state, c.reason) for c in changes(rows, None, *entries)] == [
        ("Dense", "open", ""),
        ("Conv", "accepted", "safer"),
    ]


def test_a_removed_benchmark_does_not_stay_red_for_ever():
    (change,) = changes(results(SLOWER[:45]) + results(noisy(np.ones(60)), benchmark="Conv"))
    assert (change.gates, change.reason) == (False, "no longer measured")


def test_thresholds_of_the_project_apply():
    assert changes(results(SLOWER), thresholds=[Threshold(percent=20, bench="Dense")]) == []


def test_changes_are_grouped_by_commit_and_ranked():
    steps = {"small": (20, 1.05), "large": (40, 1.3), "too": (40, 1.04), "faster": (10, 0.5)}
    rows = [row for key, step in steps.items() for row in results(noisy(stepped(60, step)), benchmark=key)]
    groups = [[change.benchmark for change in group] for group in by_commit(changes(rows))]
    assert groups == [["large", "too"], ["small"], ["faster"]]
