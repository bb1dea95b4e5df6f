"""A prediction chooses which commits are timed first, and decides nothing."""

import math

import numpy as np
import pytest

from support.simulated_machine import SimulatedMachine, SimulatedModel, stepped
from warpwatch.analysis.bisection.search import find_culprit

SLOWER = math.log(1.2)


def search(levels, model, *, seed=0, noise=0.003, **options):
    machine = SimulatedMachine(levels, seed=seed, noise=noise, **options)
    return find_culprit(machine.commits, machine, nominate=model), machine


@pytest.mark.parametrize("culprit", [1, 37, 127])
@pytest.mark.parametrize("ratio", [1.2, 0.8])
def test_with_a_right_prediction_only_the_ends_the_culprit_and_its_parent_are_timed(culprit, ratio):
    levels = stepped(128, (culprit, ratio))
    finding, machine = search(levels, model := SimulatedModel(levels**2))
    assert (finding.commit, finding.ratio) == (f"c{culprit}", pytest.approx(ratio, rel=0.01))
    assert set(machine.asked) == {("c0", "c127"), (f"c{culprit - 1}", f"c{culprit}")}
    assert len(model.counted) <= 2 + 7


def test_a_wrong_prediction_costs_about_one_pair():
    costs = []
    for seed in range(10):
        levels, wrong = stepped(128, (5 + 12 * seed, 1.2)), SimulatedModel(stepped(128, (70, 1.5)))
        (misled, machine), (plain, _) = search(levels, wrong, seed=seed), search(levels, None, seed=seed)
        assert misled.commit == plain.commit == f"c{5 + 12 * seed}"
        assert machine.asked.count(("c69", "c70")) == 1
        costs.append(misled.measurements - plain.measurements)
    assert np.mean(costs) <= 3


def test_the_probability_follows_from_the_readings_alone():
    levels = stepped(128, (37, 1.05))
    led, machine = search(levels, SimulatedModel(levels), noise=0.02)
    again = find_culprit(machine.commits, None, observations=machine.told, out_of_time=lambda: True)
    assert (again.commit, again.probability) == (led.commit, led.probability) and led.commit == "c37"


def test_a_search_that_ends_before_its_nominee_is_timed_suspects_the_whole_range():
    machine, model = SimulatedMachine(levels := stepped(128, (37, 1.2)), noise=0.003), SimulatedModel(levels)
    finding = find_culprit(machine.commits, machine, nominate=model, out_of_time=lambda: bool(model.counted))
    assert model.counted and finding.outcome == "ambiguous" and len(finding.candidates) > 120


def test_nothing_is_counted_unless_the_ends_differ():
    finding, _ = search(np.ones(128), model := SimulatedModel(stepped(128, (37, 1.2))))
    assert (finding.outcome, model.counted) == ("no-change", [])


def test_a_nominee_that_is_the_smaller_of_two_steps_does_not_hide_the_larger():
    for seed in range(6):
        model = SimulatedModel(stepped(128, (30, 1.2)))
        finding, _ = search(stepped(128, (30, 1.06), (90, 1.08)), model, seed=seed, noise=0.02)
        assert set(finding.candidates) == {"c30", "c90"}


@pytest.mark.parametrize(
    ("machine", "candidates"),
    [({"broken": [36]}, ("c36", "c37")), ({"builds": [0] * 90 + [1] * 38}, ("c90",))],
    ids=["its parent does not build", "its build is its parent's"],
)
def test_a_nominee_that_cannot_be_timed_is_stepped_round(machine, candidates):
    levels = stepped(128, (int(candidates[-1][1:]), 1.2))
    assert search(levels, SimulatedModel(stepped(128, (37, 1.2))), **machine)[0].candidates == candidates


@pytest.mark.parametrize(
    ("levels", "options", "nominees", "counts"),
    [
        (stepped(128, (37, 1.2)), {"stored": range(128)}, [37], 0),
        (stepped(128, (37, 1.2)), {"stored": [0, 35, 39, 127]}, [37], 2),
        (stepped(128, (37, 1.2)), {"most_counts": 4}, range(32, 64), 4),
        (stepped(128, (37, 1.2)), {"most_counts": 2}, [], 2),
        (stepped(128, (37, 1.2)), {"broken": [36, 63]}, [36, 37], 10),
        (stepped(128, (37, 1.2)), {"broken": range(1, 127)}, [], 11),
        (stepped(128, (37, 1.2)), {"broken": [0]}, [], 1),
        (stepped(128, (37, 1.06), (90, 1.2)), {}, [90], 9),
        (stepped(128, (37, 1.01)), {}, [], 2),
        (stepped(128, (37, 0.8)), {}, [], 2),
        (np.geomspace(1, 1.2, 128), {}, [], 8),
    ],
)
def test_what_is_nominated_and_how_many_commits_that_counts(levels, options, nominees, counts):
    model = SimulatedModel(levels, **options)
    assert list(model(SLOWER)) == [f"c{number}" for number in nominees]
    assert len(model.counted) <= counts
