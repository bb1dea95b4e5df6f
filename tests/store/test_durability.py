import errno
import os
import random
import resource
import shutil
import signal

import pyarrow.parquet as pq
import pytest

from support import store_crashes
from support.store_crashes import BATCH, processes
from support.store_rows import parquet_files, result
from warpwatch.errors import UsageError
from warpwatch.records import BuildLog, Result
from warpwatch.store import compaction, files, upkeep
from warpwatch.store.tables import Store

NO_FAULTS = {"lost": 0, "twice": 0, "torn": 0, "damaged": 0}


def filled(path, *commits):
    store = Store(path)
    for commit in commits:
        store.append([result(commit=commit)])
    return store


def commits(store):
    return sorted(row.commit for row in store.rows(Result))


@pytest.mark.parametrize("job", store_crashes.JOBS)
def test_a_killed_writer_loses_nothing(tmp_path, job):
    store, rng, reported = Store(tmp_path / "store"), random.Random(1), set()
    for number in range(5):
        reported |= store_crashes.kill_one(job, store.path, f"kill{number}", rng.uniform(0, 0.1))
        assert store_crashes.faults(store, reported) == NO_FAULTS


def test_eight_writers_with_a_reader_and_a_compactor_lose_nothing(tmp_path):
    store = Store(tmp_path)
    writers = [processes.Process(target=store_crashes.append_batches, args=(tmp_path, n, 20)) for n in range(8)]
    for writer in writers:
        writer.start()
    seen = set()
    while any(writer.is_alive() for writer in writers):
        now = commits(store)
        assert seen <= set(now)
        assert len(now) == BATCH * len(set(now))
        seen = set(now)
        upkeep.compact(store)
    assert [writer.exitcode for writer in writers] == [0] * 8
    assert store_crashes.faults(store, {f"{n}-{batch}" for n in range(8) for batch in range(20)}) == NO_FAULTS


