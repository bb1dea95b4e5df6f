"""Times the whole check of some cases on the host: drawing the inputs, the launches, the reference and the judging.

To hold it against another version of Warpwatch, run it again with that one on PYTHONPATH.
"""

import time

import numpy as np

from warpwatch import Case, Kernel, Output, Reference
from warpwatch.worker.cases import Context
from warpwatch.worker.cases.kernel import KernelCase
from warpwatch.worker.protocol import Settings

REPEATS = 5


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def stated_product(a, b):
    return Reference(a @ b, terms=a.shape[1], magnitude=abs(a) @ abs(b))


OPERATIONS = {
    "softmax, 64 x 1,000": (softmax, [(64, 1000)]),
    "softmax, 2,048 x 2,048": (softmax, [(2048, 2048)]),
    "layer norm, 2,048 x 2,048": (layer_norm, [(2048, 2048)]),
    "addition, 4 million": (np.add, [(1 << 22,)] * 2),
    "sum, 4 million": (lambda x: x.sum(keepdims=True), [(1 << 22,)]),
    "product, 1,024 cubed": (np.matmul, [(1024, 1024)] * 2),
    "the same, with a Reference": (stated_product, [(1024, 1024)] * 2),
}


def seconds(formula, shapes, dtype):
    """The kernel costs next to nothing, as on a GPU: it copies an answer that was worked out beforehand."""

    def draw():
        rng = np.random.default_rng(0)
        return {f"x{place}": rng.standard_normal(shape).astype(dtype) for place, shape in enumerate(shapes)}

    answer = formula(*(x.astype(np.float64) for x in draw().values()))
    answer = np.asarray(getattr(answer, "value", answer), dtype)

    class Checked(Kernel):
        def arrays(self, case, rng):
            return {**draw(), "y": Output(answer.shape, dtype)}

        def launch(self, lib, case, y):
            y[...] = answer

        def reference(self, case, **inputs):
            return formula(*inputs.values())

    context, times = Context(Settings("host", "host", "", "host")), []
    for _ in range(REPEATS):
        started = time.perf_counter()
        case = KernelCase(Checked(), Case(), context, 0)
        case.add_build(".")
        case.check()
        times.append(time.perf_counter() - started)
    return min(times)


def main():
    print(f"{'milliseconds':30}{'float32':>10}{'float16':>10}")
    for name, operation in OPERATIONS.items():
        print(f"{name:30}" + "".join(f"{1e3 * seconds(*operation, dtype):10.1f}" for dtype in ("float32", "float16")))


if __name__ == "__main__":
    main()
