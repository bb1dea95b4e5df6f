import json
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from support.builds import built
from support.guides import Reader
from support.projects import Scratch, only, where
from warpwatch.emulator.ptx.nvcc.real_toolkit import find_nvcc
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


@pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
def test_the_example_is_checked_in_its_ptx_cell(tmp_path):
    scratch = without_settings(tmp_path, {})
    shutil.rmtree(scratch.root / "benchmarks")
    init(scratch.root)
    assert where(scratch.json("run", "--cell", "ptx")["results"], cell="ptx/sm_90", metric="error", status="ok")
    assert only(scratch.json("doctor", "--cell", "ptx")["cells"])["mode"] == "emulated"


def test_an_asv_project_gets_only_a_valid_pipeline(tmp_path):
    scratch = Scratch(tmp_path)
    pipeline, forks = init(scratch.root, "git+https://github.com/example/warpwatch@v1").written
    assert "pull_request" in yaml.safe_load(pipeline.read_text())[True]
    subprocess.run(
        [sys.executable, "-m", "check_jsonschema", "--builtin-schema=github-workflows", pipeline, forks], check=True
    )


def with_projects_in(tmp_path, *folders):
    scratch = Scratch(tmp_path)
    config = json.loads((scratch.root / "asv.conf.json").read_text()) | {"repo": "..", "benchmark_dir": "../benchmarks"}
    (scratch.root / "asv.conf.json").unlink()
    scratch.commit(
        {".gitignore": "*.whl\nresults/", **{f"{name}/asv.conf.json": json.dumps(config) for name in folders}}
    )
    reader = Reader(tmp_path)
    reader.folder = scratch.root
    return scratch, reader


@pytest.mark.parametrize(
    ("folders", "command"), [(["perf"], "init perf"), (["perf", "other"], "init --config perf/asv.conf.json")]
)
def test_a_project_in_a_subfolder_is_adopted_and_the_next_steps_work(tmp_path, folders, command):
    scratch, reader = with_projects_in(tmp_path, *folders)
    *steps, last = reader.run(f"warpwatch {command}").partition("Next:\n")[2].strip().split("\n  ")
    for step in steps:
        reader.run(step)
    assert last.startswith("warpwatch run --quick") and "b.track_value" in reader.run(last)
    added = scratch.git("show", "--name-only", "--format=").split()
    assert all(name.startswith(".github/") for name in added) and any(name.endswith(".whl") for name in added)
    jobs = yaml.safe_load((scratch.root / ".github/workflows/warpwatch.yml").read_text())["jobs"]
    assert {job["steps"][-1]["with"]["config"] for job in jobs.values()} == {"perf/asv.conf.json"}


def test_several_projects_need_a_choice_unless_a_new_one_is_asked_for(tmp_path):
    scratch, _ = with_projects_in(tmp_path, "a", "b")
    with pytest.raises(UsageError, match="Choose one with --config"):
        init(scratch.root)
    assert scratch.root / "c/asv.conf.json" in init(scratch.root / "c").written


