"""A Machine whose one GPU is the stand-in for CuPy's ROCm build."""

from contextlib import contextmanager

import pytest

from support.projects import FAKE_CUPY
from warpwatch.builds.toolchain import Toolchain
from warpwatch.measure import machine as machine_module
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.config import load_project
from warpwatch.runtime.gpus import Gpu

GPU = Gpu(vendor="amd", arch="gfx90a", model="Stand-in MI210", uuid="GPU-stand-in", driver="6.8")


@contextmanager
def on_the_stand_in(scratch, commits):
    """Gives the Machine, and a build of each commit in the first cell. None is the working tree."""
    folder, project = scratch.root.parent, load_project(scratch.root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(FAKE_CUPY))
        patch.setenv("WARPWATCH_CACHE", str(folder / "cache"))
        patch.setenv("WARPWATCH_LOCKS", str(folder))
        patch.setattr(machine_module, "find_gpus", lambda: [GPU])
        patch.setattr(machine_module, "probe_toolchain", lambda *_: Toolchain("no compiler is needed", "", {}))
        with machine_module.Machine(project) as machine:
            sources = [source_of(project, open_repository(project), commit) for commit in commits]
            yield machine, [machine.build(project.cells[0], source) for source in sources]
