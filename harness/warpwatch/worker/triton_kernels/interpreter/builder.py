"""Triton's operations on NumPy arrays, mended to round as a GPU does and to check every address."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import triton.language as tl
from triton._C.libtriton import interpreter, ir
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from warpwatch.suite.formats import Array
from warpwatch.worker.triton_kernels.interpreter.floats import (
    format_of_bits,
    rounded,
    rounded_to_zero,
    storage_of,
    values_of,
)
from warpwatch.worker.triton_kernels.interpreter.limits import KernelError, UnsupportedError
from warpwatch.worker.triton_kernels.interpreter.memory import Memory

_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_DOT_PRECISIONS = ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6")


def _lacking(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: object) -> NoReturn:
        raise UnsupportedError(what)

    return refuse


class Builder(InterpreterBuilder):  # type: ignore[misc]
    def __init__(self, memory: Memory, grid: Sequence[int], *, debug: bool) -> None:
        super().__init__()
        self.options: Any = replace(
            self.options, debug=debug, sanitize_overflow=debug, allowed_dot_input_precisions=_DOT_PRECISIONS
        )
        self.set_grid_dim(*grid)
        self._memory = memory
        self.changes = 0  # writes to memory, for which another program may be waiting

    create_inline_asm = _lacking("inline assembly")
    create_extern_elementwise = _lacking("a function of an external library")
    create_dot_scaled = _lacking("tl.dot_scaled")
    create_descriptor_reduce = _lacking("atomics through a tensor descriptor (TMA)")
    create_atomic_poll = _lacking("tl.atomic_poll")
    create_map_elementwise = _lacking("tl.map_elementwise")

    def get_bf16(self, value: float) -> Any:
        return rounded(np.array([value], np.float32), tl.bfloat16)

    def cast_impl(self, source: Any, dtype: Any) -> Any:
        return rounded(values_of(source), dtype)

    def create_fp_to_fp(self, source: Any, dtype: Any, rounding: Any) -> Any:
        return (rounded_to_zero if rounding == ir.ROUNDING_MODE.RTZ else rounded)(values_of(source), dtype)

    def binary_op(self, left: Any, right: Any, operation: Any) -> Any:
        if operation in _COMPARISONS:
            return TensorHandle(operation(values_of(left), values_of(right)), tl.int1)
        if left.data.dtype == bool:  # NumPy's sum of two truths is true, and that of two 1-bit integers is 0
            return TensorHandle((operation(left.data.astype(np.int8), right.data) & 1).astype(bool), tl.int1)
        return rounded(operation(values_of(left), values_of(right)), left.dtype)

    def unary_op(self, operand: Any, operation: Any) -> Any:
        return rounded(operation(values_of(operand)), operand.dtype)

    def create_minnumf(self, left: Any, right: Any) -> Any:
        return self.binary_op(left, right, np.fmin)

    def create_maxnumf(self, left: Any, right: Any) -> Any:
        return self.binary_op(left, right, np.fmax)

    def create_clampf(self, operand: Any, low: Any, high: Any, nans: Any) -> Any:
        larger, smaller = (np.fmax, np.fmin) if nans == ir.PROPAGATE_NAN.NONE else (np.maximum, np.minimum)
        return self.binary_op(self.binary_op(operand, low, larger), high, smaller)

    def create_fma(self, x: Any, y: Any, z: Any) -> Any:
        wide = np.longdouble if z.data.dtype == np.float64 else np.float64
        return rounded(values_of(x).astype(wide) * values_of(y) + values_of(z), z.dtype)

    def create_umulhi(self, left: Any, right: Any) -> Any:
        unsigned, bits = f"u{left.data.itemsize}", 8 * left.data.itemsize
        x, y = (side.data.view(unsigned).astype(object if bits == 64 else np.uint64) for side in (left, right))
        return TensorHandle((x * y >> bits).astype(unsigned).view(left.data.dtype), left.dtype.scalar)

    def create_dot(self, a: Any, b: Any, total: Any, *_: object) -> Any:
        # The matrix units add in at least 32 bits.
        wide = np.result_type(total.data, np.float32) if total.dtype.scalar.is_floating() else np.int64
        return rounded(values_of(a).astype(wide) @ values_of(b).astype(wide) + values_of(total), total.dtype)

    def create_splat(self, block: Any, scalar: Any) -> Any:
        return TensorHandle(np.full(block.shape, scalar.data, scalar.data.dtype), scalar.dtype.scalar)

    def create_int_to_ptr(self, source: Any, dtype: Any) -> Any:
        self._memory.has_other_pointers = True
        return TensorHandle(source.data.astype(np.uint64), dtype.scalar)

    def create_masked_load(self, pointers: Any, mask: Any, other: Any, *_: object, **__: object) -> Any:
        self._memory.check("a load", pointers, mask := _array(mask))
        dtype = pointers.dtype.scalar.element_ty
        self._memory.has_other_pointers |= dtype.is_ptr()
        storage = storage_of(dtype)
        otherwise = np.zeros(pointers.data.shape, storage) if other is None else other.data
        return TensorHandle(interpreter.load(pointers.data, mask, otherwise, storage), dtype)

    def create_masked_store(self, pointers: Any, value: Any, mask: Any, *_: object) -> None:
        self._memory.check("a store", pointers, mask := _array(mask))
        self.changes += 1
        interpreter.store(pointers.data, value.data, mask)

    def create_atomic_cas(self, pointers: Any, expected: Any, value: Any, *others: Any) -> Any:
        self._memory.check("an atomic", pointers, None)
        old = super().create_atomic_cas(pointers, expected, value, *others)
        self.changes += bool(np.any((old.data == expected.data) & (old.data != value.data)))
        return old

    def create_atomic_rmw(self, operation: Any, pointers: Any, value: Any, mask: Any, *others: Any) -> Any:
        self._memory.check("an atomic", pointers, mask.data)
        if operation == ir.ATOMIC_OP.FADD and value.data.itemsize == 2:
            old = self._add_narrow_floats(pointers, value, mask.data)
        else:
            old = super().create_atomic_rmw(operation, pointers, value, mask, *others)
        unchanging = old.data if operation == ir.ATOMIC_OP.XCHG else 0
        self.changes += bool(np.any(mask.data & (value.data != unchanging)))
        return old

    def _add_narrow_floats(self, pointers: Any, value: Any, mask: Array) -> Any:
        """Adds in rounds, in each of which an address comes once, so that every sum is rounded by itself."""
        old, waiting = np.zeros(pointers.data.shape, value.data.dtype), np.flatnonzero(mask)
        addresses, addends = pointers.data.ravel(), value.data.ravel()
        while waiting.size:
            _, firsts = np.unique(addresses[waiting], return_index=True)
            now, waiting = waiting[firsts], np.delete(waiting, firsts)
            everywhere, narrow = np.ones(now.size, bool), value.data.dtype
            old.flat[now] = before = interpreter.load(addresses[now], everywhere, np.zeros(now.size, narrow), narrow)
            total = self.create_fadd(TensorHandle(before, value.dtype), TensorHandle(addends[now], value.dtype))
            interpreter.store(addresses[now], total.data, everywhere)
        return TensorHandle(old, value.dtype.scalar)

    def create_make_tensor_descriptor(self, base: Any, *others: Any) -> Any:
        _check_padding(base, others[-1])
        return super().create_make_tensor_descriptor(base, *others)

    def create_tensor_pointer_load(self, block: Any, checked_axes: Any, padding: Any, *others: Any) -> Any:
        _check_padding(block.base, padding)
        return super().create_tensor_pointer_load(block, checked_axes, padding, *others)

    def create_assert(self, condition: Any, message: str) -> None:
        if not condition.data.all():
            raise KernelError(f"an assertion failed: {message}".removesuffix(": "))

    def create_assume(self, condition: Any) -> None:
        if not condition.data.all():
            raise KernelError("what tl.assume states is false")


def _array(mask: Any) -> Array:
    """Some releases give the mask of a block pointer or a descriptor as a bare array."""
    return np.asarray(mask.data)


def _check_padding(pointer: Any, padding: Any) -> None:
    if padding == ir.PADDING_OPTION.PAD_NAN and format_of_bits(pointer.get_element_ty()):
        raise UnsupportedError(f"NaN as the padding of {pointer.get_element_ty()}")


def _own_types() -> None:
    """The compiler's integers have no sign, so Triton would give an unsigned type to this builder as a signed one."""
    to_ir = tl.dtype.to_ir
    tl.dtype.to_ir = lambda dtype, builder: to_ir(dtype, builder) if isinstance(builder, ir.builder) else dtype


_own_types()
