"""The scripts in bench/ may use tests/support, and no test may use them. Most need a GPU, so here they only import."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted((ROOT / "bench").glob("*.py"))
# The path starts with the script's folder, as it does under `python bench/NAME.py`.
IMPORT_SCRIPT = """
import os, runpy, sys
from unittest.mock import MagicMock
sys.modules.update(cupy=MagicMock(), cupti=MagicMock(), torch=MagicMock())
sys.path[0] = os.path.dirname(sys.argv[1])
runpy.run_path(sys.argv[1])
"""


def ways_into_bench(source):
    """An import of bench/ or of a script, or a path built to the folder, which could then go on sys.path."""
    banned = {"bench", *(script.stem for script in SCRIPTS)}
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names) if any(alias.name.split(".")[0] in banned for alias in names):
                yield ast.unparse(node)
            case ast.ImportFrom(module=str(module)) if module.split(".")[0] in banned:
                yield ast.unparse(node)
            case ast.BinOp(op=ast.Div(), right=ast.Constant(value=str(path))) if path.split("/")[0] == "bench":
                yield ast.unparse(node)


def test_no_test_imports_from_bench():
    found = {path: list(ways_into_bench(path.read_text())) for path in (ROOT / "tests").rglob("*.py")}
    assert found.pop(Path(__file__)) == ["ROOT / 'bench'"]  # This file only lists the scripts.
    assert {path: ways for path, ways in found.items() if ways} == {}


@pytest.mark.parametrize(
    "line", ["import gallery", "from bench.gallery import main", "sys.path.append(ROOT / 'bench')"]
)
def test_each_way_into_bench_is_found(line):
    assert list(ways_into_bench(line))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_script_imports(script):
    done = subprocess.run([sys.executable, "-c", IMPORT_SCRIPT, script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
