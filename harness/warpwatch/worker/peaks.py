"""The most that this GPU was seen to do: a large copy, and the vendor's own large matrix product."""

import cupy
import numpy as np

from warpwatch.worker.timers.kernels import kernel
from warpwatch.worker.timers.stopwatch import Side

_COPY_BYTES = 512 << 20
_THREADS = 256
_MATRIX_SIDE = 4096
_PRODUCT_TYPES = {"float16": "float16", "bfloat16": "float16", "float32": "float32", "float64": "float64"}


def peak_probe(dtype: str | None) -> tuple[Side, float] | None:
    """Returns a launch and its work: a copy's bytes for None, and otherwise a product's flops in that type."""
    if dtype is None:
        source, target = cupy.ones(_COPY_BYTES, np.uint8), cupy.empty(_COPY_BYTES, np.uint8)
        blocks = _COPY_BYTES // 16 // _THREADS
        return lambda: kernel("copy")((blocks,), (_THREADS,), (target, source)), 2.0 * _COPY_BYTES
    if dtype not in _PRODUCT_TYPES:
        return None
    # Random values, because zeros draw less power and so run at a higher clock.
    values = np.random.default_rng(0).standard_normal((_MATRIX_SIDE, _MATRIX_SIDE), np.float32)
    matrix = cupy.asarray(values.astype(_PRODUCT_TYPES[dtype]))
    product = cupy.empty_like(matrix)
    return lambda: cupy.dot(matrix, matrix.T, out=product), 2.0 * _MATRIX_SIDE**3
