"""`store restore` and `store save`, against a real bare repository."""

import copy
import random
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.git_host import GitHost
from support.projects import Scratch
from support.store_rows import parquet_files, result
from warpwatch.records import Result
from warpwatch.store import files, history, upkeep
from warpwatch.store.tables import Store

RELEASED = Path(__file__).with_name("released_history.sh")
DRAWS = random.Random(0)


class Job:
    """A fresh clone, as a pipeline gets one."""

    def __init__(self, project, host, name, *options):
        self.project = copy.copy(project)
        self.project.root = self.root = project.root.with_name(name)
        project.git("clone", "-q", *(options or ["--depth=1"]), host.url, str(self.root))
        self.store = Store(self.root / "results")

    def add(self, commit, samples=0):
        self.store.append([result(commit=commit, samples=tuple(DRAWS.random() for _ in range(samples)))])
        return self

    def run(self, *words, status=0):
        return self.project.json("store", *words, status=status)

    def commits(self):
        return sorted(row.commit for row in self.store.rows(Result))

    def restored(self):
        self.run("restore")
        return self


@pytest.fixture
def host(tmp_path):
    with (host := GitHost(tmp_path / "host.git")).over_http():
        yield host


@pytest.fixture
def job(tmp_path, host):
    project = Scratch(tmp_path)
    project.commit()
    project.commit()
    project.git("push", "-q", host.url, "main")
    return lambda name, *options: Job(project, host, name, *options)


def test_an_absent_branch_is_no_history_and_an_unrestored_folder_loses_none(job, host):
    first = job("first")
    assert "has no branch warpwatch-history yet" in first.project.cli("store", "restore").stdout
    first.add("a").run("save")
    job("unrestored").add("b").run("save")
    assert first.restored().commits() == ["a", "b"]
    assert first.run("save")["files"] == 0 and len(host.pushes()) == 3
    assert first.project.git("status", "--porcelain") == "?? results/"


def test_a_night_moves_only_what_is_new_and_compaction_frees_the_branch(job, host):
    job("first").add("a", samples=50_000).run("save")
    second, late = job("second", "--single-branch").restored(), job("late", "--single-branch").restored()
    second.add("b").run("save")
    assert host.pushes()[-1] < 20_000 < 300_000 < host.pushes()[-2]
    assert late.restored().commits() == ["a", "b"]
    assert sum(path.stat().st_size for path in late.root.glob(".git/objects/pack/*.pack")) < 500_000
    assert late.project.git("rev-parse", "--is-shallow-repository") == "false"

    upkeep.compact(second.store)
    second.run("save")
    late.add("c").run("save")
    assert len(host.files()) == 2 and host.pushes()[-1] < 20_000
    assert host.git("rev-list", "--count", "warpwatch-history") == "1"
    assert job("last").restored().commits() == ["a", "b", "c"]


def test_a_job_that_another_overtakes_tries_again(job):
    job("first").add("a").run("save")
    slow, quick = job("slow").restored().add("slow"), job("quick").restored().add("quick")
    for one in (slow, quick):
        upkeep.compact(one.store)
    hook = slow.root / ".git/hooks/pre-push"
    save = shlex.join([sys.executable, "-m", "warpwatch", "store", "save"])
    hook.write_text(f"#!/bin/sh\nrm $0; cd {quick.root} && unset GIT_SHALLOW_FILE && {save}\n")
    hook.chmod(0o755)
    slow.run("save")
    assert not hook.exists() and job("last").restored().commits() == ["a", "quick", "slow"]


def test_the_released_script_and_the_commands_read_each_others_branches(job):
    old = job("old", "--no-single-branch")
    subprocess.run(["bash", RELEASED, "restore", "results"], cwd=old.root, check=True)
    old.add("a")
    (old.store.path / "my own.parquet").write_text("kept")
    subprocess.run(["bash", RELEASED, "save", "results"], cwd=old.root, check=True)
    job("new").restored().add("b").run("save")
    again = job("again", "--no-single-branch")
    subprocess.run(["bash", RELEASED, "restore", "results"], cwd=again.root, check=True)
    assert again.commits() == ["a", "b"] and (again.store.path / "my own.parquet").read_text() == "kept"


def test_large_files_are_split_and_a_large_save_takes_several_pushes(job, host, monkeypatch):
    first = job("first")
    rows = [result(commit=f"c{number}", samples=tuple(DRAWS.random() for _ in range(2000))) for number in range(40)]
    first.store.append(rows[:20])
    host.refuse_files_over(100_000)
    refused = first.project.cli("store", "save")
    assert refused.returncode == 2 and "is too large" in refused.stderr

    monkeypatch.setattr(files, "FILE_BYTES", 100_000)
    monkeypatch.setattr(history, "PUSH_BYTES", 200_000)
    monkeypatch.chdir(first.root)
    first.store.append(rows[20:])
    assert sum(path.stat().st_size > 100_000 for path in parquet_files(first.store)) == 1
    history.save(first.store, "origin")
    assert len(host.pushes()[2:]) > 1 and max(host.pushes()[2:]) < 310_000
    assert job("last").restored().store.rows(Result) == rows


def test_a_damaged_file_is_named_and_takes_nothing_off_the_branch(job):
    first = job("first").add("a", samples=100).add("b")
    first.run("save")
    upkeep.compact(first.store)
    (joined,) = parquet_files(first.store)
    joined.write_bytes(joined.read_bytes().replace(b"host", b"most"))
    assert [Path(damage["file"]).name for damage in first.run("save", status=2)["damaged"]] == [joined.name]
    assert job("last").restored().commits() == ["a", "b"]


def test_a_url_needs_no_clone(job, host, tmp_path, monkeypatch):
    job("first").add("a").run("save")
    monkeypatch.chdir(tmp_path)
    history.restore(Store("copy"), "host.git")
    assert [row.commit for row in Store("copy").rows(Result)] == ["a"]


@pytest.mark.parametrize("credentials", ["ci:hunter2", "hunter2", "127.0.0.1:hunter2/hunter2"])
def test_a_wrong_remote_is_an_error_without_its_token(job, host, credentials):
    first = job("first").add("a")
    url = host.url.replace("//", f"//{credentials}@").replace("host.git", "absent.git")
    for action in ("restore", "save"):
        done = first.project.cli("store", action, "--remote", url)
        assert done.returncode == 2 and "Cannot fetch the history" in done.stderr and "--remote" in done.stderr
        assert "hunter2" not in done.stdout + done.stderr
