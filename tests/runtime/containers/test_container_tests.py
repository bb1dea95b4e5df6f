"""A project's pytest tests in a cell that is a container."""

import shutil
from importlib import import_module
from pathlib import Path

from support.engines import image_for_tests
from support.projects import only
from support.pytest_projects import project_with_tests

TEST = """
    import pathlib, norms

    def test_one(benchmark):
        assert benchmark(lambda: norms.ONE) == int(pathlib.Path(__file__).with_name("data.txt").read_text())
"""


def test_todays_tests_run_in_an_image_once_it_has_pytest(tmp_path):
    matrix = f'[toolchains.box]\nbackend = "host"\nimage = "{image_for_tests()}"'
    scratch = project_with_tests(tmp_path, {"norms.py": "ONE = 1", "tests/test_a.py": ""}, matrix=matrix)
    scratch.write({"norms.py": "ONE = 2", "tests/test_a.py": TEST, "tests/data.txt": "3"})
    row = only(scratch.json("run", "HEAD", "--cell", "box", status=3)["results"], kind="case")
    assert row["status"] == "skipped" and "pytest is not installed" in row["reason"]

    # The image has no network, so pytest comes with the build's products. pytest-benchmark does not.
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        folder = Path(import_module(name).__file__).parent
        shutil.copytree(folder, scratch.root / "wheels" / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(folder.with_name("py.py"), scratch.root / "wheels")
    settings = scratch.root / "asv.conf.json"
    copying = '"build_command": ["cp -r {conf_dir}/wheels/. {build_cache_dir}"]'
    settings.write_text(settings.read_text().replace('"build_command": []', copying))
    row = only(scratch.json("run", "HEAD", "--cell", "box", status=1)["results"], kind="case")
    assert (row["status"], bool(row["image"])) == ("wrong", True) and "assert 1 == 3" in row["reason"]
