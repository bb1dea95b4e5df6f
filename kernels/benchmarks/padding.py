"""Padding to tensor-core shapes by TVM's rule, timed beside the same shape unpadded.

`padding` is "rule", "never" (no tensor cores) or "always" (whatever the extra work). The timed shapes lie on both sides
of the rule's limit, so where "always" beats "never" and the rule declines, the limit is too low for that device.
"""

from math import inf, prod
from typing import Any

import numpy as np

import warpwatch
from warpwatch import Case, Input, Library, Output, Reference, Work

from .conv_math import ConvShape, convolve
from .matmul_math import Array, matmul_arrays, matmul_reference, matmul_work
from .matrix_interface import workspace_from

MAX_EXTRA_WORK = {"never": 0.0, "rule": 2.0, "always": inf}


def _both_ways(**shape: Any) -> list[Case]:
    return [Case(**shape, padding=padding, emulate=False) for padding in ("never", "always")]


def _by_rule(**shape: Any) -> Case:
    return Case(**shape, padding="rule", timed=False)


class PaddedMatmul(warpwatch.Kernel):
    """Dense, and batch matmul where a case has a batch."""

    library = "libmatmul.so"
    error_function = "kernels_last_error"
    cases = [
        *_both_ways(m=1000, k=1001, n=1003),  # 0.02 times more work
        *_both_ways(m=3, k=2048, n=2048),  # 1.7
        *_both_ways(m=2, k=2048, n=2048),  # 3
        *_both_ways(m=2048, k=3, n=2048),  # 4.3
        *_both_ways(batch=96, m=197, k=64, n=197),  # 0.07
        _by_rule(m=7, k=15, n=31, bias=True),
        _by_rule(m=3, k=16, n=32),
        _by_rule(m=8, k=15, n=32, offset=1),
        _by_rule(m=8, k=16, n=32, bias=True),
        _by_rule(m=2, k=16, n=32),
        _by_rule(m=0, k=15, n=31),
        _by_rule(batch=3, m=7, k=15, n=31, bias=True),
        Case(m=2, k=3, n=5, padding="always", timed=False),
    ]

    def arrays(self, case: Case, rng: np.random.Generator) -> dict[str, Any]:
        problem = (MAX_EXTRA_WORK[case.padding], case.get("batch", 1), case.m, case.k, case.n)
        workspace = workspace_from("kernels_padded_matmul_workspace", *problem)
        return {**matmul_arrays(case, rng), "problem": problem, "workspace": workspace}

    def launch(self, lib: Library, case: Case, problem: Any, x: Any, w: Any, bias: Any, y: Any, workspace: Any) -> None:
        lib.kernels_padded_matmul(*problem, x, w, bias, y, workspace, workspace.size, lib.stream)

    def reference(self, case: Case, x: Array, w: Array, bias: Array | None) -> Reference:
        return matmul_reference(x, w, bias)

    def work(self, case: Case) -> Work:
        return matmul_work(case)


class PaddedConv(warpwatch.Kernel):
    """The convolution alone, with TVM's weights: [y, x, channel, filter]."""

    library = "libconv.so"
    error_function = "kernels_last_error"
    cases = [
        *_both_ways(n=7, image=56, c=64, k=64, filter=3, pad=1),  # 0.14 times more work
        *_both_ways(n=2, image=56, c=64, k=64, filter=3, pad=1),  # 3
        *_both_ways(n=8, image=56, c=1, k=64, filter=3, pad=1),  # 15
        _by_rule(n=7, image=3, c=13, k=31, filter="3x2", pad=1),
        _by_rule(n=8, image=2, c=16, k=32, filter=2),
        _by_rule(n=2, image=4, c=3, k=5, filter=3, pad=1),
    ]

    def arrays(self, case: Case, rng: np.random.Generator) -> dict[str, Any]:
        shape = ConvShape.of(case)
        weights = rng.standard_normal((shape.filter_height, shape.filter_width, case.c, case.k), np.float32)
        return {
            "shape": Input(shape.as_struct(), host=True),
            "images": Input(rng.standard_normal(shape.input, np.float32), "float16"),
            "weights": Input(weights, "float16"),
            "out": Output(shape.output, "float16"),
            "workspace": workspace_from(
                "kernels_padded_conv_workspace", MAX_EXTRA_WORK[case.padding], shape.as_struct()
            ),
        }

    def launch(
        self, lib: Library, case: Case, shape: Array, images: Any, weights: Any, out: Any, workspace: Any
    ) -> None:
        limit = MAX_EXTRA_WORK[case.padding]
        lib.kernels_padded_conv(limit, shape, images, weights, out, workspace, workspace.size, lib.stream)

    def reference(self, case: Case, images: Array, weights: Array) -> Reference:
        shape = ConvShape.of(case)
        value, magnitude = convolve(shape, images, weights.transpose(3, 0, 1, 2))
        return Reference(value, terms=shape.terms, magnitude=magnitude)

    def work(self, case: Case) -> Work:
        shape = ConvShape.of(case)
        elements = prod(shape.input) + prod(shape.weights) + prod(shape.output)
        return Work(flops=2 * prod(shape.output) * shape.terms, bytes=2 * elements, dtype="float16")
