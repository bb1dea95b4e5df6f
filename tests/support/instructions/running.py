"""Runs forms through a CUDA runtime, which is either the real one or the emulator's stand-in."""

import ctypes
import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from support.instructions import cooperative_forms, matrix_forms, scalar_forms, tensor_forms
from support.instructions.forms import MAP_BYTES, SCRATCH_BYTES, SHARED_BYTES, Kernel, size_of
from support.instructions.operands import column

FAMILIES = scalar_forms.FAMILIES | cooperative_forms.FAMILIES | matrix_forms.FAMILIES | tensor_forms.FAMILIES
_TO_DEVICE, _TO_HOST = 1, 2


class _Extent(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


def kernels_of(family, forms):
    step = family.forms_in_kernel
    return [Kernel(forms[start : start + step], family.threads) for start in range(0, len(forms), step)]


def operands_of(form, family, seed, blocks):
    return [
        np.concatenate([column(kind, position, (seed, block), family.threads) for block in range(blocks)])
        for position, kind in enumerate(form.inputs)
    ]


def run(runtime, family, forms, seed, blocks):
    """Returns the bits of each form's results, by its name. A fault ends only the process that is started here."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run_kernels, str(runtime), kernels_of(family, forms), seed, blocks).result()


def _run_kernels(runtime, kernels, seed, blocks):
    library, results = ctypes.CDLL(runtime), {}
    for kernel in kernels:
        inputs = np.concatenate([part.view("u1") for block in range(blocks) for part in _inputs(kernel, (seed, block))])
        written, offset = _launch(library, kernel, inputs, blocks), 0
        for form in kernel.forms:
            results[form.name] = []
            for size in map(size_of, form.outputs):
                results[form.name].append(written[:, offset : offset + size * kernel.threads].ravel().view(f"<u{size}"))
                offset += size * kernel.threads
    return results


def _inputs(kernel, seed):
    yield from (column(kind, 0, seed, SHARED_BYTES // size_of(kind)) for kind in kernel.images)
    yield from (column(kind, position, seed, kernel.threads) for kind, position in kernel.columns)


def _launch(library, kernel, inputs, blocks):
    def call(name, *arguments):
        if error := getattr(library, name)(*arguments):
            raise RuntimeError(f"{name} gave error {error}, in the kernel that starts with {kernel.forms[0].name}")

    module, function, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t
    call("cudaLibraryLoadData", ctypes.byref(module), "\n".join(kernel.lines()).encode(), None, None, 0, None, None, 0)
    call("cudaLibraryGetKernel", ctypes.byref(function), module, b"forms")
    results = np.empty((blocks, kernel.result_bytes), "u1")
    buffers = [ctypes.c_void_p() for _ in range(3)]
    for buffer, count in zip(buffers, (inputs.size, results.size, blocks * kernel.scratch_bytes), strict=True):
        call("cudaMalloc", ctypes.byref(buffer), size(count))
    call("cudaMemcpy", buffers[0], ctypes.c_void_p(inputs.ctypes.data), size(inputs.size), _TO_DEVICE)
    for block, (index, tensor) in itertools.product(range(blocks), enumerate(kernel.tensors)):
        scratch = buffers[2].value + block * kernel.scratch_bytes
        place = ctypes.c_void_p(scratch + SCRATCH_BYTES + index * MAP_BYTES)
        call("cudaMemcpy", place, _encoded(call, tensor, scratch), size(MAP_BYTES), _TO_DEVICE)
    parameters = (ctypes.c_void_p * 3)(*map(ctypes.addressof, buffers))
    call("cudaLaunchKernel", function, _Extent(blocks, 1, 1), _Extent(kernel.threads, 1, 1), parameters, size(0), None)
    call("cudaMemcpy", ctypes.c_void_p(results.ctypes.data), buffers[1], size(results.size), _TO_HOST)
    for buffer in buffers:
        call("cudaFree", buffer)
    return results


def _encoded(call, tensor, address):
    def array(type_, values):
        return (type_ * 5)(*values)

    found, name = ctypes.c_void_p(), b"cuTensorMapEncodeIm2col" if tensor.corners else b"cuTensorMapEncodeTiled"
    call("cudaGetDriverEntryPointByVersion", name, ctypes.byref(found), 12000, ctypes.c_uint64(0), None)
    room = ctypes.create_string_buffer(2 * MAP_BYTES)
    aligned = ctypes.c_void_p((ctypes.addressof(room) + MAP_BYTES) // MAP_BYTES * MAP_BYTES)
    shape = [array(ctypes.c_uint64, tensor.sizes), array(ctypes.c_uint64, tensor.strides)]
    shape += [array(ctypes.c_int, corner) for corner in tensor.corners]
    shape += tensor.box if tensor.corners else [array(ctypes.c_uint, tensor.box)]
    settings = array(ctypes.c_uint, tensor.steps), 0, tensor.swizzle, 0, int(tensor.fills_nan)
    encode = ctypes.CFUNCTYPE(ctypes.c_int)(found.value)
    assert encode(aligned, tensor.type, len(tensor.sizes), ctypes.c_void_p(address), *shape, *settings) == 0, tensor
    return ctypes.string_at(aligned, MAP_BYTES)