def test_an_existing_pipeline_is_kept_and_told_of(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.commit({".gitlab-ci.yml": "mine", ".github/workflows/warpwatch.yml": "an earlier release's"})
    assert "add there:\ninclude:\n  - local: .gitlab/warpwatch.yml\n" in scratch.cli("init").stdout
    assert "delete .github/workflows/warpwatch.yml and run this again" in scratch.cli("init", "--ci", "github").stdout
    assert scratch.git("status", "--porcelain") == "?? .gitlab/"


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(UsageError, match=r"Cannot write .*taken"):
        init(tmp_path / "taken")


def test_init_names_the_file_that_it_cannot_write(tmp_path):
    (tmp_path / ".github").write_text("")
    with pytest.raises(UsageError, match=r"Cannot write .*\.github/workflows/warpwatch\.yml: Not a directory"):
        init(tmp_path)


TRITON_PACKAGE = """
    import torch, triton
    import triton.language as tl

    @triton.jit
    def doubling(x, y, N: tl.constexpr):
        tl.store(y + tl.arange(0, N), 2 * tl.load(x + tl.arange(0, N)))

    def double(x):
        y = torch.empty_like(x)
        doubling[(1,)](x, y, len(x))
        return y
"""
TRITON_TEST = """
    import torch
    from doubles import double

    def test_double():
        x = torch.randn(64)
        assert torch.equal(double(x), 2 * x)
"""


def without_settings(tmp_path, files):
    scratch = Scratch(tmp_path)
    (scratch.root / "asv.conf.json").unlink()
    scratch.commit(files)
    return scratch


def test_the_next_steps_work_in_a_triton_project(tmp_path):
    needs = '[project]\nname = "doubles"\nversion = "1"\ndependencies = ["torch==0.1", "triton==0.1"]'
    files = {"pyproject.toml": needs, "src/doubles/__init__.py": TRITON_PACKAGE, "test/test_it.py": TRITON_TEST}
    scratch = without_settings(tmp_path, files)
    reader = Reader(tmp_path, PIP_NO_INDEX="1", CUDA_VISIBLE_DEVICES="")
    reader.folder = scratch.root
    *steps, example, everything = reader.run("warpwatch init").partition("Next:\n")[2].strip().split("\n  ")
    for step in steps:
        reader.run(step)
    assert (shlex.split(example), everything) == (["warpwatch", "run", "--bench", r"^example\."], "warpwatch run")
    scratch.env = reader.env
    rows = scratch.json("run")["results"]
    passed = {row["benchmark"] for row in where(rows, cell="emu/sm_90", metric="error", status="ok")}
    assert passed == {"example.Softmax", "example.Softmax.backward", "test.test_it.test_double"}
    for cell in ("cuda/sm_90", "rocm/gfx942"):
        assert "doubling" in only(rows, cell=cell, kind="binary", metric="registers")["case"]
    assert scratch.git("status", "--porcelain") == ""


EXTENSION = "from torch.utils.cpp_extension import {0}\nsetup(ext_modules=[{0}('fast', [])])"
OTHER_FILES = {".venv/lib/x.py": "import triton", "env/pyvenv.cfg": "", "env/test_x.py": "import triton"}


@pytest.mark.parametrize(
    ("files", "backends", "builds", "tests"),
    [
        ({"ops.py": "import os, torch", "ops_test.py": "", **OTHER_FILES}, {"host"}, False, ["ops_test.py"]),
        ({"setup.py": EXTENSION.format("CUDAExtension"), "a/tests/test_a.py": ""}, {"cuda"}, True, ["a/tests"]),
        ({"setup.py": EXTENSION.format("CppExtension")}, {"host"}, True, []),
        ({"setup.py": "setup()", "a/__init__.py": "import torch\nfrom ._version import v"}, {"host"}, True, []),
    ],
)
def test_a_pytorch_project_is_built_as_it_needs(tmp_path, monkeypatch, files, backends, builds, tests):
    monkeypatch.setattr("warpwatch.jobs.init.find_gpus", list)
    scratch = without_settings(tmp_path, files)
    init(scratch.root)
    project = load_project(scratch.root)
    assert ({cell.backend for cell in project.cells}, project.settings.tests) == (backends, tests)
    assert len(project.file.commands) == 2 * builds
    assert all("--no-deps" in command for command in project.file.commands)
    assert all("--no-build-isolation" in command for command in project.file.build_command)


def test_torch_in_its_tests_alone_makes_no_pytorch_project(tmp_path):
    scratch = without_settings(tmp_path, {"tests/test_a.py": "import torch", "scripts/plot.py": "import torch"})
    assert init(scratch.root).survey is None
    assert "make -C" in json.loads((scratch.root / "asv.conf.json").read_text())["build_command"][0]


def test_a_project_whose_tests_are_benchmarks_gets_them_timed_and_no_example(tmp_path):
    project = Scratch(tmp_path)
    shutil.rmtree(project.root / "benchmarks")
    (project.root / "asv.conf.json").unlink()
    marked = "import pytest, demo\n@pytest.mark.benchmark\ndef test_wait(tmp_path): demo.wait()"
    demo = "import time\ndef wait(): time.sleep({})"
    project.commit({"demo.py": demo.format(0.01), "benchmarks/test_wait.py": marked, "tests/test_it.py": "1 / 0"})
    assert "warpwatch run --quick" in project.cli("init").stdout
    assert not (project.root / "kernels").exists()
    assert 'packages: "pytest"' in (project.root / ".github/workflows/warpwatch.yml").read_text()
    project.commit()
    project.write({"demo.py": demo.format(0.04)})
    row = only(project.json("compare", "HEAD", status=1)["verdicts"], metric="time")
    assert (row["benchmark"], row["verdict"]) == ("benchmarks.test_wait.test_wait", "worse")
