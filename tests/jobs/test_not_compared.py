"""What `compare` and `run` say when one side gives no value."""

from xml.etree import ElementTree

import pytest

from support.projects import TRACK_VALUE, Scratch, only, where

LIBRARY = ["sh -c 'cp *.py {build_cache_dir}'"]
IMPORTS = 'import os, sys\nsys.path.insert(0, os.environ["WARPWATCH_BUILD"])\n'
FAILS_AT = """
    def track_value(plain=track_value):
        left = Path({tries!r})
        if plain() == {value} and int(left.read_text()):
            left.write_text(str(int(left.read_text()) - 1))
            raise MemoryError("no room")
        return plain()
"""
KERNELS = """
    import os
    import numpy as np
    import warpwatch

    class One(warpwatch.Kernel):
        library = "libk.so"
        cases = [warpwatch.Case(timed=False)]

        def arrays(self, case, rng):
            return {"y": warpwatch.Output(1, "int32")}

        def launch(self, lib, case, y):
            getattr(lib, type(self).__name__)(y)

        def reference(self, case):
            return np.array([42])

    class Two(One):
        pass
"""


def defining(*names):
    return {"k.c": "".join(f"int {name}(int* y) {{ *y = 42; return 0; }}\n" for name in names)}


@pytest.fixture
def kernels(tmp_path):
    return Scratch(tmp_path, KERNELS, build_command=["cc -shared -fPIC k.c -o {build_cache_dir}/libk.so"])


def failing(tmp_path, value, times):
    (tmp_path / "tries").write_text(str(times))
    return Scratch(tmp_path, TRACK_VALUE + FAILS_AT.format(tries=str(tmp_path / "tries"), value=value))


@pytest.mark.parametrize(("side", "value"), [("base", 100), ("head", 200)])
def test_a_side_that_fails_once_is_tried_again(tmp_path, side, value):
    project = failing(tmp_path, value, 1)
    base, head = project.commit(), project.commit({"value.txt": "200"})
    (verdict,) = project.json("compare", base, head, status=1)["verdicts"]
    assert verdict["ratio"] == pytest.approx(2) and f"the {side} failed once" in verdict["reason"]


def test_a_base_that_ran_before_and_crashes_now_is_named_in_every_format(tmp_path):
    project = failing(tmp_path, 100, 0)
    base, head = project.commit(), project.commit({"value.txt": "200"})
    project.json("run", base)
    (tmp_path / "tries").write_text("9")
    files = {kind: tmp_path / kind for kind in ("markdown", "junit", "html")}
    done = project.cli("compare", base, head, *(f"--{kind}={path}" for kind, path in files.items()))
    assert done.returncode == 3 and "NOT COMPARED host b.track_value: base crashed: MemoryError" in done.stdout
    assert all(
        "0 of 1 compared, 1 not" in t for t in (done.stdout, *(files[k].read_text() for k in ("markdown", "html")))
    )
    assert "⚠️" in files["markdown"].read_text() and "MemoryError" in files["html"].read_text()
    assert ElementTree.parse(files["junit"]).find(".//testcase[@name='b.track_value']/error") is not None


def test_a_build_that_fails_once_is_tried_again(tmp_path):
    once = f"sh -c 'test -e {tmp_path}/$(cat value.txt) || {{ touch {tmp_path}/$(cat value.txt); exit 1; }}'"
    project = Scratch(
        tmp_path, build_command=[once.replace("{ ", "( ").replace(" }", " )"), "cp value.txt {build_cache_dir}"]
    )
    base, head = project.commit(), project.commit({"value.txt": "200"})
    assert only(project.json("compare", base, head, status=1)["verdicts"])["ratio"] == pytest.approx(2)


