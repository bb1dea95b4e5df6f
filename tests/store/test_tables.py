import math
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.store_rows import parquet_files, result
from warpwatch.errors import UsageError
from warpwatch.records import TABLES, BuildLog, Commit, Result
from warpwatch.store import compaction, files, upkeep
from warpwatch.store.loading import load
from warpwatch.store.tables import Store

HERE = Path(__file__).parent
WHEN = datetime(2025, 1, 31, tzinfo=UTC)
TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12)
RESULTS = st.builds(
    result,
    benchmark=TEXT,
    case=TEXT,
    detail=TEXT,
    value=st.none() | st.floats(allow_nan=False),
    samples=st.lists(st.floats(allow_nan=False), max_size=4).map(tuple),
    seed=st.none() | st.integers(-(2**63), 2**63 - 1),
    dirty=st.booleans(),
    recorded=st.datetimes(timezones=st.just(UTC)),
)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@given(rows=st.lists(RESULTS, min_size=1, max_size=6))
def test_rows_come_back_as_they_were_and_filters_find_them(tmp_path_factory, rows):
    store = Store(tmp_path_factory.mktemp("store"))
    store.append(rows)
    assert store.rows(Result) == rows
    assert store.rows(Result, benchmark=rows[0].benchmark) == [r for r in rows if r.benchmark == rows[0].benchmark]
    assert list(store.read("results")["case"]) == [row.case for row in rows]


def test_surrogates_nuls_and_nan_are_stored(store):
    store.append(
        [result(case="a\udc80", value=math.nan, samples=(math.inf,)), result(case="a\0b"), result(case="a\0c")]
    )
    assert list(store.read("results")["case"]) == ["a\\udc80", "a\\x00b", "a\\x00c"]
    (row,) = store.rows(Result, case="a\udc80")
    assert math.isnan(row.value)
    assert row.samples == (math.inf,)


def test_a_store_may_lie_at_a_path_that_is_not_utf8(tmp_path):
    store = Store(tmp_path / "caf\udce9 [1]")
    store.append([result()])
    assert len(store.rows(Result)) == upkeep.verify(store).files == 1


def test_filters_and_columns(store):
    store.append([result(cell=cell, value=n, dirty=n == 2, seed=2**62 + n) for n, cell in enumerate("cba")])
    frame = store.read("results", columns=["value", "cell", "seed"], cell=["a", "c"], metric=None)
    assert frame.to_dict("list") == {"value": [0.0, 2.0], "cell": ["c", "a"], "seed": [2**62, 2**62 + 2]}
    assert list(frame["cell"].cat.categories) == ["a", "c"]
    assert len(store.read("results", dirty=False)) == 2
    assert store.read("results", cell=[]).empty


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        ("result", {}, "Did you mean 'results'"),
        ("results", {"columns": ["valu"]}, "Did you mean 'value'"),
        ("results", {"cel": "x"}, "Did you mean 'cell'"),
        ("results", {"cell": 3}, "holds str"),
    ],
)
def test_a_mistaken_query_is_explained(store, table, arguments, message):
    with pytest.raises(UsageError, match=message):
        store.read(table, **arguments)


def test_an_empty_table_has_the_types_of_a_full_one(store):
    empty = store.read("results")
    store.append([result()])
    assert list(map(str, empty.dtypes)) == list(map(str, store.read("results").dtypes))


def test_a_row_sent_again_is_read_once_but_equal_rows_of_one_batch_all_count(store):
    row = result()
    store.append([row, row])
    store.append([row])
    store.append([replace(row, recorded=WHEN)])
    assert len(store.rows(Result)) == 3


def test_the_fullest_record_of_a_commit_wins(store):
    full = Commit(commit="b", parent="a", date=WHEN, subject="Tile")
    for commit in (Commit(commit="b", date=WHEN), full, Commit(commit="b", date=datetime.now(UTC))):
        store.append([commit])
    assert store.rows(Commit) == [full]


def test_a_new_field_reads_as_its_default_and_survives_an_older_release(store, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Later(Result):
        cache: str = "cold"
        tries: int = 3
        tags: tuple[str, ...] = ()

    old, new = result(recorded=WHEN), Later(**vars(result(commit="c1")), cache="warm", tries=1, tags=("x",))
    store.append([old])
    with monkeypatch.context() as later:
        later.setitem(TABLES, "results", Later)
        store.append([new, Later(**vars(old))])
        assert store.rows(Later) == [Later(**vars(old)), new]
    upkeep.compact(store)
    assert len(parquet_files(store)) == 1
    monkeypatch.setitem(TABLES, "results", Later)
    assert store.rows(Later) == [Later(**vars(old)), new]
    assert store.rows(Later, cache="cold") == [Later(**vars(old))]


def test_the_kept_store_of_format_1_opens_and_knows_its_rows(tmp_path):
    rows = runpy.run_path(str(HERE / "make_format_1.py"))["ROWS"]
    store = Store(shutil.copytree(HERE / "format-1", tmp_path / "store"))
    assert not upkeep.verify(store).damaged
    for kind in {type(row) for row in rows}:
        assert store.rows(kind) == [row for row in rows if type(row) is kind]
    assert not any(store.append_new([rows]).values())
    written = {folder.name for folder in (HERE / "format-1" / "warpwatch-v1").iterdir()}
    assert {table for table in TABLES if len(getattr(load(store.path), table))} == written


def test_appending_keeps_the_files_few(store):
    script = (
        "import sys; from warpwatch.records import Result; from warpwatch.store.tables import Store\n"
        "for n in range(70): Store(sys.argv[1]).append("
        "[Result(commit=str(n), cell='host', mode='host', benchmark='b', metric='time', samples=(1.0,))])\n"
    )
    subprocess.run([sys.executable, "-c", script, store.path], check=True)
    assert len(parquet_files(store)) < compaction.FAN_IN
    assert [row.commit for row in store.rows(Result)] == [str(n) for n in range(70)]


def test_a_series_is_found_among_many_row_groups(store, monkeypatch):
    monkeypatch.setattr(files, "GROUP_ROWS", 7)
    rows = [result(benchmark=name, case=str(n % 5), value=n) for n in range(30) for name in ("z", "é", "a", "")]
    store.append(rows)
    for name in ("z", "é", "a", ""):
        assert store.rows(Result, benchmark=name, case="3") == [r for r in rows if (r.benchmark, r.case) == (name, "3")]


def test_load_filters_each_table_that_has_the_column(store):
    builds = [BuildLog(commit="c0", cell=cell, status="ok") for cell in "ab"]
    store.append([result(cell="a"), result(cell="a", metric="error"), result(cell="b"), *builds])
    tables = load(store.path, cell="a", metric="time", columns=["value"])
    assert tables.results.shape == (1, 1)
    assert list(tables.builds["cell"]) == ["a"]
    assert tables.commits.empty and tables.verdicts.empty and tables.bisections.empty


def test_load_refuses_a_mistyped_folder(tmp_path):
    with pytest.raises(UsageError, match="no store at"):
        load(tmp_path / "reslts")
