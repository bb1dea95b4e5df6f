from pathlib import Path

import pytest

from warpwatch.project.matrix import read_matrix
from warpwatch.runtime.containers.recipe import Recipe

MATRIX = Path(__file__).parents[3] / "matrix"


@pytest.mark.parametrize(("name", "bases"), [("vendor.toml", 4), ("debian.toml", 3)])
def test_each_cell_has_a_dockerfile_that_takes_its_arguments(name, bases):
    cells = read_matrix(MATRIX / name)
    recipes = [Recipe(cell.image.dockerfile, cell.image) for cell in cells]
    assert {cell.arch for cell in cells} == {"sm_80", "sm_90", "gfx908", "gfx90a", "gfx942", "gfx1100"}
    assert len({base for recipe in recipes for base in recipe.bases()}) == bases
    assert all(f"ARG {argument}".encode() in recipe.text for recipe in recipes for argument in recipe.args)
