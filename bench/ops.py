"""Measures what the manual says of Ops on a GPU: their times, their verdicts, and the faults that they catch.

    python bench/ops.py [--cases 500] [STEP...]

Needs an NVIDIA GPU, CuPy, PyTorch and Triton. Goes on past a failure, and exits with 1.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import warpwatch
from support.projects import Scratch, where
from warpwatch.runtime.gpus import find_gpus

PACKAGE = """
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def _softmax(x, y, n, BLOCK: tl.constexpr):
        i, row = tl.arange(0, BLOCK), tl.program_id(0) * n
        values = tl.load(x + row + i, mask=i < n, other=-float("inf")).to(tl.float32)
        e = tl.exp(values - tl.max(values))
        tl.store(y + row + i, e / tl.sum(e), mask=i < n)

    def softmax(x):
        y = torch.empty_like(x)
        _softmax[(len(x),)](x, y, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
        return y

    @triton.jit(do_not_specialize=["steps"])
    def _halve(x, y, steps):
        i = tl.program_id(0) * 128 + tl.arange(0, 128)
        given = tl.load(x + i)
        total = given
        for _ in range(steps):
            total = 0.5 * total + given
        tl.store(y + i, total)

    def double(x, steps):
        y = torch.empty_like(x)
        _halve[(x.numel() // 128,)](x, y, steps * WORK // 100)
        return y

    WORK = 100
"""
SOFTMAX = """
    import mykernels
    import torch
    import warpwatch

    TYPES = [torch.bfloat16, torch.float32]

    class Softmax(warpwatch.Op):
        cases = warpwatch.grid(rows=range(1024, 1024 + 32 * (CASES // 4), 32), n=[1000, 4096], dtype=TYPES)
        inputs = lambda self, case, device: (torch.randn(case.rows, case.n, device=device, dtype=case.dtype),)
        call = lambda self, x: mykernels.softmax(x)
        reference = lambda self, x: x.softmax(-1)
"""
DOUBLE = """
    import mykernels
    import torch
    import warpwatch

    class Double(warpwatch.Op):
        cases = warpwatch.grid(steps=range(10_000, 10_000 + 500 * (CASES // 10), 500))
        inputs = lambda self, case, device: (torch.randn(1 << 14, device=device), case.steps)
        call = lambda self, x, steps: mykernels.double(x, steps)
        reference = lambda self, x, steps: 2 * x
"""
TIMED = """
    import cupy
    import mykernels
    import torch
    import warpwatch

    class Triton(warpwatch.Op):
        cases, cache = warpwatch.grid(rows=[256, 4096], n=[1024, 4096]), "warm"
        inputs = lambda self, case, device: (torch.randn(case.rows, case.n, device=device, dtype=torch.float16),)
        call = lambda self, x: mykernels.softmax(x)
        reference = lambda self, x: x.softmax(-1)

    # Two processes could otherwise tune it differently.
    UNTUNED = {"triton.autotune_pointwise": False, "dynamic_scale_rblock": False}

    class Compiled(Triton):
        call = staticmethod(torch.compile(lambda x: x.softmax(-1), dynamic=False, options=UNTUNED))

    class CuPy(Triton):
        inputs = lambda self, case, device: (cupy.random.standard_normal((case.rows, case.n), "f").astype("e"),)
        call = lambda self, x: cupy.add(x, x)
        reference = lambda self, x: 2 * x
"""
# PyTorch's profiler gives CUPTI's records with none of the harness. A sleep lets the launches queue, as the gate does.
PROFILE = """
import json, statistics, cupy, torch
from benchmarks import b
from warpwatch.worker.frameworks.tuning import in_words, noting_choices

times = {}
for op in (b.Triton(), b.Compiled(), b.CuPy()):
    for case in op.cases:
        inputs = op.inputs(case, "cuda")
        op.call(*inputs)
        with noting_choices(choices := {}):
            op.call(*inputs)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            torch.cuda._sleep(50_000_000)
            for _ in range(100):
                op.call(*inputs)
                torch.cuda._sleep(1)
            torch.cuda.synchronize()
        kernels = [e for e in profile.events() if e.device_type.name == "CUDA" and "spin" not in e.name]
        assert len(kernels) == 100, {kernel.name for kernel in kernels}
        median = statistics.median(kernel.device_time for kernel in kernels)
        times[f"b.{type(op).__name__}({case})"] = median, in_words(choices)
print(json.dumps(times))
"""
FAULTS = """
    import cupy
    import torch
    import triton
    import triton.language as tl
    import warpwatch

    @triton.jit
    def twice(x, y, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)

    tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in (128, 1024)], key=["n"])(twice)

    class Tuned(warpwatch.Op):
        expected, words, cases = "ok", "", [warpwatch.Case()]
        inputs = lambda self, case, device: (torch.randn(1 << 20, device=device).index_fill(0, self.last(), 0),)
        last = lambda self: torch.tensor((1 << 20) - 1, device="cuda")
        reference = lambda self, x: 2 * x

        def call(self, x, missing=0):
            y = torch.empty_like(x)
            tuned[lambda meta: (len(x) // meta["BLOCK"],)](x, y, len(x) - missing)
            return y

    class Unwritten(Tuned):
        expected, words = "wrong", "is nan, not 0"
        call = lambda self, x: Tuned.call(self, x, 1)

    class InPlace(Tuned):
        call = lambda self, x: x.mul_(2)

    class Clobbers(Tuned):
        expected, words = "wrong", "changed its input x"
        call = lambda self, x: x.mul_(2).clone()

    class OutOfMemory(Tuned):
        expected, words = "crashed", "out of memory"
        call = lambda self, x: [torch.empty(1 << 32, device="cuda") for _ in range(64)]

    class IllegalAddress(Tuned):
        expected, words = "crashed", ""
        call = lambda self, x: x[torch.full((1,), 1 << 30, device="cuda")]

    class Synchronises(Tuned):
        call = lambda self, x: x * (2 + 0 * x[0].item())

    class Backward(Tuned):
        backward = True
        call = lambda self, x: (x @ x.T).softmax(-1) * (1 + 0 * x[0, 0].item())
        reference = lambda self, x: (x @ x.T).softmax(-1)
        inputs = lambda self, case, device: ((torch.randn(512, 512, device=device) / 20).requires_grad_(),)

    class Attention(Tuned):
        backward, atomics, cases = True, True, warpwatch.grid(dtype=[torch.float16, torch.bfloat16, torch.float32])
        call = lambda self, q, k, v: torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

        def inputs(self, case, device):
            return [torch.randn(2, 8, 1024, 64, device=device, dtype=case.dtype, requires_grad=True) for _ in "qkv"]

        def reference(self, q, k, v):
            mask = torch.ones(1024, 1024, device=q.device, dtype=q.dtype).tril().log()
            return (q @ k.mT / 8 + mask).softmax(-1) @ v

    class WithCuPy(Tuned):
        inputs = lambda self, case, device: (cupy.random.standard_normal((300, 700), "f") * (cupy.arange(700) > 0),)
        call = lambda self, x: (x + x, x.sum(1), x.argmax(1))
        reference = lambda self, x: (2 * x, x.sum(1), x.argmax(1))

    class UnwrittenWithCuPy(WithCuPy):
        expected, words = "wrong", "is nan, not"
        reference = lambda self, x: 2 * x

        def call(self, x):
            y = cupy.empty_like(x)
            y[:, 1:] = 2 * x[:, 1:]
            return y

    class KernelRivals(warpwatch.Kernel):
        expected, words, cases, framework = "ok", "", [warpwatch.Case()], "torch"
        arrays = lambda self, case, rng: {"x": rng.random(4096, "f"), "y": warpwatch.Output(4096, "f")}
        launch = lambda self, lib, case, x, y: torch.mul(x, 2, out=y)
        reference = lambda self, case, x: 2 * x
        right = warpwatch.rival("right")(lambda self, case, x: lambda: x.mul(2))
        wrong = warpwatch.rival("wrong")(lambda self, case, x, y: lambda: torch.mul(x, 3, out=y))
"""
EXPECTED = """
import json
from benchmarks import b
print(json.dumps({name: (one.expected, one.words) for name, one in vars(b).items() if hasattr(one, "expected")}))
"""


def new_project(folder, suite, cases=0):
    matrix = f'[toolchains.cuda]\nbackend = "cuda"\narchs = ["{find_gpus()[0].arch}"]\n'
    project = Scratch(folder, suite.replace("CASES", str(cases)), matrix, build_command=[])
    project.env["TRITON_CACHE_DIR"] = str(folder / "triton")  # so that compiling counts
    project.commit({"mykernels.py": PACKAGE})
    return project


def printed_by(project, program):
    said = subprocess.check_output([sys.executable, "-c", program], cwd=project.root, text=True)
    return json.loads(said.splitlines()[-1])


def own_time(folder, _):
    project = new_project(folder, TIMED)
    rows = where(project.json("run")["results"], metric="time")
    ours = {f"{row['benchmark']}({row['case']})": (1e6 * row["value"], row["tuning"]) for row in rows}
    lines, gaps = [], []
    for name, (theirs, tuning) in printed_by(project, PROFILE).items():
        apart = f"; tuned as {ours[name][1]} and as {tuning}" if tuning != ours[name][1] else ""
        lines.append(f"{name}: {ours[name][0]:.2f} us, and {theirs:.2f} by the profiler{apart}")
        gaps.append(abs(ours[name][0] - theirs))
    return max(gaps) <= 0.2, "\n".join([*lines, f"at most {max(gaps):.2f} us apart"])


def compared(folder, suite, cases, head, wanted):
    project = new_project(folder, suite, cases)
    project.commit({"mykernels.py": head})
    started = datetime.now(UTC)
    done = project.cli("compare", "HEAD~1", "HEAD")
    verdicts = warpwatch.load(project.root / "results").verdicts.query("metric == 'time'").sort_values("recorded")
    if verdicts.empty:
        return False, (done.stdout + done.stderr)[-3000:]
    seconds = [(moment - started).total_seconds() for moment in verdicts["recorded"]]
    counts = Counter(verdicts["verdict"])
    return set(counts) == {wanted}, (
        f"{dict(counts)} in {dict(Counter(verdicts['pairing']))}; ratios {verdicts['ratio'].min():.4f} to "
        f"{verdicts['ratio'].max():.4f}; {verdicts['head_value'].min() * 1e6:.1f} to "
        f"{verdicts['head_value'].max() * 1e6:.1f} us; the first verdict after {seconds[0]:.1f} s, and then "
        f"{(seconds[-1] - seconds[0]) / (len(seconds) - 1):.3f} s a case, of which "
        f"{statistics.mean(verdicts['seconds']):.3f} s is timing"
    )


def faults(folder, _):
    project = new_project(folder, FAULTS)
    rows, lines, passed = project.json("run", status=1)["results"], [], True
    for name, (status, words) in printed_by(project, EXPECTED).items():
        own = [row for row in rows if row["benchmark"] in (f"b.{name}", f"b.{name}.backward")]
        checks = where(own, metric="error")
        passed &= bool(checks) and all(row["status"] == status and words in row["reason"] for row in checks)
        about = ("benchmark", "metric", "status", "value", "timer", "reason", "tuning")
        lines += [" ".join(str(row[key])[:130] for key in about if row[key]) for row in own]
    rivals = {row["rival"]: row["status"] for row in where(rows, benchmark="b.KernelRivals") if row["rival"]}
    return passed and rivals == {"right": "ok", "wrong": "skipped"}, "\n".join(lines)


STEPS = {
    "faults": faults,
    "own-time": own_time,
    "equal": lambda folder, cases: compared(folder, SOFTMAX, cases, f"{PACKAGE}    # a comment\n", "same"),
    "2%": lambda folder, cases: compared(folder, DOUBLE, cases, PACKAGE.replace("K = 100", "K = 102"), "worse"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(STEPS).replace("%", "%%"))
    parser.add_argument("--cases", type=int, default=500, help="of equal builds; a tenth as many have 2%% more work")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - STEPS.keys():
        parser.error(f"no step {unknown.pop()}")
    if not find_gpus():
        sys.exit("This needs a GPU.")
    failed = False
    for name in arguments.steps or STEPS:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            try:
                passed, said = STEPS[name](Path(folder), arguments.cases)
            except Exception as error:
                passed, said = False, f"{type(error).__name__}: {str(error)[-3000:]}"
        print(f"{name}: {'ok' if passed else 'FAILED'} after {time.monotonic() - started:.0f} s\n{said}\n", flush=True)
        failed |= not passed
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
