"""A project's own pytest tests as cases."""

import shlex

import pytest

from support.projects import only, where
from support.pytest_projects import by_name, project_with_tests

SETTINGS = """
    [tool.pytest.ini_options]
    addopts = "-x -n auto --cov src --cov-report=html --benchmark-skip --strict-markers -m 'not slow' --junitxml=j.xml"
    pythonpath = ["src"]
    markers = ["slow"]
"""
CONFTEST = """
    import os, pytest

    def note(text):
        with open(os.environ["NOTES"], "a") as file:
            print(text, file=file)

    @pytest.fixture(scope="session")
    def shared():
        note(f"set up {os.getpid()}")
        yield 2
        note(f"torn down {os.getpid()}")

    def pytest_benchmark_update_json(config):
        pass
"""
OUTCOMES = """
    import os, time, unittest, pytest, warpwatch
    from norms import double

    @pytest.fixture
    def broken():
        raise OSError("no data")

    @pytest.fixture
    def leaking():
        yield
        assert False, "it leaks"

    def test_crashes(): os.abort()

    @pytest.mark.timeout(1)
    def test_hangs(): time.sleep(100)

    def test_asserts(shared): assert double(shared) == 5
    def test_raises(): double(None)
    def test_fails(): pytest.fail("not so")
    def test_setup(broken): pass
    def test_teardown(leaking): pass
    def test_skips(): pytest.skip("not today")
    def test_our_skip(): raise warpwatch.Skip("not here")

    @pytest.mark.xfail(reason="a known fault")
    def test_known(): assert False

    @pytest.mark.xfail(strict=True)
    def test_mended(): pass

    @pytest.mark.slow
    def test_deselected(): assert False

    @pytest.mark.needs_backend("cuda")
    def test_marked(): assert False

    @pytest.mark.parametrize("n", [1, 2], ids=["one (a)", "two::[b]"])
    def test_doubles(n, shared, tmp_path, capsys):
        open("left_behind.txt", "w").close()
        print(double(n))
        assert capsys.readouterr().out == f"{shared * n}\\n"

    class TestClass:
        def test_method(self): pass

    class TestUnit(unittest.TestCase):
        def test_unit(self): self.assertEqual(double(1), 3)
"""


def test_each_outcome_has_its_status_and_costs_one_case(tmp_path):
    files = {"pyproject.toml": SETTINGS, "src/norms.py": "def double(x): return 2 * x", "tests/conftest.py": CONFTEST}
    files |= {"tests/test_a.py": OUTCOMES, "tests/test_import.py": "from norms import triple"}
    files |= {"tests/test_optional.py": "import pytest\npytest.importorskip('no_such_module')"}
    scratch = project_with_tests(tmp_path, files)
    scratch.env["NOTES"] = str(tmp_path / "notes")
    rows = by_name(scratch.json("run", status=1)["results"])
    wanted = {
        "test_crashes": ("crashed", "SIGABRT"),
        "test_hangs": ("timeout", "no result in 1 s"),
        "test_asserts": ("wrong", "assert 4 == 5 + where 4 = double(2) (tests/test_a.py, line 19)"),
        "test_raises": ("wrong", "TypeError: unsupported operand"),
        "test_fails": ("wrong", "not so"),
        "test_setup": ("crashed", "in its setup: OSError: no data"),
        "test_teardown": ("crashed", "in its teardown: it leaks"),
        "test_skips": ("skipped", "not today"),
        "test_our_skip": ("skipped", "not here"),
        "test_known": ("expected-failure", "a known fault"),
        "test_mended": ("wrong", "XPASS(strict)"),
        "test_marked": ("skipped", "needs a GPU of cuda"),
        "test_doubles[one (a)]": ("ok", ""),
        "test_doubles[two::[b]]": ("ok", ""),
        "test_method": ("ok", ""),
        "test_unit": ("wrong", "2 != 3"),
        "test_import": ("crashed", "cannot be collected: ImportError: cannot import name 'triple'"),
        "test_optional": ("skipped", "no_such_module"),
    }
    assert {name: row["status"] for name, row in rows.items()} == {name: pair[0] for name, pair in wanted.items()}
    for name, (_, reason) in wanted.items():
        assert reason in " ".join(rows[name]["reason"].split())
    assert rows["test_method"]["benchmark"] == "tests.test_a.TestClass.test_method"
    # Three tests ask for the session's fixture, in the one process that follows the crash and the hang.
    set_up, torn_down = (tmp_path / "notes").read_text().splitlines()
    assert torn_down == set_up.replace("set up", "torn down")
    assert scratch.git("status", "--porcelain", "--ignored") == "?? results/"

    again = by_name(scratch.json(*shlex.split(rows["test_asserts"]["command"])[1:], status=1)["results"])
    assert list(again) == ["test_asserts"] and again["test_asserts"]["reason"] == rows["test_asserts"]["reason"]


def test_ids_choose_tests_and_mistakes_are_named(tmp_path):
    text = "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n): pass\ndef test_ab(): pass"
    ids = ["test_x.py::test_a[2]", "test_y.py::test_a", "test_y.py::test_typo"]
    scratch = project_with_tests(tmp_path, {"test_x.py": text, "test_y.py": text}, ids)
    rows = where(scratch.json("run", status=1)["results"], kind="case")
    passed = {(row["benchmark"], row["case"]) for row in where(rows, status="ok")}
    assert passed == {("test_x.test_a", "2"), ("test_y.test_a", "1"), ("test_y.test_a", "2")}
    assert "finds no test in test_y.py::test_typo" in only(rows, status="crashed")["reason"]
    (scratch.root / "test_x.py").unlink()
    done = scratch.cli("run")
    assert done.returncode == 2 and "there is no file or folder 'test_x.py'" in " ".join(done.stderr.split())
