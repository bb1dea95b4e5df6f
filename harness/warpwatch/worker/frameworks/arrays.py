"""What a check does to an array of any framework."""

from typing import Any

import numpy as np

from warpwatch.suite.accuracy.formula import Stored
from warpwatch.suite.accuracy.placement import is_tensor, module_of, size_of
from warpwatch.suite.formats import number_format


def is_array(value: Any) -> bool:
    if is_tensor(value):
        return bool(value.layout == module_of(value).strided and not value.is_nested and not value.is_meta)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "fiubc" or value.dtype.name == "bfloat16"
    return module_of(value) is not np


def is_on_gpu(array: Any) -> bool:
    return bool(array.is_cuda) if is_tensor(array) else module_of(array) is not np


def type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def is_complex(array: Any) -> bool:
    return type_name(array).startswith("complex")


def is_float(array: Any) -> bool:
    return "float" in type_name(array) or is_complex(array)


def kind_of(array: Any) -> str:
    """Its framework, place, type and shape, such as "torch.cuda.float16[4, 8]"."""
    place = ".cuda" if is_tensor(array) and array.is_cuda else ""
    return f"{module_of(array).__name__}{place}.{type_name(array)}{list(array.shape)}"


def layout_of(array: Any) -> tuple[str, tuple[int, ...], int]:
    if is_tensor(array):
        return kind_of(array), array.stride(), array.storage_offset()
    return kind_of(array), array.strides, 0


def as_real(array: Any) -> Any:
    """A complex array gets a last axis of two."""
    array = array.detach() if is_tensor(array) else module_of(array).asarray(array)
    return module_of(array).stack([array.real, array.imag], -1) if is_complex(array) else array


def stored(array: Any) -> Stored:
    real = as_real(array)
    number = number_format(type_name(real))
    return Stored(real.view(number.storage) if module_of(real) is np else real, number)


def count_differences(one: Any, other: Any) -> int:
    """In their bits, but for those of a NaN."""
    one, other, xp = as_real(one), as_real(other), module_of(one)
    bits = getattr(xp, f"int{8 * one.dtype.itemsize}")
    differ = one.view(bits) != other.view(bits)
    if not differ.any():
        return 0
    return int(xp.count_nonzero(differ & ((one == one) | (other == other))))


def overwrite(array: Any, values: Any) -> None:
    # An axis that is broadcast has one element in memory, and takes only one.
    once = tuple(slice(None if stride else 1) for stride in layout_of(array)[1])
    if is_tensor(array):
        with module_of(array).inference_mode(array.is_inference()):
            array.detach()[once].copy_(values[once])
    elif module_of(array) is not np or array.flags.writeable:
        array[(*once, ...)] = values[once]


def share_memory(one: Any, other: Any) -> bool:
    if module_of(one) is not module_of(other) or not size_of(one):
        return False
    if is_tensor(one):
        return bool(one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr())
    return bool(module_of(one).may_share_memory(one, other))
