"""A benchmark for each library of the build, to be counted and never checked. All share three arrays on the GPU."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from warpwatch import Case, Kernel, Output


@cache
def shared_arrays():
    import cupy

    return [cupy.random.default_rng(seed).random(1 << 24, cupy.float32) for seed in range(3)]


class _Edited(Kernel):
    cases = [Case()]

    def arrays(self, case, rng):
        return {"unused": Output(1, np.float32)}

    def launch(self, lib, case):
        lib.run(*shared_arrays(), lib.stream)

    def reference(self, case):
        raise NotImplementedError("causes_record.py holds each edit's result against the first version's")


for path in Path(os.environ["WARPWATCH_BUILD"]).glob("lib*.so"):
    name = path.stem.removeprefix("lib").replace("-", "_")
    globals()[name] = type(name, (_Edited,), {"library": path.name, "__module__": __name__})
