"""Sends a build's compilers through ccache."""

import os
from pathlib import Path

from warpwatch.cells.building.steps import Steps
from warpwatch.cells.runtime import Command
from warpwatch.cells.toolchain import write_script
from warpwatch.errors import CellUnavailableError

_PROBE_SECONDS = 120


def use_ccache(steps: Steps, root: Path, cache: Path) -> None:
    """`root` holds the source and the products, and is left out of ccache's keys, so that commits share entries."""
    if steps.runtime.run(Command(["ccache", "--version"], Path("/"), steps.cell.env), _PROBE_SECONDS).exit_code:
        place = "in the image" if steps.cell.image else "on this machine"
        raise CellUnavailableError(f"no ccache {place}: install it, or remove warpwatch.ccache")
    store = Path(os.environ.get("CCACHE_DIR") or cache / "ccache").absolute()
    store.mkdir(parents=True, exist_ok=True)
    steps.writable.append(store)
    steps.variables |= {"CCACHE_DIR": str(store), "CCACHE_BASEDIR": str(root), "CCACHE_NOHASHDIR": "1"}
    steps.variables |= {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX", "CUDA", "HIP")}
    compiler = steps.variables.get("GPUCXX")
    if compiler and steps.cell.backend != "emulator":
        kind = ["CCACHE_COMPILERTYPE=clang"] if steps.cell.backend == "rocm" else []
        script = write_script(Path(compiler).name, ["env", *kind, "ccache", compiler], cache)
        # A shell would split an unquoted $GPUCXX at a space in the cache's path.
        steps.variables["GPUCXX"] = str(script) if " " not in str(script) else f"ccache {compiler}"
        steps.readable.append(script.parent)
