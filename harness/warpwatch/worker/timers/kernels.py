"""The harness's own small kernels, compiled by CuPy for CUDA or ROCm."""

from functools import cache
from typing import Any

import cupy

_SOURCE = r"""
extern "C" __global__ void warpwatch_mark() {}

// flags[0] is set by the host. Each poll crosses the bus, which takes about a microsecond.
extern "C" __global__ void warpwatch_gate(unsigned long long address, unsigned ticket, unsigned polls) {
    volatile unsigned* flags = (volatile unsigned*)address;
    while (flags[0] != ticket) {
        if (--polls == 0) {
            flags[1] = ticket;
            return;
        }
    }
}

// The data are zeros, so nothing is ever written; the compiler cannot know that.
extern "C" __global__ void warpwatch_read(uint4* data, unsigned long long count) {
    unsigned seen = 0;
    unsigned long long stride = (unsigned long long)gridDim.x * blockDim.x;
    for (unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
        uint4 value = data[i];
        seen |= value.x | value.y | value.z | value.w;
    }
    if (seen) data[0].x = 0;
}

extern "C" __global__ void warpwatch_copy(uint4* target, const uint4* source) {
    unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    target[i] = source[i];
}

// Each step needs the last, so the time is proportional to `steps` on any GPU.
extern "C" __global__ void warpwatch_chain(float* value, long long steps) {
    float x = *value;
    #pragma unroll 1
    for (long long i = 0; i < steps; ++i) x = x * 0.5f + 1.0f;
    *value = x;
}
"""


@cache
def _module() -> Any:
    return cupy.RawModule(code=_SOURCE)


@cache
def kernel(name: str) -> Any:
    return _module().get_function(f"warpwatch_{name}")


def launch_single(name: str, *arguments: Any) -> None:
    """Launches one of these kernels on a single thread."""
    kernel(name)((1,), (1,), arguments)