def test_a_base_that_only_its_own_recipe_builds_is_not_mended(tmp_path):
    project = Scratch(tmp_path)
    base = project.commit()
    project.git("mv", "value.txt", "moved.txt")
    settings = project.root / "asv.conf.json"
    project.commit({"asv.conf.json": settings.read_text().replace("cp value.txt", "cp moved.txt")})
    assert project.json("compare", base, status=3)["coverage"]["lost"] == 1


@pytest.mark.parametrize("table", ["", '[cells."cpu*"]\n'])
@pytest.mark.parametrize("setting", ['flags = ["-g"]', 'env = { LEVEL = "1" }'])
def test_other_settings_in_the_matrix_are_not_measured_and_it_says_so(tmp_path, table, setting):
    matrix = '[toolchains.cpu]\nbackend = "host"\n'
    project = Scratch(tmp_path, matrix=matrix)
    base = project.commit()
    project.commit({"matrix.toml": f"{matrix}{table}{setting}\n"})
    assert "other build commands or flags" in project.json("compare", base, "--strict", status=3)["caveat"]


def test_a_base_that_cannot_import_the_suite_runs_its_own(tmp_path):
    old = "def track_old():\n    return old()\n"
    edited = "def track_edited():\n    return {}()\n"
    project = Scratch(tmp_path, f"{IMPORTS}from lib import old\n{old}{edited.format('old')}", build_command=LIBRARY)
    base = project.commit({"lib.py": "def old(): return 10"})
    suite = f"{IMPORTS}from lib import old, new\n{old}{edited.format('new')}def track_new():\n    return new()\n"
    project.commit({"lib.py": "def old(): return 20\ndef new(): return 1", "benchmarks/b.py": suite})
    answer = project.json("compare", base, status=1)
    assert only(answer["verdicts"], benchmark="b.track_old")["ratio"] == pytest.approx(2)
    assert [row["benchmark"] for row in answer["coverage"]["unchecked"]] == ["b.track_edited"]
    assert [answer["coverage"][key] for key in ("compared", "lost", "new")] == [1, 1, 1]
    project.json("compare", base, "--bench", "edited", status=3)
    project.json("compare", base, "--bench", "new", "--strict")


@pytest.mark.parametrize(
    ("then", "now", "why"),
    [
        ("N = 4\ndef track_it():\n    return old() * N\n", "N = 2\ndef track_it():\n    return old() * N\n", "edited"),
        (
            "N = 4\ndef track_it():\n    return old() * N\n",
            "N = 4\ndef track_it():\n    return old() * N\nN //= 2",
            "edited",
        ),
        ("def track_old():\n    return old()\n", "def track_new():\n    return new()\n", "the place of b.track_old"),
    ],
    ids=["a constant", "a statement", "a new name"],
)
def test_the_base_s_own_suite_does_not_stand_in_for_another_workload(tmp_path, then, now, why):
    project = Scratch(tmp_path, f"{IMPORTS}from lib import old\n{then}", build_command=LIBRARY)
    base = project.commit({"lib.py": "def old(): return 10"})
    project.commit(
        {"lib.py": "def old(): return 20\nnew = old", "benchmarks/b.py": f"{IMPORTS}from lib import old, new\n{now}"}
    )
    assert why in only(project.json("compare", base, status=3)["coverage"]["unchecked"])["reason"]


def test_a_change_of_the_build_command_is_said_not_to_be_measured(tmp_path):
    project = Scratch(tmp_path, build_command=["sh -c 'echo 100 > {build_cache_dir}/value.txt'"])
    base = project.commit()
    project.commit({"asv.conf.json": (project.root / "asv.conf.json").read_text().replace("100", "200")})
    done = project.cli("compare", base, "--strict")
    assert done.returncode == 3 and "both sides were built with today's" in done.stderr


def test_a_module_that_no_suite_of_the_base_can_import_is_not_better(tmp_path):
    project = Scratch(tmp_path, f"{IMPORTS}from lib import new\ndef track_it():\n    return 1\n", build_command=LIBRARY)
    base = project.commit({"lib.py": ""})
    project.commit({"lib.py": "new = 1"})
    assert only(project.json("compare", base, status=3)["verdicts"])["verdict"] == "unsure"