def test_a_reader_follows_a_compaction_that_overtakes_it(tmp_path, monkeypatch):
    store, opened, calls = filled(tmp_path, "a", "b", "c"), files.opened, []

    def compact_after_the_first_file(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            upkeep.compact(store)
        return opened(*arguments)

    monkeypatch.setattr(files, "opened", compact_after_the_first_file)
    assert commits(store) == ["a", "b", "c"]
    assert len(parquet_files(store)) == 1


def test_stores_merge_by_copying_even_after_a_compaction(tmp_path):
    ours = filled(tmp_path / "ours", "a", "b")
    theirs = Store(shutil.copytree(ours.path, tmp_path / "theirs"))
    filled(theirs.path, "c")
    upkeep.compact(theirs)
    filled(ours.path, "d")
    shutil.copytree(theirs.path, ours.path, dirs_exist_ok=True)
    assert commits(ours) == ["a", "b", "c", "d"]
    upkeep.compact(ours)
    assert [pq.read_metadata(path).num_rows for path in parquet_files(ours)] == [4]


def test_a_compaction_that_rewrites_one_of_its_inputs_keeps_it(tmp_path):
    store = filled(tmp_path / "store", "a", "b")
    backup = shutil.copytree(store.path, tmp_path / "backup")
    upkeep.compact(store)
    shutil.copytree(backup, store.path, dirs_exist_ok=True)
    upkeep.compact(store)
    assert commits(store) == ["a", "b"]


def test_merge_adds_only_what_is_missing(tmp_path):
    ours = filled(tmp_path / "ours", "a")
    theirs = filled(shutil.copytree(ours.path, tmp_path / "theirs"), "b", "c")
    upkeep.compact(theirs)
    assert upkeep.merge(ours, [theirs, theirs, ours]).added == {"results": 2}
    assert commits(ours) == commits(theirs) == ["a", "b", "c"]
    with pytest.raises(UsageError, match="no store at"):
        upkeep.merge(ours, [Store(tmp_path / "nowhere")])


@pytest.mark.parametrize("keep", [0, 0.5, 0.999])
def test_a_truncated_file_is_named_and_set_aside_and_a_copy_restores_it(tmp_path, caplog, keep):
    store = filled(tmp_path / "store", "a")
    (victim,) = parquet_files(store)
    backup = Store(shutil.copytree(store.path, tmp_path / "backup"))
    filled(store.path, "b")
    victim.write_bytes(victim.read_bytes()[: int(keep * victim.stat().st_size)])
    assert commits(store) == ["b"]
    assert victim.name in caplog.text
    (damage,) = upkeep.verify(store).damaged
    assert damage.moved_to.exists() and not victim.exists()
    assert not upkeep.verify(store).damaged
    upkeep.merge(store, [backup])
    assert commits(store) == ["a", "b"]


def test_any_flipped_bit_is_found_and_none_stops_a_reader(tmp_path):
    store, rng = filled(tmp_path, "a"), random.Random(2)
    (victim,) = parquet_files(store)
    filled(tmp_path, "b")
    sound = victim.read_bytes()
    for _ in range(150):
        content = bytearray(sound)
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        victim.write_bytes(content)
        assert commits(store) in (["b"], ["a", "b"])
        assert [damage.file for damage in upkeep.verify(store).damaged] == [victim]


def test_no_flipped_bit_in_the_columns_types_stops_a_reader(tmp_path):
    store = filled(tmp_path, "a")
    (victim,) = parquet_files(store)
    filled(tmp_path, "b")
    sound = victim.read_bytes()
    footer = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    for name in (b"commit", b"samples", b"parent_run", b"_id"):
        start = sound.index(name, footer)
        for place in (*range(start - 6, start + 1), *range(start + len(name), start + len(name) + 6)):
            for bit in (1, 4, 16):
                victim.write_bytes(sound[:place] + bytes([sound[place] ^ bit]) + sound[place + 1 :])
                assert commits(store) in (["b"], ["a", "b"])


def test_tidying_never_takes_in_a_damaged_file(tmp_path):
    store = filled(tmp_path, "a")
    (victim,) = parquet_files(store)
    victim.write_bytes(b"junk")
    filled(tmp_path, *map(str, range(compaction.FAN_IN)))
    assert victim.read_bytes() == b"junk"
    assert len(commits(store)) == compaction.FAN_IN


def test_a_later_format_is_refused_with_advice(tmp_path, monkeypatch):
    store = filled(tmp_path / "folder", "a")
    (store.path / "warpwatch-v2").mkdir()
    with monkeypatch.context() as later:
        later.setattr(files, "FORMAT", 2)
        by_file = filled(tmp_path / "file", "a")
    for action in (commits, upkeep.verify, upkeep.compact, lambda store: store.append([result()])):
        with pytest.raises(UsageError, match=r"format 2.*Upgrade"):
            action(store)
    with pytest.raises(UsageError, match=r"format 2.*Upgrade"):
        upkeep.verify(by_file)
    assert len(parquet_files(by_file)) == 1


def test_a_write_that_does_not_fit_harms_nothing(tmp_path):
    store = filled(tmp_path, "a")
    before = set(tmp_path.rglob("*.*"))
    large = BuildLog(commit="b", cell="host", status="ok", log=random.Random(3).randbytes(99_999).hex())
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(UsageError, match="Free some space"):
            store.append([result(commit="b"), large])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert set(tmp_path.rglob("*.*")) == before


def test_a_disk_that_fills_during_compaction_harms_nothing(tmp_path, monkeypatch):
    store = filled(tmp_path, "a", "b")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        upkeep.compact(store)
    assert commits(store) == ["a", "b"]


def test_a_read_only_store_reads_and_refuses_to_be_written(tmp_path, monkeypatch):
    filled(tmp_path / "store", "a").rows(Result)
    folders = [path for path in (tmp_path, *tmp_path.rglob("*")) if path.is_dir()]
    for folder in folders:
        folder.chmod(0o555)
    monkeypatch.chdir(tmp_path)
    user, store = os.geteuid(), Store("store")
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        assert commits(store) == ["a"]
        with pytest.raises(UsageError, match="Make it writable"):
            store.append([result()])
    finally:
        os.seteuid(user)
        for folder in folders:
            folder.chmod(0o755)


def test_only_old_partial_files_are_swept_away(tmp_path):
    store = filled(tmp_path, "a")
    old, young = (parquet_files(store)[0].with_name(f".{name}.partial") for name in ("old", "young"))
    old.touch()
    young.touch()
    os.utime(old, (0, 0))
    upkeep.compact(store)
    assert young.exists() and not old.exists()
