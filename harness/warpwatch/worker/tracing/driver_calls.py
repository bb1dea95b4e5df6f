"""Reads the calls that a launch makes to NVIDIA's driver, as CUPTI's callbacks show them.

The layouts are those of cupti_callbacks.h, generated_cuda_meta.h and cuda.h.
"""

import ctypes
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from cupti import cupti

_VARIANT = re.compile(r"(_v\d+)?(_pt(sz|ds))?$")
# These ask something, or set what a kernel's own record then shows.
_WITHOUT_EFFECT = re.compile(r"cu\w*(Get|Occupancy|IsCapturing|TensorMapEncode)\w*|cu(Func|Kernel)SetAttribute")
_FILL = re.compile(r"cuMemsetD(8|16|32)Async")
# The bytes of a launch attribute's value that count, by its id: cooperative, the cluster's size and its scheduling,
# overlap with the kernel before, and priority. The rest of the union is whatever the caller's stack held.
_ATTRIBUTE_BYTES = {0: 0, 2: 4, 4: 12, 5: 4, 6: 4, 8: 4}


class _CallbackData(Structure):
    _fields_ = (("site", c_int), ("name", c_char_p), ("parameters", c_void_p))


class _Attribute(Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("value", ctypes.c_ubyte * 64))


_SHAPE = (("grid", c_uint * 3), ("block", c_uint * 3), ("shared", c_uint), ("stream", c_void_p))


class _Launch(Structure):
    _fields_ = (("function", c_void_p), *_SHAPE, ("arguments", POINTER(c_void_p)))


class _Configuration(Structure):
    _fields_ = (*_SHAPE, ("attributes", POINTER(_Attribute)), ("count", c_uint))


class _ConfiguredLaunch(Structure):
    _fields_ = (("shape", POINTER(_Configuration)), ("function", c_void_p), ("arguments", POINTER(c_void_p)))


@dataclass(frozen=True)
class Call:
    name: str  # without its version
    correlation_id: int
    request: tuple[Any, ...] | None = None  # all that it asks of the GPU; None if that is not known
    resident_threads: int | None = None  # of its kernel, on one multiprocessor


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


@contextmanager
def driver_calls() -> Iterator[list[Call]]:
    """Collects the calls of every thread, but for those without an effect."""
    calls: list[Call] = []

    def note(_user: object, _domain: int, _id: int, data: Any) -> None:
        name = _VARIANT.sub("", data.function_name)
        if data.callback_site == cupti.ApiCallbackSite.API_ENTER and not _WITHOUT_EFFECT.fullmatch(name):
            calls.append(Call(name, data.correlation_id, *_read(name, _CallbackData.from_address(data.ptr).parameters)))

    subscriber = cupti.subscribe(note, None)
    try:
        cupti.enable_domain(1, subscriber, cupti.CallbackDomain.DRIVER_API)
        yield calls
    finally:
        cupti.unsubscribe(subscriber)


def _read(name: str, parameters: int) -> tuple[tuple[Any, ...] | None, int | None]:
    if name == "cuLaunchKernel":
        launch = _Launch.from_address(parameters)
        return _of_kernel(launch, launch, [])
    if name == "cuLaunchKernelEx":
        configured = _ConfiguredLaunch.from_address(parameters)
        shape = configured.shape.contents
        return _of_kernel(configured, shape, shape.attributes[: shape.count])
    if fill := _FILL.fullmatch(name):
        target, value, count, stream = (c_size_t * 4).from_address(parameters)
        return (name, target, value % 2 ** int(fill[1]), count, stream), None
    if name == "cuMemcpyDtoDAsync":
        return (name, *(c_size_t * 4).from_address(parameters)), None
    return None, None


def _of_kernel(launch: Any, shape: Any, attributes: list[_Attribute]) -> tuple[tuple[Any, ...] | None, int | None]:
    function, blocks = c_void_p(launch.function), c_int()
    threads = shape.block[0] * shape.block[1] * shape.block[2]
    _driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(byref(blocks), function, threads, c_size_t(shape.shared))
    resident = blocks.value * -(-threads // 32) * 32 or None
    sizes = _argument_sizes(function)
    if sizes is None or (sizes and not launch.arguments) or any(a.id not in _ATTRIBUTE_BYTES for a in attributes):
        return None, resident
    arguments = [ctypes.string_at(launch.arguments[index], size) for index, size in enumerate(sizes)]
    settings = [(each.id, each.value[: _ATTRIBUTE_BYTES[each.id]]) for each in attributes]
    return (shape.stream, arguments, settings), resident


def _argument_sizes(function: c_void_p) -> list[int] | None:
    """None if the driver cannot tell, as before CUDA 12.4. The runtime launches a kernel's handle as a function's."""
    past_the_last = 1  # CUDA_ERROR_INVALID_VALUE
    for name in ("cuFuncGetParamInfo", "cuKernelGetParamInfo"):
        if describe := getattr(_driver(), name, None):
            sizes, offset, size = [], c_size_t(), c_size_t()
            for index in itertools.count():
                if error := describe(function, c_size_t(index), byref(offset), byref(size)):
                    break
                sizes.append(size.value)
            if sizes and error == past_the_last:
                return sizes
    return None
