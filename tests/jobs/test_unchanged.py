"""`compare` runs only what a change can reach, in an emulated cell."""

import pytest

from support.projects import Scratch, only, where

SUITE = """
    import os
    import numpy as np
    import warpwatch as ww

    class A(ww.Kernel):
        library, cases = "liba.so", [ww.Case()]

        def arrays(self, case, rng):
            return {"x": rng.integers(1000, size=1, dtype=np.int32), "y": ww.Output(1, "int32")}

        def launch(self, lib, case, x, y):
            self.note("launch")
            lib.run(x, y)

        def reference(self, case, x):
            self.note("reference")
            return x + 1

        def note(self, what):
            with open(os.environ["CALLS"], "a") as calls:
                print(what, type(self).__name__, sep=":", file=calls)

    class B(A):
        library = "libb.so"
"""
EMULATED_CELL = '[toolchains.emu]\nbackend = "emulator"\narchs = ["sm_80"]\n'
BUILD = [f"cc -shared -fPIC {name}.c -o {{build_cache_dir}}/lib{name}.so" for name in "ab"]
RIGHT = "int run(int* x, int* y) { *y = *x + 1; return 0; }"
ALSO_RIGHT = "int run(int* x, int* y) { *y = *x + 2; --*y; return 0; }"
WRONG = "int run(int* x, int* y) { *y = *x + 2; return 0; }"


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    project = Scratch(tmp_path_factory.mktemp("unchanged"), SUITE, EMULATED_CELL, build_command=BUILD)
    project.env["CALLS"] = str(project.root.parent / "calls")
    project.commit({"a.c": RIGHT, "b.c": RIGHT})
    project.json("run")
    return project


@pytest.fixture
def project(cached):
    cached.git("checkout", ".")
    return cached


def compare(project, *options, status=0):
    """The command's output, and what the suite was asked to do."""
    calls = project.root.parent / "calls"
    calls.write_text("")
    return project.json("compare", "HEAD", *options, status=status), set(calls.read_text().split())


def test_only_the_edited_library_runs_and_an_answer_that_has_passed_needs_no_reference(project):
    project.write({"b.c": ALSO_RIGHT})
    found, calls = compare(project)
    assert calls == {"launch:B"}
    assert [row["benchmark"] for row in where(found["verdicts"], metric="error")] == ["b.B", "b.A"]
    assert only(found["verdicts"], benchmark="b.A", metric="error")["not_compared"] == "identical"
    assert {row["benchmark"]: row["recalled"] for row in where(found["results"], metric="error")} == {
        "b.A": True,
        "b.B": False,
    }
    assert "1 case not run again: the same code has passed before" in project.cli("compare", "HEAD").stdout


def test_a_wrong_edit_fails_each_time_and_is_told_before_the_table(project):
    project.write({"b.c": WRONG})
    assert compare(project, status=1)[1] == {"launch:B", "reference:B"}
    again = project.cli("compare", "HEAD")
    assert again.returncode == 1
    assert "emu/sm_80: worse: b.B: head wrong: y[0]" in again.stderr


def test_time_all_launches_everything(project):
    found, calls = compare(project, "--time-all")
    assert calls == {"launch:A", "launch:B"}
    assert not where(found["results"], recalled=True)


def test_a_comment_gets_no_advice_about_wheels(project):
    project.write({"b.c": RIGHT + " // A comment."})
    caveat = compare(project)[0]["caveat"]
    assert caveat.startswith("The sources differ in b.c") and "setup.py" not in caveat


def test_a_chosen_seed_is_used(project):
    found, calls = compare(project, "--seed", "7")
    assert calls == {"launch:A", "launch:B", "reference:A", "reference:B"}
    assert {row["seed"] for row in where(found["results"], metric="error")} == {7}


def test_an_edit_to_the_suite_ends_what_was_known(project):
    project.write({"benchmarks/b.py": SUITE.replace("x + 1", "x + 5")})
    found, _ = compare(project, status=1)
    assert [row["status"] for row in where(found["results"], metric="error")] == ["wrong", "wrong"]


@pytest.mark.parametrize("named", ['"data/step.txt"', '"data" / ("st" + "ep.txt")', '"step.txt"'])
def test_an_edit_to_data_that_the_suite_names_ends_what_was_known(tmp_path, named):
    read = f"int((__import__('pathlib').Path(__file__).parents[1] / {named}).read_text())"
    project = Scratch(tmp_path, SUITE.replace("x + 1", f"x + {read}"), EMULATED_CELL, build_command=BUILD)
    project.env["CALLS"] = str(tmp_path / "calls")
    project.commit({"a.c": RIGHT, "b.c": RIGHT, "data/step.txt": "1", "step.txt": "1", "data/k.h": ""})
    compare(project)
    project.write({"notes.txt": "unnamed", "data/k.h": "// The build answers for this."})
    assert not compare(project)[1]
    project.write({"data/step.txt": "2", "step.txt": "2"})
    for options in ([], ["--time-all"]):
        found, _ = compare(project, *options, status=1)
        assert [row["status"] for row in where(found["results"], metric="error")] == ["wrong", "wrong"]


def test_a_damaged_memory_is_as_none(project):
    compare(project)
    memories = list((project.root.parent / "cache").rglob("passes/*.json"))
    for path in memories:
        path.write_text(path.read_text()[:-20])
    assert memories
    assert "reference:A" in compare(project)[1]


SLOW_REFERENCE = """
    import os, time
    import numpy as np
    import warpwatch as ww

    class Third(ww.Kernel):
        library, cases = "liba.so", [ww.Case()]

        def arrays(self, case, rng):
            return {"x": rng.random(100, np.float32), "y": ww.Output(100, "float32")}

        def launch(self, lib, case, x, y):
            lib.run(x, y)

        def reference(self, case, x):
            open(os.environ["CALLS"], "a").write("reference ")
            time.sleep(0.1)
            return x / 3
"""
THIRD = "int run(float* x, float* y) {{ for (int i = 0; i < 100; ++i) y[i] = x[i] {}; return 0; }}"


def test_an_output_with_other_bits_is_judged_against_the_reference_that_was_kept(tmp_path):
    project = Scratch(tmp_path, SLOW_REFERENCE, EMULATED_CELL, build_command=BUILD[:1])
    project.env["CALLS"] = str(tmp_path / "calls")
    project.commit({"a.c": THIRD.format("/ 3")})
    assert compare(project)[1] == {"reference"}
    project.write({"a.c": THIRD.format("* (1.f / 3)")})
    found, calls = compare(project)
    error = only(found["verdicts"], metric="error")
    assert not calls and error["head_value"] > error["base_value"]
    project.write({"a.c": THIRD.format("* 0.3333f")})
    kept, calls = compare(project, status=1)
    assert not calls
    (path,) = (tmp_path / "cache").rglob("*.npz")
    path.write_bytes(path.read_bytes()[:500] + b"damage" + path.read_bytes()[506:])
    fresh, calls = compare(project, status=1)
    assert calls == {"reference"}
    assert only(kept["results"], status="wrong")["detail"] == only(fresh["results"], status="wrong")["detail"]
