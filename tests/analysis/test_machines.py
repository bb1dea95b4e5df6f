import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.simulated_machine import stepped
from warpwatch.analysis.changes import detect_changes
from warpwatch.analysis.machines import Track, detect_together

COUNT = 80


def together(rows, benchmarks=None):
    names = benchmarks or map(str, range(len(rows)))
    return detect_together(
        [Track(name, np.arange(len(row)), row, 0.005) for name, row in zip(names, rows, strict=True)]
    )


def machine(seed, series, own, shared):
    rng = np.random.default_rng(seed)
    return np.exp(rng.normal(0, own, (series, COUNT)) + rng.normal(0, shared, COUNT))


def blamed(result):
    machines = {position for position, sharing in result.shared.items() if sharing.small}
    return [point.position for point in result.found.changes if point.position not in machines]


def test_the_other_benchmarks_uncover_a_step_that_the_machines_noise_hides():
    alone = with_others = elsewhere = 0
    for seed in range(20):
        rows = machine(seed, 12, own=0.005, shared=0.03)
        rows[0] *= stepped(COUNT, (40, 1.03))
        first, *rest = together(rows)
        alone += any(abs(point.position - 40) <= 2 for point in detect_changes(rows[0]).changes)
        with_others += any(abs(position - 40) <= 2 for position in blamed(first))
        elsewhere += sum(len(blamed(result)) for result in rest)
    assert alone <= 10
    assert with_others >= 17
    assert elsewhere <= 2


@pytest.mark.parametrize("slowed", [1, 6, 12])
def test_a_step_is_not_subtracted_from_the_series_that_take_it_nor_added_to_the_rest(slowed):
    rows = machine(0, 12, own=0.005, shared=0.02)
    rows[:slowed] *= stepped(COUNT, (40, 1.15))
    assert [blamed(result) for result in together(rows)] == [[40]] * slowed + [[]] * (12 - slowed)


@pytest.mark.parametrize("age", range(1, 7))
def test_a_fresh_jump_of_every_benchmark_is_never_lost(age):
    for result in together(machine(0, 12, own=0.005, shared=0.02) * stepped(COUNT, (COUNT - age, 2))):
        (point,) = result.found.changes + result.found.suspects
        assert point.ratio == pytest.approx(2, rel=0.1)
        assert not any(sharing.small for sharing in result.shared.values())


def test_the_cases_of_one_benchmark_are_not_a_machine():
    rows = machine(0, 40, own=0.003, shared=0.002)
    rows[:34] *= stepped(COUNT, (40, 1.03))
    results = together(rows, ["Dense"] * 34 + list("abcdef"))
    assert [blamed(result) for result in results] == [[40]] * 34 + [[]] * 6


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.tuples(st.floats(1e-300, 1e300) | st.integers(0, 3), st.integers(1, 12)), max_size=8), st.integers(0, 9)
)
def test_any_numbers_give_ordered_answers(runs, seed):
    values = np.array([value for value, length in runs for _ in range(length)], dtype=float)
    noise = machine(seed, 7, own=0.01, shared=0.05)
    for result in together(
        [values, *(values[: COUNT - seed] * row[: min(len(values), COUNT - seed)] for row in noise)]
    ):
        positions = [point.position for point in result.found.changes + result.found.suspects]
        assert positions == sorted(set(positions))
