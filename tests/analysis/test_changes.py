import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.simulated_machine import stepped
from warpwatch.analysis.changes import detect_changes

COUNT = 200


def bell(rng, width, count=COUNT):
    return np.exp(rng.normal(0, width, count))


def flicker(rng, run):
    return 1 + 0.1 * (np.cumsum(rng.random(COUNT) < 1 / run) % 2)


NUISANCES = {
    "plain noise": lambda rng: bell(rng, 0.02),
    "spikes": lambda rng: bell(rng, 0.02) * np.where(rng.random(COUNT) < 0.1, 1.5, 1),
    "drift": lambda rng: bell(rng, 0.004) * np.linspace(1, 1.1, COUNT),
    "flicker": lambda rng: bell(rng, 0.005) * flicker(rng, 2),
    "sticky flicker": lambda rng: bell(rng, 0.005) * flicker(rng, 4),
    "gaps": lambda rng: np.where(rng.random(COUNT) < 0.2, np.nan, bell(rng, 0.02)),
}


def positions(values, **options):
    return [change.position for change in detect_changes(values, **options).changes]


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_a_nuisance_is_no_change_and_hides_no_step(nuisance):
    series = [NUISANCES[nuisance](np.random.default_rng(seed)) for seed in range(30)]
    assert sum(len(positions(values)) for values in series) <= 6  # 1 in 1,000 points
    for values in series:
        assert any(abs(at - 120) <= 3 for at in positions(values * stepped(COUNT, (120, 1.25))))


@pytest.mark.parametrize("ticks", [20.1, 20.3, 20.5])
def test_a_coarse_timer(ticks):
    series = [ticks * bell(np.random.default_rng(seed), 0.015) for seed in range(10)]
    found = [positions(np.round(times * stepped(COUNT, (120, 1.15)))) for times in series]
    assert all(120 in each for each in found)
    assert sum(len(each) - 1 for each in found) <= 2  # 1 in 1,000 points


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    series = (bell(np.random.default_rng(seed), 0.02, 100) * stepped(100, (60, 1.04)) for seed in range(200))
    found = [changes[0] for values in series if len(changes := detect_changes(values).changes) == 1]
    assert len(found) >= 190
    assert 0.92 <= np.mean([change.low <= 1.04 <= change.high for change in found]) < 1
    assert np.mean([change.earliest <= 60 <= change.latest for change in found]) >= 0.92


@pytest.mark.parametrize("age", range(1, 9))
def test_a_fresh_step_is_a_suspect_at_once_and_soon_a_change(age):
    for seed in range(20):
        found = detect_changes(bell(np.random.default_rng(seed), 0.02, 60 + age) * stepped(60 + age, (60, 1.15)))
        if age <= 2:
            assert [suspect.position for suspect in found.suspects] == [60]
            assert not found.changes
        else:
            assert any(abs(point.position - 60) <= 1 for point in found.changes + found.suspects * (age < 6))


def test_quiet_series_and_passed_spikes_have_no_suspect():
    for seed in range(100):
        values = bell(np.random.default_rng(seed), 0.02, 60)
        values[-3] *= 1.5
        assert not detect_changes(values).suspects


def test_a_step_under_the_least_is_not_reported():
    values = bell(np.random.default_rng(0), 0.0002) * stepped(COUNT, (80, 1.003))
    assert positions(values) == []
    assert positions(values, least_step=0.001) == [80]


@pytest.mark.parametrize(
    ("before", "after", "ratio"), [(32, 40, 1.25), (0, 8, None), (8, 0, 0), (-10, -12, 1.2), (-1, 1, None)]
)
def test_series_without_noise_or_logarithm(before, after, ratio):
    (change,) = detect_changes([before] * 20 + [after] * 20).changes
    assert (change.position, change.before, change.after) == (20, pytest.approx(before), pytest.approx(after))
    assert change.ratio == (ratio if ratio is None else pytest.approx(ratio))


def test_exact_series_change_at_once_and_gaps_keep_their_places():
    assert positions([64, None, 64, 72, np.nan, 64], exact=True) == [3, 5]


def test_every_step_of_a_long_series():
    steps = [(at, 1.08 if at % 500 else 1 / 1.08) for at in range(250, 20_000, 250)]
    found = positions(bell(np.random.default_rng(0), 0.01, 20_000) * stepped(20_000, *steps))
    assert {at for at, _ in steps} <= set(found)
    assert len(found) <= len(steps) + 2


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.floats() | st.integers(-3, 3), st.integers(1, 12)), max_size=12))
def test_any_numbers_give_ordered_finite_answers(runs):
    values = [value for value, length in runs for _ in range(length)]
    found = detect_changes(values)
    points = found.changes + found.suspects
    assert [point.position for point in points] == sorted({point.position for point in points})
    for point in points:
        assert 0 < point.earliest <= point.position <= point.latest < len(values)
        assert np.isfinite([point.before, point.after, point.ratio or 0, point.low or 0, point.high or 0]).all()


@given(st.integers(0, 1000), st.sampled_from([1e-9, 1e-3, 1e6]))
def test_the_unit_does_not_matter(seed, unit):
    values = bell(np.random.default_rng(seed), 0.01, 80) * stepped(80, (30, 1.1))
    assert positions(values * unit) == positions(values)


def test_a_level_that_wanders_by_less_than_its_noise_is_mostly_left_alone():
    def alarms(size):
        series = (bell(np.random.default_rng(seed), 0.02, 100) * stepped(100, (50, size)) for seed in range(100))
        return sum(bool(positions(values)) for values in series)

    assert alarms(1.01) <= 15
    assert alarms(1.035) >= 95


@pytest.mark.parametrize(("length", "steps"), [(3, []), (4, []), (5, [30, 35])])
def test_a_level_of_under_five_points_is_a_spike(length, steps):
    for seed in range(10):
        values = bell(np.random.default_rng(seed), 0.01, 60) * stepped(60, (30, 1.5), (30 + length, 1 / 1.5))
        assert positions(values) == steps
