"""Disks that are really full or read-only, and the build cache's limit."""

import json
import os
import subprocess
import sys

import pytest

import warpwatch
from support.projects import Scratch, only
from warpwatch.builds.cache import mark_finished, using_cache

UNSHARE = ["unshare", "--mount", *([] if os.getuid() == 0 else ["--map-root-user"])]


class SmallDisk:
    """A tmpfs that only the commands run through it can see."""

    def __init__(self, folder, holder):
        self.folder, self._holder = folder, holder

    def run(self, project, *command):
        user = [] if os.getuid() == 0 else ["--user", "--preserve-credentials"]
        enter = ["nsenter", f"--target={self._holder.pid}", "--mount", *user, "env", "-C", project.root]
        return subprocess.run([*enter, *command], env=project.env, capture_output=True, text=True)

    def warpwatch(self, project, *arguments):
        done = self.run(project, sys.executable, "-m", "warpwatch", *arguments)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def fill(self, project):
        assert "No space" in self.run(project, "cp", "/dev/zero", self.folder / "filler").stderr

    def contents(self, project):
        listing = "find . -name '*.parquet' -o -name '*.partial' | sort | xargs sha256sum"
        return self.run(project, "env", "-C", self.folder, "sh", "-c", listing).stdout


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = [*UNSHARE, "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && echo ready && exec cat', folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs a mount namespace")
        yield SmallDisk(folder, holder)


def test_a_full_or_read_only_store_is_named_and_unharmed(tmp_path, disk):
    project = Scratch(tmp_path, settings={"store": str(disk.folder)})
    project.commit({"t.csv": "commit,date,benchmark,value,unit\nabc,2025-01-31,b,1,s\n"})
    project.write({"u.csv": "commit,date,benchmark,value,unit\nabd,2025-02-01,b,2,s\n"})
    assert [disk.warpwatch(project, *command).returncode for command in (["run"], ["import", "t.csv"])] == [0, 0]
    before = disk.contents(project)
    disk.fill(project)
    for command in (["run"], ["import", "u.csv"], ["store", "compact"]):
        done = disk.warpwatch(project, *command)
        assert done.returncode == 2 and "No space left on device. What it held is unharmed" in done.stderr
    assert disk.run(project, "rm", disk.folder / "filler").returncode == 0
    assert disk.run(project, "mount", "-o", "remount,ro", disk.folder).returncode == 0
    done = disk.warpwatch(project, "run")
    assert done.returncode == 2 and "Read-only file system" in done.stderr
    assert disk.contents(project) == before
    assert len(json.loads(disk.warpwatch(project, "export", "--format", "json").stdout)["results"]) == 2


def test_a_full_cache_is_named_and_is_no_failure_of_the_commit(tmp_path, disk):
    project = Scratch(tmp_path, build_command=["cp value.txt big {build_cache_dir}"])
    project.env["WARPWATCH_CACHE"] = str(disk.folder)
    project.commit({"big": "x" * 600_000})  # the source fits, and its product does not
    done = disk.warpwatch(project, "run", "--json")
    assert done.returncode == 2 and "No space left on device. Make room" in done.stderr
    project.commit({"big": "x"})
    assert only(json.loads(disk.warpwatch(project, "run", "--json").stdout)["results"], metric="value")["value"] == 100


def test_a_cache_that_the_source_fills_or_that_is_read_only_is_named(tmp_path, disk):
    project = Scratch(tmp_path)
    project.env["WARPWATCH_CACHE"] = str(disk.folder)
    project.commit({"big": "x" * 2_000_000})
    done = disk.warpwatch(project, "nightly")
    assert done.returncode == 2 and "No space left on device" in done.stderr
    assert disk.run(project, "mount", "-o", "remount,ro", disk.folder).returncode == 0
    done = disk.warpwatch(project, "run")
    assert done.returncode == 2 and "Read-only file system" in done.stderr
    assert "build-failed" not in project.cli("export").stdout


def test_a_temporary_folder_that_the_compiler_fills_and_empties_again_is_named(tmp_path, disk):
    project = Scratch(tmp_path, build_command=["cc -shared k.c"])
    project.env["TMPDIR"] = str(disk.folder)
    project.commit({"k.c": "char table[2000000] = {1};"})
    done = disk.warpwatch(project, "run")
    assert done.returncode == 2 and "No space left on device" in done.stderr and "TMPDIR" in done.stderr


def test_a_benchmark_that_finds_the_caches_disk_full_has_not_crashed(tmp_path, disk):
    project = Scratch(tmp_path, "def track_it():\n    return open('data', 'wb').write(bytes(2_000_000))")
    project.env["WARPWATCH_CACHE"] = str(disk.folder)
    project.commit()
    assert disk.warpwatch(project, "run").returncode == 2
    assert "crashed" not in project.cli("export").stdout


def test_reports_and_exports_name_a_full_disk(tmp_path, disk):
    project = Scratch(tmp_path)
    project.commit()
    project.commit({"value.txt": "200"})
    disk.fill(project)
    for command in ("compare HEAD~1 --junit", "nightly -o", "report -o", "publish -o", "export --format asv -o"):
        done = disk.warpwatch(project, *command.split(), disk.folder / "made")
        assert done.returncode == 2 and "No space left on device" in done.stderr, command
        disk.run(project, "rm", "-r", disk.folder / "made")
    assert "worse" in set(warpwatch.load(project.root / "results").verdicts.verdict)


def entry(cache, name, used=None):
    (folder := cache / "builds" / name).mkdir()
    (folder / "product").write_bytes(bytes(1000))
    if used is not None:
        mark_finished(folder)
        os.utime(folder / "build.json", (used, used))


def test_the_last_job_to_leave_drops_the_unfinished_and_the_longest_unused(tmp_path):
    with using_cache(tmp_path, 2500):
        with using_cache(tmp_path, 0):
            for name, used in (("old", 1), ("new", 3), ("middle", 2), ("unfinished", None), ("torn", 4)):
                entry(tmp_path, name, used)
            (tmp_path / "builds/torn/build.json").write_text('{"si')
        assert len(list(tmp_path.glob("builds/*"))) == 5
    assert {path.name for path in tmp_path.glob("builds/*")} == {"new", "middle"}


def test_a_range_leaves_the_cache_within_its_size(tmp_path):
    project = Scratch(tmp_path, settings={"cache_size": "500kB"})
    first = project.commit({"big": "x" * 200_000})
    for value in range(4):
        project.commit({"value.txt": str(value)})
    assert [row["value"] for row in project.json("run", f"{first}..")["results"]] == [0, 1, 2, 3]
    assert 200_000 < sum(path.lstat().st_size for path in (tmp_path / "cache/builds").rglob("*")) <= 500_000
