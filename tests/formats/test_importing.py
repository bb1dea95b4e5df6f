import json

import pytest

from support.tool_outputs import FILES, asv_result
from warpwatch.errors import UsageError
from warpwatch.formats.importing import ImportOptions, import_paths, read_results
from warpwatch.records import Commit, Result
from warpwatch.store import upkeep
from warpwatch.store.tables import Store

LISTING = {
    "s.S.time_sum": {"type": "time", "unit": "seconds", "param_names": ["n", "kind"]},
    "s.track_rate": {"type": "track", "unit": "steps/s"},
    "version": 2,
}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def add_asv(folder, listing=LISTING, **fields):
    document = asv_result(**fields)
    machine = folder / document["params"]["machine"]
    machine.mkdir(exist_ok=True)
    (folder / "benchmarks.json").write_text(json.dumps(listing))
    (machine / "machine.json").write_text('{"version": 1}')
    (machine / f"{document['commit_hash'][:8]}-{document['env_name']}.json").write_text(json.dumps(document))


def test_asv_results_get_the_names_of_our_own_runner(folder, store):
    add_asv(folder)
    assert import_paths(store, [folder]).notes == ()
    rows = store.rows(Result)
    assert {(row.cell, row.mode, row.device) for row in rows} == {("host", "host", "CPU")}
    assert [(r.benchmark, r.case, r.metric, r.timer, r.unit, r.status, r.value) for r in rows] == [
        ("s.S.time_sum", "n=1, kind=a b", "time", "host-clock", "s", "ok", 0.5),
        ("s.S.time_sum", "n=1, kind=None", "time", "host-clock", "s", "crashed", None),
        ("s.S.time_sum", "n=2, kind=a b", "time", "host-clock", "s", "skipped", None),
        ("s.S.time_sum", "n=2, kind=None", "time", "host-clock", "s", "ok", 2),
        ("s.peakmem_sum", "", "peakmem", "", "bytes", "ok", 4096),
        ("s.track_rate", "", "value", "", "steps/s", "ok", 7.5),
    ]
    assert (rows[0].samples, rows[0].benchmark_version, rows[-1].higher_is_better) == ((0.4, 0.6), "v1", True)
    assert [commit.date.timestamp() for commit in store.rows(Commit)] == [1_600_000_000]


def test_asv_format_1(folder):
    results = {"time_a": 0.5, "time_b": None, "time_c": {"result": 2, "samples": [1, 3]}}
    results["time_d"] = {"result": [None], "params": [["u'x'", "2"]]}
    (folder / "old.json").write_text(json.dumps({"version": 1, "commit_hash": "a", "date": 0, "results": results}))
    assert [(row.case, row.value, row.samples) for row in read_results(folder / "old.json").rows] == [
        *[("", 0.5, ()), ("", None, ()), ("", 2, (1, 3))],
        *[("param1=x", None, ()), ("param1=2", None, ())],
    ]


def test_asv_environments_stay_apart_and_the_latest_continues_as_host(folder):
    add_asv(folder, env="old", started=1)
    add_asv(folder, env="new")
    add_asv(folder, machine="other", env="old", cpu="other CPU", started=1)
    cells = {row.run: row.cell for row in read_results(folder).rows}
    assert cells == {"box/new": "host", "box/old": "host/box-old", "other/old": "host"}


def test_an_asv_folder_that_has_grown_adds_only_what_is_new(folder, store):
    add_asv(folder)
    import_paths(store, [folder])
    add_asv(folder, commit="b" * 40)
    add_asv(folder, {"version": 2}, env="newer", started=1_800_000_000_000)
    assert import_paths(store, [folder]).added == 12
    assert import_paths(store, [folder]).added == 0
    assert {row.cell for row in store.rows(Result, run="box/virtualenv-py3.12")} == {"host"}


def test_a_second_asv_run_counts_even_when_its_values_are_equal(folder, store):
    for started in (1, 2):
        add_asv(folder, started=started)
        import_paths(store, [folder])
    assert len(store.rows(Result, case="n=1, kind=a b")) == 2


def test_an_asv_project_gives_only_its_results(folder):
    (folder / ".asv" / "results").mkdir(parents=True)
    add_asv(folder / ".asv" / "results")
    (folder / "settings.json").write_text("{ not JSON")
    assert len(read_results(folder).rows) == 6


def test_no_format_is_imported_twice_even_through_a_merge(folder, store, tmp_path):
    for name, text in {**FILES, "readme.txt": "Results of the night"}.items():
        (folder / name).write_text(text)
    first = import_paths(store, [folder, folder / "ck.log"])
    assert first.added == len(store.rows(Result)) == len(read_results(folder).rows)
    assert any("readme.txt" in note for note in first.notes)
    assert import_paths(store, [folder]).added == 0
    import_paths(Store(tmp_path / "other"), [folder])
    assert not any(upkeep.merge(store, [Store(tmp_path / "other")]).added.values())


def test_a_log_that_has_grown_adds_its_new_lines_even_equal_ones(folder, store):
    for copies in (1, 2):
        (folder / "run.log").write_text(FILES["rocblas.csv"] * copies)
        assert import_paths(store, [folder / "run.log"]).added == 2


def test_the_same_numbers_at_another_commit_are_new(folder, store):
    (folder / "run.log").write_text(FILES["ck.log"])
    for commit in "ab":
        import_paths(store, [folder], ImportOptions(commit=commit, cell="rocm/gfx942"))
    assert [(row.commit, row.cell) for row in store.rows(Result, metric="time")] == [(c, "rocm/gfx942") for c in "ab"]


def test_one_bad_file_stores_nothing(folder, store):
    add_asv(folder)
    (folder / "box" / "z.json").write_text('{"commit_hash": ')
    with pytest.raises(UsageError, match=r"z\.json, line 1"):
        import_paths(store, [folder])
    assert not store.path.exists()
