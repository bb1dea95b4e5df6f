"""A Python package in a rocm cell with no GPU. None of these imports PyTorch."""

import pytest

from support.projects import Scratch, only

MATRIX = '[toolchains.rocm]\nbackend = "rocm"\narchs = ["gfx942"]\ncompiler = "no-such-hipcc"\n'
SUITE = """
    try:
        import package.extension
    except ImportError:
        pass

    def track_it():
        import package
        return package.VALUE
"""


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("import a_typo", 1, "the package cannot be imported: ModuleNotFoundError: No module named 'a_typo'"),
        ("import pycuda.driver", 3, "pycuda is not installed where the benchmarks run: install pycuda"),
        ("import ctypes; ctypes.CDLL('libamdhip64.so.99')", 3, "libamdhip64.so.99 is not on this machine"),
    ],
)
def test_a_package_counts_as_built_only_if_it_imports(tmp_path, text, status, words):
    project = Scratch(tmp_path, SUITE, MATRIX, build_command=[])
    project.commit({"package/__init__.py": text, "package/extension.py": "raise ImportError"})
    assert words in only(project.json("run", status=status)["results"], kind="build")["reason"]


def test_the_commit_that_broke_the_import_is_found_and_a_sound_one_is_imported_once(tmp_path):
    project, log = Scratch(tmp_path, SUITE, MATRIX, build_command=[]), tmp_path / "imports"
    good = project.commit({"package/__init__.py": f"open({str(log)!r}, 'a').write('.')"})
    culprit = project.commit({"package/__init__.py": "1 / 0"})
    assert only(project.json("run", good)["results"])["reason"].endswith("no gfx942 GPU here; the package imports")
    assert project.json("bisect", good, "HEAD")["commit"] == culprit
    assert log.read_text() == "."


def test_the_head_answers_for_a_suite_that_it_cannot_run_and_an_older_base_does_not(tmp_path):
    pytest.importorskip("triton", reason="needs Triton")
    project = Scratch(tmp_path, "from package import new\ndef track_it(): return new()", MATRIX, build_command=[])
    old = project.commit({"package.py": "import triton"})
    new = project.commit({"package.py": "import triton\ndef new(): return 1"})
    assert project.json("compare", old, new)["verdicts"] == []
    removed = project.commit({"package.py": "import triton"})
    assert project.json("bisect", new, removed)["commit"] == removed
    outcome = project.json("compare", new, removed, status=1)
    assert "cannot import name 'new'" in only(outcome["results"], status="build-failed")["reason"]
