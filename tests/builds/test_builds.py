"""Revisions, the working tree, submodules, the cache and failed builds."""

import shutil

import pytest

import warpwatch
from support.projects import BUILD_KERNEL, Scratch, only, where

EITHER_VENDOR = "#ifdef __HIPCC__\n#include <hip/hip_runtime.h>\n#endif\n__global__ void k(int* p) { *p = 1; }"


def values(project, *arguments):
    return [row["value"] for row in project.json("run", *arguments)["results"]]


def test_a_range_and_the_dirty_tree_are_built_without_touching_the_checkout(tmp_path):
    project = Scratch(tmp_path, settings={"store": str(tmp_path / "store")})
    commits = [project.commit({"value.txt": str(value)}) for value in (1, 2, 3)]
    project.write({"value.txt": "4"})

    def snapshot():
        return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}

    before = snapshot()
    rows = project.json("run", f"{commits[0]}..main")["results"] + project.json("run")["results"]
    found = [(row["commit"], row["dirty"], row["value"]) for row in rows]
    assert found == [(commits[1], False, 2), (commits[2], False, 3), (commits[2], True, 4)]
    assert snapshot() == before


def test_a_build_is_cached_by_its_source_and_command(tmp_path):
    project = Scratch(tmp_path, settings={"sources": ["!*.md"]})
    project.commit()

    def builds():
        return "building" in project.cli("run").stderr

    assert [builds(), builds()] == [True, False]
    project.write({"value.txt": "7"})
    assert builds()
    project.commit({"notes.md": "no part of the build"})
    assert not builds()
    assert not project.json("run")["results"][0]["dirty"], "the untracked store is no edit"


def test_editing_a_build_script_in_the_checkout_rebuilds_old_commits(tmp_path):
    project = Scratch(tmp_path, build_command=["sh {conf_dir}/build.sh"])
    project.commit()
    for value in (1, 2):
        project.write({"build.sh": f'echo {value} > "$WARPWATCH_BUILD/value.txt"'})
        assert values(project, "HEAD") == [value]


def test_untracked_files_are_built_and_deleted_or_ignored_ones_are_not(tmp_path):
    project = Scratch(tmp_path, build_command=["sh -c 'ls *.in | wc -l > {build_cache_dir}/value.txt'"])
    project.commit({"a.in": "", "b.in": "", ".gitignore": "ignored.in"})
    (project.root / "a.in").unlink()
    project.write({"c d.in": "", "e.in": "", "ignored.in": ""})
    assert values(project) + values(project, "HEAD") == [3, 2]


def test_each_commit_gets_its_own_submodule_commit(tmp_path):
    library = Scratch(tmp_path / "library")
    library.commit({"value.txt": "1"})
    project = Scratch(tmp_path, build_command=["cp vendor/lib/value.txt {build_cache_dir}"])
    project.git("submodule", "add", "-q", str(library.root), "vendor/lib")
    first = project.commit()
    library.commit({"value.txt": "2"})
    project.git("submodule", "update", "-q", "--remote")
    project.commit()
    project.write({"vendor/lib/value.txt": "3"})
    assert values(project, first) + values(project, "HEAD") + values(project) == [1, 2, 3]


def test_a_failed_build_shows_the_first_error_and_is_stored_with_its_log(tmp_path):
    project = Scratch(
        tmp_path, matrix='[toolchains.emu]\nbackend = "emulator"\narchs = ["sm_80"]', build_command=[BUILD_KERNEL]
    )
    project.commit({"k.cu": "\n__global__ void k() { first_mistake(); }\nvoid f() { second_mistake(); }"})
    done = project.cli("run")
    assert done.returncode == 1
    assert ("k.cu:2" in done.stdout, "first_mistake" in done.stdout, "second_mistake" in done.stdout) == (
        True,
        True,
        False,
    )
    tables = warpwatch.load(project.root / "results")
    assert list(tables.results.status) == ["build-failed"]
    assert "second_mistake" in tables.builds.log[0]


def test_a_missing_compiler_matters_only_when_the_cell_is_named_or_required(tmp_path):
    matrix = '[toolchains.host]\nbackend = "host"\n'
    matrix += '[toolchains.cuda]\nbackend = "cuda"\narchs = ["sm_80"]\ncompiler = "no-nvcc"\n'
    project = Scratch(tmp_path, matrix=matrix)
    project.commit()
    assert (
        "install the CUDA toolkit"
        in only(project.json("run")["results"], cell="cuda/sm_80", status="skipped")["reason"]
    )
    assert list(project.json("run", "--cell", "cuda/*", status=3)["unmeasured"]) == ["cuda/sm_80"]
    project.write({"matrix.toml": matrix + 'require = "build"'})
    project.json("run", status=3)
    project.write({"value.txt": "a crash wins over a missing cell"})
    project.json("run", status=1)


@pytest.mark.parametrize(
    ("compiler", "backend", "arch", "unknown"),
    [("nvcc", "cuda", "sm_86", "sm_35"), ("hipcc", "rocm", "gfx908", "gfx999")],
)
def test_the_vendors_compilers_build_without_a_gpu(tmp_path, compiler, backend, arch, unknown):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    matrix = f'[toolchains.gpu]\nbackend = "{backend}"\narchs = ["{arch}", "{unknown}"]\n'
    project = Scratch(tmp_path, matrix=matrix, build_command=[BUILD_KERNEL])
    project.env |= {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}
    project.commit({"k.cu": EITHER_VENDOR})
    rows = project.json("run")["results"]
    assert {(row["mode"], row["status"]) for row in where(rows, cell=f"gpu/{arch}")} == {("compiled", "ok")}
    assert only(rows, metric="registers")["value"] > 0
    assert f"cannot target {unknown}" in only(rows, cell=f"gpu/{unknown}", status="skipped")["reason"]
    project.write({"matrix.toml": matrix + 'require = "device"'})
    assert "requires a device" in project.json("run", "--cell", f"*/{arch}", status=3)["unmeasured"][f"gpu/{arch}"]
