import numpy as np
import pytest

from warpwatch.analysis.verdict import judge_exact, judge_pairs, typical, typical_ratio

LOOKS = (6, 9, 13, 20, 30, 45)


def sequential(rng, change, noise, threshold, spikes=0.0, cases=1):
    base, head = np.exp(rng.normal(0, noise, (2, LOOKS[-1]))) * np.where(rng.random((2, LOOKS[-1])) < spikes, 1.5, 1)
    for look, count in enumerate(LOOKS, 1):
        estimate = judge_pairs(base[:count], head[:count] * (1 + change), threshold, look=look, cases=cases)
        if estimate.verdict != "unsure":
            break
    return estimate.verdict


@pytest.mark.parametrize("spikes", [0, 0.1])
def test_repeated_looks_at_no_change_raise_few_alarms_even_with_no_threshold(spikes):
    rng = np.random.default_rng(1)
    verdicts = [sequential(rng, 0, 0.02, 0, spikes) for _ in range(1000)]
    assert verdicts.count("worse") + verdicts.count("better") <= 15


def test_a_large_suite_shares_the_allowance():
    rng = np.random.default_rng(2)
    assert {sequential(rng, 0, 0.02, 0, cases=1000) for _ in range(1000)} == {"unsure"}


def test_a_clear_change_is_found_through_spikes():
    rng = np.random.default_rng(3)
    assert [sequential(rng, 0.02, 0.002, 0.01, spikes=0.03) for _ in range(200)].count("worse") >= 190


@pytest.mark.parametrize(
    ("base", "head", "higher_is_better", "verdict", "ratio"),
    [
        (100, 100.5, False, "same", 1.005),
        (100, 110, False, "worse", 1.1),
        (100, 110, True, "better", 1.1),
        (100, 90, True, "worse", 0.9),
        (0, 0, False, "same", 1),
        (0, 3, False, "worse", None),
        (4, 0, False, "better", 0),
        (-10, -5, False, "worse", 1.5),
    ],
)
def test_steady_values(base, head, higher_is_better, verdict, ratio):
    estimate = judge_pairs([base] * 6, [head] * 6, 0.01, higher_is_better=higher_is_better)
    assert (estimate.verdict, estimate.ratio) == (verdict, pytest.approx(ratio))


def test_a_few_pairs_convict_nobody():
    assert judge_pairs([1] * 3, [2] * 3, 0.01).verdict == "unsure"
    assert judge_pairs([1], [1], 0.01).low is None


def test_exact_values_must_pass_the_factor_and_the_floor():
    pairs = [(0.1, 0.3), (0.001, 0.01), (0.4, 0.6), (0.3, 0.1)]
    assert [judge_exact(*pair, factor=2, floor=0.05).verdict for pair in pairs] == ["worse", "same", "same", "better"]


def test_the_typical_value_ignores_a_spike_and_is_finer_than_a_tick():
    assert typical([32, 32, 32, 32, 32, 64, 64, 9000]) == 40


def test_stalls_in_half_the_launches_hardly_move_the_typical_ratio():
    rng = np.random.default_rng(4)
    base, head = rng.normal(50, 0.1, (2, 300, 32)) + 1.2 * (rng.random((2, 300, 32)) < 0.5)
    ratios = [typical_ratio(old, 1.005 * new) for old, new in zip(base, head, strict=True)]
    of_the_middles = [typical(new) / typical(old) for old, new in zip(base, head, strict=True)]
    assert np.mean(ratios) == pytest.approx(1.005, abs=2e-4)
    assert np.std(ratios) < np.std(of_the_middles) / 3
