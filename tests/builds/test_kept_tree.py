"""A kept tree never gives a stale object. Most tests use the Makefile of the kernel library."""

import ctypes
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from support.builds import build, built
from support.projects import REPOSITORY, Scratch

MAKE = ["make -C kernels OUT={build_cache_dir}"]
# A host cell's compiler takes .cu for an object, unless it is told the language.
COMPILER = """#!/bin/sh
case " $* " in *" -c "*) exec c++ -x c++ "$@" ;; esac
exec c++ "$@"
"""
ANSWER = 'extern "C" __attribute__((visibility("default"))) int answer()'
FILES = {
    "kernels/Makefile": (REPOSITORY / "kernels/Makefile").read_text(),
    "kernels/include/value.h": "#define VALUE 1\n",
    "kernels/a/a.cu": f'#include "value.h"\n__attribute__((weak)) int more;\n{ANSWER} {{ return VALUE + more; }}\n',
}


class Library:
    def __init__(self, folder, monkeypatch):
        compiler = folder / "compiler"
        compiler.write_text(COMPILER)
        compiler.chmod(0o755)
        self.matrix = f'[toolchains.cpu]\nbackend = "host"\ncompiler = "{compiler}"\n'
        self.scratch = Scratch(folder, matrix=self.matrix, settings={"incremental": True}, build_command=MAKE)
        self.scratch.commit(FILES)
        self.sources, self._monkeypatch = self.scratch.root / "kernels", monkeypatch

    def answer(self, files=None):
        self.scratch.write(files or {})
        self.last = built(self.scratch, self._monkeypatch)
        return ctypes.CDLL(str(self.last.products / "liba.so")).answer()

    @property
    def compiled(self):
        return sorted(re.findall(r"-c (\S+\.cu)", self.last.log))


@pytest.fixture
def library(tmp_path, monkeypatch):
    return Library(tmp_path, monkeypatch)


def test_an_edit_compiles_only_what_includes_it_whatever_its_date(library):
    assert library.answer({"kernels/b/b.cu": "int b;"}) == 1
    first, header = library.last, library.sources / "include/value.h"
    header.write_text("#define VALUE 2\n")
    os.utime(header, (1, 1))
    assert (library.answer(), library.compiled) == (2, ["a/a.cu"])
    same = [library.last.has_library_of(first, name, ["liba.so", "libb.so"]) for name in ("liba.so", "libb.so")]
    assert same == [False, True]
    assert sorted(path.name for path in library.last.products.iterdir()) == ["liba.so", "libb.so"]


def test_a_header_that_hides_another_counts_when_it_comes_and_when_it_goes(library):
    assert library.answer() == 1
    assert library.answer({"kernels/a/value.h": "#define VALUE 5\n"}) == 5
    (library.sources / "a/value.h").unlink()
    assert library.answer({"notes": ""}) == 1


def test_a_removed_source_leaves_its_library_and_a_removed_library_is_gone(library):
    assert library.answer({"kernels/a/more.cu": "int more = 10;", "kernels/b/b.cu": "int b;"}) == 11
    (library.sources / "a/more.cu").unlink()
    assert library.answer() == 1 and "afresh" not in library.last.log
    shutil.rmtree(library.sources / "b")
    assert library.answer() == 1
    assert [path.name for path in library.last.products.iterdir()] == ["liba.so"]


def test_flags_count_from_the_matrix_and_from_the_makefile(library):
    assert library.answer({"kernels/include/value.h": "#ifndef VALUE\n#define VALUE 1\n#endif\n"}) == 1
    assert library.answer({"matrix.toml": library.matrix + 'flags = ["-DVALUE=3"]\n'}) == 3
    makefile = FILES["kernels/Makefile"].replace("-std=c++17", "-std=c++17 -DVALUE=4")
    assert library.answer({"matrix.toml": library.matrix, "kernels/Makefile": makefile}) == 4


def test_a_link_that_leads_to_an_older_file_counts(library):
    link = library.sources / "include/value.h"
    library.scratch.write({f"kernels/include/{value}.h": f"#define VALUE {value}\n" for value in (6, 7)})
    for value in (6, 7):
        link.unlink()
        link.symlink_to(f"{value}.h")
        assert library.answer() == value


@pytest.mark.parametrize(("ahead", "compiled"), [(0.5, ["a/a.cu"]), (3600, ["a/a.cu", "b/b.cu"])])
def test_an_object_that_is_dated_after_the_edit_is_not_kept(library, ahead, compiled):
    assert library.answer({"kernels/b/b.cu": "int b;"}) == 1
    [made] = Path(library.scratch.env["WARPWATCH_CACHE"]).glob("trees/**/a.o")
    os.utime(made, (time.time() + ahead,) * 2)
    assert (library.answer({"kernels/include/value.h": "#define VALUE 2\n"}), library.compiled) == (2, compiled)


def test_a_changed_program_makes_its_files_again(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, settings={"incremental": True}, build_command=["make"])
    commit = scratch.commit({"Makefile": "$(WARPWATCH_BUILD)/made:\n\tgenerator > $@\n"})
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for word in ("one", "two"):
        (tmp_path / "generator").write_text(f"#!/bin/sh\necho {word}\n")
        (tmp_path / "generator").chmod(0o755)
        assert (built(scratch, monkeypatch, commit).products / "made").read_text() == f"{word}\n"


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_lists_a_header_that_only_host_code_includes(tmp_path, monkeypatch):
    matrix = '[toolchains.cuda]\nbackend = "cuda"\narchs = ["sm_80"]\n'
    scratch = Scratch(tmp_path, matrix=matrix, settings={"incremental": True}, build_command=MAKE)
    scratch.commit({**FILES, "kernels/a/a.cu": '#ifndef __CUDA_ARCH__\n#include "value.h"\n#endif\n'})
    built(scratch, monkeypatch)
    scratch.write({"kernels/include/value.h": "#error it was read\n"})
    assert "it was read" in build(scratch, monkeypatch).log
