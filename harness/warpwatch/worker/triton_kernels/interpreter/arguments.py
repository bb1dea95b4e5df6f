"""A launch's arguments, with the types that the compiler gave them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from warpwatch.worker.triton_kernels.interpreter.memory import Memory
from warpwatch.worker.triton_kernels.release import RELEASE


def kernel_arguments(source: Any, values: Sequence[Any], semantic: Any, memory: Memory) -> dict[str, Any]:
    def converted(name: str, kind: Any, value: Any) -> Any:
        if kind == "constexpr":
            return value
        if isinstance(kind, tuple):
            members = [converted(name, *pair) for pair in zip(kind, value, strict=True)]
            return type(value)(*members) if hasattr(value, "_fields") else tuple(members)
        if kind.startswith("tensordesc"):
            base = converted(name, "*" + kind.partition("<")[2].partition("[")[0], value.base)
            block = [tl.constexpr(size) for size in value.block_shape]
            return semantic.make_tensor_descriptor(base, value.shape, value.strides, block, value.padding)
        dtype = tl.str_to_ty(kind, None) if RELEASE >= (3, 5) else tl.str_to_ty(kind)
        if dtype.is_ptr():
            return tl.tensor(TensorHandle(np.array([memory.admit(name, value)], np.uint64), dtype), dtype)
        return semantic.scalar_constant(value, dtype)

    names = source.fn.arg_names
    return {name: converted(name, source.signature[name], value) for name, value in zip(names, values, strict=True)}
