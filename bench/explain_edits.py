"""Times `warpwatch explain` on CUDA kernels and on a Triton Op, and checks what a night stores. Needs an NVIDIA GPU.

python bench/explain_edits.py FOLDER [cuda] [triton] [night]

The projects stay in FOLDER, with their stores and reports. It exits with 1 if an explanation is missing or wrong.
"""

import json
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import warpwatch
from support.projects import Scratch
from warpwatch.runtime.gpus import find_gpus

EDITS = Path(__file__).with_name("edits")
KERNELS = ("transpose", "axpy", "row_sum")
MAKEFILE = """
MAKEFLAGS += -j4
all: $(patsubst %.cu,$(OUT)/lib%.so,$(wildcard *.cu))
$(OUT)/lib%.so: %.cu
\t$(GPUCXX) $(GPUFLAGS) -std=c++17 -shared $< -o $@
"""
CUDA_SUITE = """
    import numpy as np
    from warpwatch import Case, Kernel, Output, Reference

    class _Edited(Kernel):
        cases, atomics = [Case()], True

        def arrays(self, case, rng):
            a, b, y = self.shapes
            return {"a": rng.random(a, np.float32), "b": rng.random(b, np.float32), "y": Output(y, np.float32)}

        def launch(self, lib, case, a, b, y):
            lib.run(a, b, y, lib.stream)

    class Transpose(_Edited):
        library, shapes = "libtranspose.so", ((4096, 4096), 1, (4096, 4096))

        def reference(self, case, a):
            return a.T

    class Axpy(_Edited):
        library, shapes = "libaxpy.so", (1 << 24,) * 3

        def reference(self, case, a, b):
            return 2 * a + b

    class RowSum(_Edited):
        library, shapes = "librow_sum.so", ((8192, 2048), 1, 8192)

        def reference(self, case, a):
            return Reference(a.sum(axis=1), terms=2048)
"""
TRITON_KERNEL = """
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def _double(x, y, ROWS: tl.constexpr, BLOCK: tl.constexpr):
        row, i = tl.program_id(0), tl.arange(0, BLOCK)
        place = {place}
        tl.store(y + place, 2 * tl.load(x + place))

    def double(x):
        y = torch.empty_like(x)
        _double[(len(x),)](x, y, len(x), x.shape[1])
        return y
"""
TRITON_SUITE = """
    import torch
    import warpwatch

    import mykernels

    class Double(warpwatch.Op):
        cases = warpwatch.grid(n=[1024, 2048])

        def inputs(self, case, device):
            return (torch.randn(2048, case.n, device=device),)

        def call(self, x):
            return mykernels.double(x)

        def reference(self, x):
            return 2 * x
"""


def new_project(folder: Path, suite: str, build: list[str]) -> Scratch:
    matrix = f'[toolchains.cuda]\nbackend = "cuda"\narchs = ["{find_gpus()[0].arch}"]\n'
    project = Scratch(folder, suite, matrix, build_command=build)
    project.write({".gitignore": "report*\n"})
    return project


def edited(**versions: int) -> dict[str, str]:
    """The files of those versions of the kernels. Each file's comments list its edits."""
    return {
        f"{name}.cu": f"#define EDIT {version}\n{(EDITS / 'given' / f'{name}.cu').read_text()}"
        for name, version in versions.items()
    }


def cuda_project(folder: Path) -> Scratch:
    project = new_project(folder, CUDA_SUITE, ["make OUT={build_cache_dir}"])
    (project.root / "Makefile").write_text(MAKEFILE)
    project.commit({"edit.h": (EDITS / "edit.h").read_text(), **edited(**dict.fromkeys(KERNELS, 0))}, "Add the kernels")
    return project


def timed_explanations(project: Scratch) -> dict[str, dict]:
    """Runs the command twice, so that the second time is without the builds and the compilers' caches are full."""
    print(project.cli("explain", "HEAD~", "HEAD", "--html", "report.html").stdout)
    started = time.monotonic()
    explanations = project.json("explain", "HEAD~", "HEAD")["explanations"]
    seconds, changed = time.monotonic() - started, sum(one["changed"] for one in explanations)
    print(f"{seconds:.1f} s for {len(explanations)} cases, of which {changed} changed")
    return {f"{one['benchmark']}({one['case']})": one for one in explanations}


def is_whole(one: dict, cause: str) -> bool:
    return one["cause"] == cause and all(one[part] for part in ("counters", "opcodes", "code_diff", "source_diff"))


def cuda(folder: Path) -> bool:
    project = cuda_project(folder)
    project.commit(edited(transpose=1, axpy=1), "Edit two kernels")
    found = timed_explanations(project)
    causes = {"b.Transpose()": "bank-conflicts", "b.Axpy()": "coalescing"}
    return all(is_whole(found[name], cause) for name, cause in causes.items()) and not found["b.RowSum()"]["cause"]


def triton(folder: Path) -> bool:
    project = new_project(folder, TRITON_SUITE, [])
    project.commit({"mykernels/__init__.py": TRITON_KERNEL.format(place="row * BLOCK + i")})
    project.commit({"mykernels/__init__.py": TRITON_KERNEL.format(place="i * ROWS + row")})
    found = timed_explanations(project)
    return len(found) == 2 and all(is_whole(one, "coalescing") for one in found.values())


def night(folder: Path) -> bool:
    project = cuda_project(folder)
    project.json("nightly", "--bench", "Transpose|RowSum")
    culprit = project.commit(edited(transpose=1), "Drop the tile's padding")
    project.commit({"NOTES": "A later commit."}, "Add a note")
    done = project.cli("nightly", "--bench", "Transpose|RowSum")
    print(done.stdout, done.stderr)
    stored = warpwatch.load(project.root / "results").explanations
    return stored[["head", "benchmark", "cause"]].to_numpy().tolist() == [[culprit, "b.Transpose", "bank-conflicts"]]


if __name__ == "__main__":
    if not find_gpus():
        sys.exit("This script needs an NVIDIA GPU.")
    steps = [step for step in (cuda, triton, night) if step.__name__ in sys.argv[2:] or not sys.argv[2:]]
    passed = {step.__name__: step(Path(sys.argv[1], step.__name__).resolve()) for step in steps}
    print(json.dumps(passed))
    sys.exit(not all(passed.values()))
