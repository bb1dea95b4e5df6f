"""A unit gives one direction, whether its benchmark is run or imported, and a rate's history stays one series."""

from dataclasses import replace

import pytest

from support.projects import TRACK_VALUE, Scratch
from support.store_rows import append_as_first_release, result
from warpwatch.formats.importing import read_results
from warpwatch.jobs.regressions import regressions
from warpwatch.records import Result
from warpwatch.store import upkeep
from warpwatch.store.tables import Store

UNITS = {"GB/s": True, "TFLOPS": True, "tokens per second": True, "ops/us": True, "ms/step": False, "bytes": False}


def rates(commits, value, **fields):
    return [result(commit=str(commit), metric="value", unit="GB/s", value=value, **fields) for commit in commits]


def test_running_and_importing_agree_and_a_stated_direction_wins(tmp_path):
    tracked = [
        f"track_{n} = lambda: track_value()\ntrack_{n}.__name__ = 'track_{n}'\ntrack_{n}.unit = {unit!r}"
        for n, unit in enumerate(UNITS)
    ]
    lines = "\n".join([*tracked, "track_value.unit = 'faults/s'", "track_value.higher_is_better = False", ""])
    project = Scratch(tmp_path, TRACK_VALUE + "    " + lines.replace("\n", "\n    "))
    project.commit({"value.txt": "800"})
    project.commit({"value.txt": "400"})
    verdicts = {row["unit"]: row["verdict"] for row in project.json("compare", "HEAD~", "HEAD", status=1)["verdicts"]}
    assert verdicts == {"faults/s": "better"} | {unit: "worse" if up else "better" for unit, up in UNITS.items()}
    (tmp_path / "t.csv").write_text("name,value,unit\n" + "".join(f"a,1,{unit}\n" for unit in UNITS))
    assert {row.unit: row.higher_is_better for row in read_results(tmp_path / "t.csv").rows} == UNITS


@pytest.mark.parametrize(("higher_is_better", "later"), [(True, 400), (False, 1600)])
def test_a_step_between_old_rows_and_new_ones_is_found(tmp_path, monkeypatch, higher_is_better, later):
    monkeypatch.chdir(tmp_path)
    store = Store(tmp_path / "store")
    append_as_first_release(store, rates(range(15), 800))
    store.append(rates(range(15, 30), later, higher_is_better=higher_is_better))
    for _ in range(2):
        assert len(store.rows(Result, higher_is_better=higher_is_better)) == 30
        assert [change.gates for change in regressions(store.path).changes] == [True]
        upkeep.compact(store)


def test_only_old_rates_of_a_running_benchmark_turn(tmp_path):
    store, (rate,) = Store(tmp_path), rates([1], 800)
    append_as_first_release(store, [rate, replace(rate, unit="bytes"), replace(rate, source="table")])
    assert [row.higher_is_better for row in store.rows(Result)] == [True, False, False]
    assert store.append_new([store.rows(Result)]) == {"results": 0}
