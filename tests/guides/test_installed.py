"""Warpwatch as a user gets it: built from a clone of a git URL into a wheel, and installed outside the checkout."""

import shutil
import site
import subprocess
import sys
import venv
import zipfile

import pytest

from support.guides import Reader
from support.projects import REPOSITORY
from warpwatch.cli.main import app


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("installed")
    clone = Reader(folder / "clone")
    shutil.copytree(REPOSITORY / "harness", clone.folder / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, clone.folder)
    clone.run("git init -q && git add . && git commit -qm copy")
    pip = [sys.executable, "-m", "pip", "-q"]
    offline = ["--no-index", "--no-deps"]
    subprocess.run(
        [*pip, "wheel", *offline, "--no-build-isolation", "-w", folder, f"git+file://{clone.folder}"], check=True
    )
    [wheel] = folder.glob("*.whl")
    venv.create(folder / "env", symlinks=True)
    subprocess.run(
        [*pip, "--python", folder / "env/bin/python", "install", *offline, "--no-compile", wheel], check=True
    )
    # Our own environment lends the dependencies, but not its editable install, whose .pth file is not read.
    (next(folder.glob("env/lib/*/site-packages")) / "lent.pth").write_text(site.getsitepackages()[0])
    return wheel, Reader(folder, folder / "env/bin", PYTHONPATH="", NO_COLOR="1")


def test_the_wheel_holds_every_header_and_template(installed):
    files = (
        path for path in (REPOSITORY / "harness").rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc")
    )
    wanted = {str(path.relative_to(REPOSITORY / "harness")) for path in files}
    assert "warpwatch/starter/axpy.cu.in" in wanted
    assert wanted <= set(zipfile.ZipFile(installed[0]).namelist())


def test_from_nothing_to_a_run(installed):
    reader = installed[1]
    assert "site-packages" in reader.run("python -c 'import warpwatch; print(warpwatch.__file__)'")
    reader.follow("guides/getting-started.md", "A first project", leave_out=["warpwatch run"])
    assert "1 case ok" in reader.run("warpwatch run --cell emu/gfx90a")
    assert "Did you mean 'emu/gfx90a'" in reader.run("warpwatch run --cell emu/gfx90", 2)
    assert "Did you mean 'Axpy'" in reader.run("warpwatch run --cell emu/gfx90a --bench Axpi", 2)
    reader.write("benchmarks/mine.py", "\nundefined\n")
    assert "benchmarks/mine.py, line 2" in reader.run("warpwatch run --cell emu/gfx90a", 2)
    completion = "_WARPWATCH_COMPLETE=complete_bash COMP_WORDS='warpwatch comp' COMP_CWORD=1 warpwatch"
    assert reader.run(completion).split() == ["compare"]


def test_every_commands_help_has_an_example():
    commands = [
        *app.registered_commands,
        *(c for g in app.registered_groups for c in g.typer_instance.registered_commands),
    ]
    assert len(commands) > 12
    assert [command.callback.__name__ for command in commands if "warpwatch " not in command.callback.__doc__] == []
