"""What each release promised still holds. A JSON file here is one release's record, and is never edited."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from support import surface
from warpwatch.store import upkeep
from warpwatch.store.tables import Store

RELEASES = [json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")]


def promised(part):
    facts = {fact for release in RELEASES for fact in release[part]}
    assert facts
    return facts


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_that_was_released_is_lost(part):
    assert sorted(promised(part) - set(surface.PARTS[part]())) == []


def test_the_released_stores_are_sound_and_survive_a_merge(tmp_path):
    for store in surface.STORES.iterdir():
        copy = Store(shutil.copytree(store, tmp_path / "copies" / store.name))
        assert not upkeep.verify(copy).damaged
        upkeep.merge(Store(tmp_path / "merged" / store.name), [copy])
    assert promised("stored_rows") <= set(surface.stored_rows(tmp_path / "merged"))


def test_pytest_finds_its_plugin():
    assert entry_points(group="pytest11")["warpwatch"].value == "warpwatch.plugins.pytest"


def test_the_emulator_is_a_program(tmp_path):
    (tmp_path / "main.cu").write_text(
        "#include <cstdio>\n#include <cuda_runtime.h>\n"
        '__global__ void lanes() { printf("%d", warpSize); }\n'
        "int main() { lanes<<<1, 1>>>(); return cudaDeviceSynchronize(); }\n"
    )
    command = [
        sys.executable,
        "-m",
        "warpwatch.emulator",
        "--arch=sm_80",
        "--host-compiler=c++",
        "main.cu",
        "-o",
        "main",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"], text=True) == "32"
