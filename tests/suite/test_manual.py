"""The examples in the manual's core pages work as they are written."""

import re

from support.projects import REPOSITORY, Scratch, where
from warpwatch.project.matrix import read_matrix


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)


def test_the_first_kernel(tmp_path):
    build = """sh -c '$GPUCXX $GPUFLAGS -shared scale.cu -o "$WARPWATCH_BUILD/libscale.so"'"""
    (matrix,) = blocks("reference/matrix.md", "toml")
    project = Scratch(tmp_path, "\n".join(blocks("guides/benchmarks.md", "python")), matrix, build_command=[build])
    project.commit({"scale.cu": blocks("guides/benchmarks.md", "cuda")[0]})
    rows = project.json("run", "--cell", "emu/gfx90a", "--cell", "emu/sm_80")["results"]
    assert [row["status"] for row in where(rows, metric="error")] == ["skipped", "ok", "ok"] * 2
    assert "rocm-7.0/gfx908" not in [cell.name for cell in read_matrix(project.root / "matrix.toml")]
