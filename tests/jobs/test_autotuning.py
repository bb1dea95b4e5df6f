"""Triton's own autotuner, over its interpreter in the host cell. The first configuration wins."""

import warpwatch
from support.projects import Scratch, only

PACKAGE = """
    import torch
    import triton
    import triton.language as tl

    def tuned(blocks):
        clock = iter(range(len(blocks)))
        configs = [triton.Config({"BLOCK": block}) for block in blocks]
        return triton.autotune(configs, key=["n"], do_bench=lambda call, quantiles: [next(clock)] * 3)

    def twice(x, y, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + i, 2 * tl.load(x + i))

    kernel = tuned(BLOCKS)(triton.jit(twice))

    def double(x):
        assert x.abs().max() < 10, "it works in place, and has not got its input back"
        kernel[lambda meta: (len(x) // meta["BLOCK"],)](x, x, len(x))
        return x
"""
SUITE = """
    import torch
    import warpwatch
    from mykernels import double

    class Double(warpwatch.Op):
        cases = [warpwatch.Case()]
        inputs = lambda self, case, device: (torch.randn(256),)
        call = lambda self, x: double(x)
        reference = lambda self, x: 2 * x
"""


def test_a_verdict_names_the_choice_that_differs(tmp_path):
    project = Scratch(tmp_path, SUITE, build_command=[])
    project.env["TRITON_INTERPRET"] = "1"
    project.commit({"mykernels.py": PACKAGE.replace("BLOCKS", "[256, 128]")})
    project.commit({"mykernels.py": PACKAGE.replace("BLOCKS", "[16, 8]")})
    report = project.json("compare", "HEAD~1", "HEAD", status=1)
    verdict = only(report["verdicts"], metric="time")
    base, head = (f"twice(BLOCK={block}, num_warps=4, num_stages=3)" for block in (256, 16))
    assert verdict["verdict"] == "worse"
    assert f"autotuning chose {base} for the base, and {head} for the head" in verdict["reason"]
    stored = warpwatch.load(project.root / "results", metric="time").results
    assert set(stored["tuning"]) == {base, head}
