"""`warpwatch cells`."""

import re
from typing import TYPE_CHECKING

from warpwatch.cli.options import CellOption, JsonOption, MatrixOption
from warpwatch.cli.output import print_json, say

if TYPE_CHECKING:
    from warpwatch.project.cell import Cell


def cells(cell: CellOption = None, matrix: MatrixOption = None, as_json: JsonOption = False) -> None:
    """List the matrix's cells, for a pipeline to make a job of each.

    Example: warpwatch cells --json
    """
    from warpwatch.project.config import load_project
    from warpwatch.project.matrix import read_matrix, select_cells

    known = read_matrix(matrix) if matrix else load_project().cells
    chosen = select_cells(known, cell) if cell else known
    if as_json:
        print_json({"cells": list(map(_described, chosen))})
    else:
        say("\n".join(one.name for one in chosen))


def _described(cell: "Cell") -> dict[str, object]:
    # The slug is for an artifact's or a folder's name. The signs of gfx90a:xnack+ and gfx90a:xnack- survive.
    own = {name: getattr(cell, name) for name in ("name", "toolchain", "backend", "arch", "require")}
    return {**own, "slug": re.sub(r"[^\w.+-]", "_", cell.name), "container": cell.image is not None}