@pytest.mark.parametrize(
    "suite",
    [
        "def track_it(n):\n    return n\ntrack_it.params = lib.SIZES\n",
        "def track_it(n):\n    return n if n in lib.SIZES else float('nan')\ntrack_it.params = [1, 2]\n",
    ],
    ids=["left out", "skipped"],
)
def test_a_case_that_the_head_drops_is_named(tmp_path, suite):
    project = Scratch(tmp_path, f"{IMPORTS}import lib\n{suite}", build_command=LIBRARY)
    base, head = project.commit({"lib.py": "SIZES = [1, 2]"}), project.commit({"lib.py": "SIZES = [1]"})
    done = project.cli("compare", base, head)
    assert done.returncode == 3 and "NOT COMPARED host b.track_it(param1=2)" in done.stdout
    assert "1 of 2 compared, 1 not." in done.stdout
    assert "1 of 2 compared, 1 not (1 new)" in project.cli("compare", head, base).stdout


def test_a_lost_symbol_is_the_head_s_fault_and_a_new_one_is_nobody_s(kernels):
    both, one = kernels.commit(defining("One", "Two")), kernels.commit(defining("One"))
    assert only(kernels.json("compare", both, one, status=1)["verdicts"], benchmark="b.Two")["verdict"] == "worse"
    assert only(kernels.json("run", one, status=3)["coverage"]["unchecked"])["benchmark"] == "b.Two"
    kernels.json("compare", one, kernels.commit(defining("One", "Two")))


def test_an_old_commit_may_lack_a_symbol_but_a_run_of_nothing_is_not_green(kernels):
    none, one = kernels.commit(defining("Other")), kernels.commit(defining("One"))
    kernels.commit(defining("One", "Two"))
    kernels.json("run")
    assert "1 of 1 checked, 1 skipped" in kernels.cli("run", one).stdout
    assert "every case was skipped" in kernels.json("run", none, status=3)["unmeasured"]["host"]


def test_a_parameter_with_no_name_gets_the_same_one_in_every_process(kernels):
    tile = """
    class Tile:
        def __init__(self, rows):
            self.rows = rows
    One.cases = [warpwatch.Case(tile=Tile(n), tags={"b", "a", "c"}, timed=False) for n in (8, 16)]
    """
    kernels.commit({"benchmarks/b.py": KERNELS + tile, **defining("One", "Two")})
    names = [row["case"] for row in where(kernels.json("compare", "HEAD")["verdicts"], benchmark="b.One")]
    assert names == [f"tile=Tile(rows={n}), tags={{a, b, c}}" for n in (8, 16)]


def test_a_name_that_changes_with_each_process_is_refused(tmp_path):
    project = Scratch(tmp_path, "import os\ndef track_it(n):\n    return 1\ntrack_it.params = [os.getpid()]\n")
    project.commit()
    done = project.cli("compare", "HEAD")
    assert done.returncode == 2 and "has another name in each process" in done.stderr


def test_unsure_is_never_shown_as_green_and_fails_under_strict(tmp_path):
    # Each side's values go 100, 150, 100, ... and the head's start on the other foot.
    suite = f"""{TRACK_VALUE}
    def track_value(plain=track_value):
        count = Path({str(tmp_path)!r}, str(plain()))
        count.write_text(count.read_text() + "." if count.exists() else "")
        return 100 + 50 * ((len(count.read_text()) + plain()) % 2)
    """
    project = Scratch(tmp_path, suite)
    project.commit()
    project.json("nightly")
    project.commit({"value.txt": "101"})
    answer = project.json("nightly", "--strict", status=3)
    assert answer["headline"] == "No clear verdict: 1 of 1 compared, 1 unsure"
    assert (project.root / "results/report/summary.md").read_text().startswith("## ⚠️")
