// One spelling for the CUDA and HIP runtimes: GPU(MemsetAsync) is cudaMemsetAsync or hipMemsetAsync.
#pragma once

#if defined(__HIPCC__) || defined(__HIP_PLATFORM_AMD__)
#include <hip/hip_runtime.h>
#define KERNELS_AMD 1
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define KERNELS_AMD 0
#define GPU(name) cuda##name
#endif

// The emulator imitates NVIDIA's architectures but cannot run their assembly.
#if KERNELS_AMD || defined(__WARPWATCH_EMULATOR__)
#define KERNELS_PTX 0
#else
#define KERNELS_PTX 1
#endif

#include <stddef.h>
#include <stdint.h>

namespace kernels {

using Stream = GPU(Stream_t);

template <class A, class B>
__host__ __device__ constexpr A ceil_div(A value, B step) {
  return (value + step - 1) / step;
}

template <class A, class B>
__host__ __device__ constexpr A round_up(A value, B step) {
  return ceil_div(value, step) * step;
}

__host__ __device__ inline bool is_aligned(const void* pointer, size_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

}  // namespace kernels
