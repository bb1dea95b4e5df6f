"""Rows that the first release wrote get their typed fields as they are read, and mean what new rows mean."""

import shutil
from collections import Counter
from dataclasses import replace

import pytest

from support.projects import Scratch
from support.surface import STORES
from warpwatch.records import Alarm, Baseline, Bisection, Comparison, Night, Result
from warpwatch.store import upkeep
from warpwatch.store.tables import Store
from warpwatch.store.upgrade import RULES, missing_fields


@pytest.fixture
def edits(tmp_path):
    return Store(shutil.copytree(STORES / "edits", tmp_path / "edits"))


def test_old_results_say_what_they_are():
    rows = Store(STORES / "library").rows(Result)
    kinds = {row.kind: row for row in rows}
    assert {"case", "binary", "peak", "build"} == kinds.keys()
    assert all(row.is_case == ("." in row.benchmark) for row in rows)
    derived = {row.metric.partition(":")[0] for row in rows if row.derived}
    assert derived == {"throughput", "bandwidth", "peak_share", "speedup"} and not kinds["peak"].derived
    assert "cuBLAS" in {row.rival for row in rows}


def test_old_pairings_name_the_night_that_started_them(edits):
    nights = {night.run for night in edits.rows(Night)}
    started = edits.rows(Comparison, purpose=["paired", "confirmed"])
    assert {row.purpose for row in started} == {"paired", "confirmed"} and {row.parent_run for row in started} <= nights


def test_old_and_new_rows_keep_their_fields_in_one_file(edits):
    # By the first release's rules this name would be a GPU's ceiling.
    new = replace(edits.rows(Result, metric="bandwidth", kind="case")[0], benchmark="peak", derived=False)
    edits.append([new])
    before = edits.rows(Result)
    assert upkeep.compact(edits).files_after == 8
    assert Counter(edits.rows(Result)) == Counter(before) and edits.rows(Result, benchmark="peak", kind="case") == [new]


def test_the_rules_give_back_the_fields_that_the_commands_write(tmp_path):
    """Today's names and messages are still the first release's, so real rows hold the rules to their meaning."""
    project = Scratch(tmp_path)
    for value in ("100", "200", "no number"):
        project.commit({"value.txt": value})
        project.cli("nightly")
    project.cli("compare", "HEAD", "HEAD~")
    project.cli("compare", "HEAD~2", "HEAD")
    project.cli("compare", "HEAD~2", "HEAD~2", "--skip-identical")
    store = Store(project.root / "results")
    assert {row.not_compared for row in store.rows(Comparison)} == {"", "base", "head", "identical"}
    for table in (Result, Comparison, Bisection, Baseline, Alarm):
        rows = store.rows(table)
        assert rows
        for row in rows:
            assert missing_fields(row) == {name: getattr(row, name) for name in RULES[table]}
