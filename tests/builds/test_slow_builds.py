import shutil
import subprocess

import pytest

from support.builds import build, built, python_says
from support.engines import image_for_tests
from support.packages import sorter
from support.projects import Scratch

MAKEFILE = """
$(OUT)/libk.so: k.o libdep.so
\t$(GPUCXX) -shared k.o -L. -ldep -Wl,-rpath,$(CURDIR) -o $@
libdep.so: dep.o
\t$(GPUCXX) -shared $< -o $@
%.o: %.cpp
\t$(GPUCXX) $(GPUFLAGS) -c $< -o $@
"""
FILES = {
    "Makefile": MAKEFILE,
    "k.cpp": 'int dep(); extern "C" int k() { return dep(); }',
    "dep.cpp": "int dep() { return 1; }",
}
MAKE = ["make OUT={build_cache_dir}"]


def answer(made):
    return python_says(made, f"import ctypes; print(ctypes.CDLL('{made.products}/libk.so').k())")


@pytest.fixture(params=["here", "in a container"])
def matrix(request):
    if request.param == "here":
        return None
    return f'[toolchains.boxed]\nbackend = "host"\nimage = "{image_for_tests()}"\n'


def test_a_kept_tree_compiles_what_changed_and_each_build_keeps_its_own_code(tmp_path, monkeypatch, matrix):
    scratch = Scratch(tmp_path, matrix=matrix, settings={"incremental": True}, build_command=MAKE)
    first = built(scratch, monkeypatch, scratch.commit(FILES))
    assert build(scratch, monkeypatch, scratch.commit({"dep.cpp": "no C++"})).status == "build-failed"
    second = built(scratch, monkeypatch, scratch.commit({"dep.cpp": "int dep() { return 2; }"}))
    assert "k.cpp" in first.log and "k.cpp" not in second.log and "dep.cpp" in second.log
    assert (answer(first), answer(second)) == ("1", "2")
    back = built(scratch, monkeypatch, scratch.commit({**FILES, "notes": ""}))
    assert back.is_identical_to(first) and not back.is_identical_to(second)


def test_a_kept_tree_forgets_removed_files_and_what_a_killed_build_wrote(tmp_path, monkeypatch):
    settings = {"incremental": True, "build_timeout": 3}
    scratch = Scratch(tmp_path, settings=settings, build_command=["sh make.sh"])
    listing = "echo $(ls *.o old/*) > $WARPWATCH_BUILD/seen"
    built(scratch, monkeypatch, scratch.commit({"make.sh": "touch good.o", "old/file": ""}))
    scratch.git("rm", "-qr", "old")
    assert "stopped" in build(scratch, monkeypatch, scratch.commit({"make.sh": "touch half.o; sleep 60"})).reason
    made = built(scratch, monkeypatch, scratch.commit({"make.sh": listing, "old": "now a file"}))
    assert (made.products / "seen").read_text() == "good.o\n"


def test_a_prebuilt_folder_stands_for_its_commit_alone(tmp_path, monkeypatch, matrix):
    scratch = Scratch(tmp_path, matrix=matrix, settings={"prebuilt": "../made/{commit}"})
    delivered = scratch.commit()
    scratch.write({f"../made/{delivered}/value.txt": "7"})
    values = [built(scratch, monkeypatch, commit) for commit in (delivered, scratch.commit())]
    scratch.write({f"../made/{delivered}/value.txt": "8"})
    values.append(built(scratch, monkeypatch, delivered))
    assert [(made.products / "value.txt").read_text() for made in values] == ["7", "100", "8"]


def test_prebuilt_and_python_kernels_need_no_compiler(tmp_path, monkeypatch):
    matrix = '[toolchains.cuda]\nbackend = "cuda"\narchs = ["sm_80"]\ncompiler = "no-such-nvcc"\n'
    scratch = Scratch(tmp_path, matrix=matrix, settings={"prebuilt": "out"})
    commit = scratch.commit({"out/value.txt": "7"})
    assert built(scratch, monkeypatch).dirty
    assert "no no-such-nvcc" in build(scratch, monkeypatch, commit).reason
    scratch = Scratch(tmp_path / "python", "import sorter", matrix=matrix, build_command=[])
    built(scratch, monkeypatch, scratch.commit(sorter()))


def test_a_python_package_in_a_container_sees_the_images_packages(tmp_path):
    matrix = f'[toolchains.boxed]\nbackend = "host"\nimage = "{image_for_tests()}"\n'
    suite = "import numpy, sorter.built\n\ndef track_it():\n    return sorter.COMPARISONS\n"
    scratch = Scratch(tmp_path, suite, matrix, {"incremental": True}, build_command=None, install_command=None)
    scratch.commit({**sorter(), "needs.txt": "numpy"})
    assert [row["value"] for row in scratch.json("run", "--cell", "boxed")["results"]] == [100]


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache_is_shared_by_commits(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    scratch = Scratch(tmp_path, settings={"ccache": True}, build_command=MAKE)
    built(scratch, monkeypatch, scratch.commit(FILES))
    assert answer(built(scratch, monkeypatch, scratch.commit({"dep.cpp": "int dep() { return 2; }"}))) == "2"
    assert "direct_cache_hit\t1\n" in subprocess.check_output(["ccache", "--print-stats"], text=True)


@pytest.mark.skipif(not (shutil.which("ccache") and shutil.which("nvcc")), reason="needs ccache and nvcc")
def test_ccache_sees_an_edit_to_the_hosts_side_of_cuda(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    command = "sh -c '$GPUCXX $GPUFLAGS -c k.cu -o k.o && cp k.o $WARPWATCH_BUILD'"
    matrix = '[toolchains.cuda]\nbackend = "cuda"\narchs = ["sm_80"]\n'
    scratch = Scratch(tmp_path, matrix=matrix, settings={"ccache": True}, build_command=[command])
    changes = [{"k.cu": f"#ifndef __CUDA_ARCH__\nint value = {value};\n#endif\n"} for value in (1, 2)]
    one, two, again = (built(scratch, monkeypatch, scratch.commit(change)) for change in [*changes, {"notes": ""}])
    assert not one.is_identical_to(two) and again.is_identical_to(two)
    assert "direct_cache_hit\t1\n" in subprocess.check_output(["ccache", "--print-stats"], text=True)
