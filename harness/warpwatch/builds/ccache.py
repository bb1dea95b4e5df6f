"""Sends a build's compilers through ccache."""

import os
from pathlib import Path

from warpwatch.builds.inputs import Inputs, digest
from warpwatch.builds.steps import Steps
from warpwatch.builds.toolchain import write_script
from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.commands import probe

# nvcc preprocesses only the device's side, so ccache would miss an edit to the host's. Given a list of dependencies,
# it hashes the files themselves.
_WITH_DEPENDENCIES = """
case " $* " in
  *" -MD "* | *" -MMD "* | *" --generate-"*"dependencies-with-compile "*) ;;
  *" -c "* | *" -dc "* | *" --compile "* | *" --device-c "*) set -- -MD "$@" ;;
esac
exec ccache "$0" "$@"
"""


def use_ccache(steps: Steps, root: Path, cache: Path, inputs: Inputs) -> None:
    """Makes the steps compile through ccache. Paths under `root` are hashed as relative, so commits share entries."""
    if probe(steps.runtime, "ccache", "--version", env=steps.cell.env).exit_code:
        place = "in the image" if steps.cell.image else "on this machine"
        raise CellUnavailableError(f"no ccache {place}: install it, or remove warpwatch.ccache")
    store = Path(os.environ.get("CCACHE_DIR") or cache / "ccache").absolute()
    store.mkdir(parents=True, exist_ok=True)
    steps.writable.append(store)
    steps.variables |= {"CCACHE_DIR": str(store), "CCACHE_BASEDIR": str(root), "CCACHE_NOHASHDIR": "1"}
    # ccache knows few of the variables that compilers read: NVCC_APPEND_FLAGS, for one, is not in its hash.
    steps.variables["CCACHE_NAMESPACE"] = f"warpwatch-{digest(inputs.ambient, steps.cell.env)[:16]}"
    steps.variables |= {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX", "CUDA", "HIP")}
    compiler, backend = steps.variables.get("GPUCXX"), steps.cell.backend
    if backend in ("cuda", "ptx"):
        steps.variables["CCACHE_DEPEND"] = "1"
    if backend == "ptx":
        # The wrapper adds flags that ccache does not see. Its folder's name stands for them.
        steps.variables["CCACHE_NAMESPACE"] += f"-{Path(steps.variables.get('CUDA_HOME', '')).name}"
    if not compiler or backend == "emulator":
        return
    if " " in str(cache):
        steps.log += "$GPUCXX runs without ccache: a shell would split it at the space in WARPWATCH_CACHE.\n"
        return
    launcher = {name: ["sh", "-c", _WITH_DEPENDENCIES] for name in ("cuda", "ptx")}
    launcher["rocm"] = ["env", "CCACHE_COMPILERTYPE=clang", "ccache"]
    script = write_script(Path(compiler).name, [*launcher.get(backend, ["ccache"]), compiler], cache)
    steps.variables["GPUCXX"] = str(script)
    steps.readable.append(script.parent)
