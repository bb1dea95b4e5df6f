import subprocess
import sys

import pytest
import yaml

from support.builds import built
from support.projects import Scratch
from warpwatch.errors import UsageError
from warpwatch.jobs.init import init
from warpwatch.project.config import load_project


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}


def test_a_second_init_restores_only_what_is_missing(tmp_path):
    folder = tmp_path / 'a "name"'
    init(folder)
    (folder / "benchmarks/axpy.py").write_text("mine")
    (folder / "matrix.toml").unlink()
    assert init(folder).written == (folder / "matrix.toml",)
    assert (folder / "benchmarks/axpy.py").read_text() == "mine"
    assert load_project(folder).file.project == 'a "name"'


@pytest.mark.parametrize("inside", ["", "libs/gpu"])
def test_the_example_builds_beside_a_repositorys_own_folders(tmp_path, monkeypatch, inside):
    scratch = Scratch(tmp_path)
    (scratch.root / "asv.conf.json").unlink()
    scratch.commit({"kernels/Makefile": "all:\n\tfalse", ".gitignore": "*.o"})
    before = contents(scratch.root)
    scratch.root /= inside
    init(scratch.root)
    assert before.items() <= contents(tmp_path).items()
    assert (built(scratch, monkeypatch).products / "libaxpy.so").is_file()


def test_an_asv_project_gets_only_a_valid_pipeline(tmp_path):
    scratch = Scratch(tmp_path)
    [pipeline] = init(scratch.root).written
    assert "pull_request" in yaml.safe_load(pipeline.read_text())[True]
    subprocess.run(
        [sys.executable, "-m", "check_jsonschema", "--builtin-schema=github-workflows", pipeline], check=True
    )


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(UsageError, match=r"Cannot write .*taken"):
        init(tmp_path / "taken")


def test_init_names_the_file_that_it_cannot_write(tmp_path):
    (tmp_path / ".github").write_text("")
    with pytest.raises(UsageError, match=r"Cannot write .*\.github/workflows/warpwatch\.yml: Not a directory"):
        init(tmp_path)
