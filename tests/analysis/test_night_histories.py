"""Random histories of a repository and its nights, held against a model that knows each commit's true cost."""

import random
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from support.night_model import CASES, CRASHES, STEPS, TABLES, World, random_history
from warpwatch.analysis.night import acceptance, baselines, memory, suite

cases, back = st.sampled_from(CASES), st.integers(0, 3)
steps = st.tuples(*(st.sampled_from(STEPS) for _ in CASES))


class Histories(RuleBasedStateMachine):
    """After each night the model checks that what is worse than its level is open or unchecked, and nothing else is."""

    def __init__(self):
        super().__init__()
        self.world = World()

    def teardown(self):
        self.world.night()

    @rule(steps=steps, then_night=st.booleans())
    def commit(self, steps, then_night):
        self.world.commit(steps)
        if then_night:
            self.world.night()

    @rule(back=back)
    def revert(self, back):
        self.world.revert(back)

    @rule(back=back, topic=st.lists(steps, min_size=1, max_size=3), own=steps)
    def merge(self, back, topic, own):
        self.world.merge(back, topic, own)

    @rule(back=back, steps=steps)
    def force_push(self, back, steps):
        self.world.force_push(back, steps)

    @rule(case=cases)
    def rename(self, case):
        self.world.rename(case)

    @rule(case=cases)
    def remove_or_restore(self, case):
        self.world.remove_or_restore(case)

    @rule(back=back)
    def accept(self, back):
        self.world.accept(back)

    @rule(back=back)
    def another_branch(self, back):
        self.world.switch_branch(back)

    @rule(table=st.sampled_from(TABLES), whole=st.booleans())
    def damaged_table(self, table, whole):
        self.world.damage(table, whole=whole)

    @rule(only=cases)
    def partial_night(self, only):
        self.world.night(only)

    @rule(crash=st.sampled_from(CRASHES), crashing=cases, search=st.booleans())
    def night(self, crash, crashing, search):
        self.world.night(None, crash, crashing, search=search)


TestHistories = Histories.TestCase
TestHistories.settings = settings(
    max_examples=150,
    stateful_step_count=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def play():
    return sum((random_history(random.Random(seed), 35) for seed in range(150)), Counter())


def test_the_histories_reach_every_kind_of_answer():
    assert min(play()[kind] for kind in ("open", "clear", "unchecked", "accepted")) > 50


@pytest.mark.parametrize(
    ("module", "name", "faulty"),
    [
        (suite, "old_names", lambda went, came: {}),
        (acceptance, "_excess", lambda *arguments: {}),
        (memory, "_is_whole", lambda rows, count: True),
        (baselines, "_rewind", lambda draft, case: draft.move(case, draft.branch.fork(draft.baselines[case].commit))),
    ],
    ids=["a rename starts afresh", "an acceptance takes all", "damage goes unseen", "a rewrite goes to the fork"],
)
def test_the_model_notices_a_broken_rule(monkeypatch, module, name, faulty):
    monkeypatch.setattr(module, name, faulty)
    with pytest.raises(AssertionError):
        play()
