"""`warpwatch cells`."""

import re

from warpwatch.cli.options import CellOption, JsonOption, MatrixOption
from warpwatch.cli.output import print_json, say


def cells(cell: CellOption = None, matrix: MatrixOption = None, as_json: JsonOption = False) -> None:
    """List the matrix's cells, for a pipeline to make a job of each.

    Example: warpwatch cells --json
    """
    from warpwatch.project.config import load_project
    from warpwatch.project.matrix import read_matrix, select_cells

    known = read_matrix(matrix) if matrix else load_project().cells
    chosen = select_cells(known, cell) if cell else known
    if not as_json:
        say("\n".join(one.name for one in chosen))
        return
    entries = [
        {
            "name": one.name,
            # For an artifact's or a folder's name. The signs of gfx90a:xnack+ and gfx90a:xnack- survive.
            "slug": re.sub(r"[^\w.+-]", "_", one.name),
            "toolchain": one.toolchain,
            "backend": one.backend,
            "arch": one.arch,
            "container": one.image is not None,
            "require": one.require,
        }
        for one in chosen
    ]
    print_json({"cells": entries})
