// The keywords and built-in variables of CUDA and HIP.
#pragma once

// C++17's special functions (Bessel and so on) are most of the time that <cmath> takes, and no kernel can call them.
#define _GLIBCXX_BITS_SPECFUN_H 1
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <new>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "abi.h"

// These pass through the preprocessor for the driver to rewrite, and are macros so that #ifdef finds them.
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __managed__
#define __launch_bounds__(...) __launch_bounds__(__VA_ARGS__)

#define __forceinline__ inline
#define __inline_hint__
#define __grid_constant__
#define __maxnreg__(count)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#if !defined(__clang__) && defined(__x86_64__)
#define __fp16 _Float16
#elif !defined(__clang__) && defined(__aarch64__) && __GNUC__ < 13
#define _Float16 __fp16
#endif
#define CUDARTAPI
#define CUDART_CB
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
// These are literals, as the vendors' are, so that they pass for the null stream too.
#define cudaStreamDefault 0
#define hipStreamDefault 0
#define hipLaunchKernelGGL(kernel, ...) WARPWATCH_LAUNCH((kernel), __VA_ARGS__)
#define WARPWATCH_LAUNCH(kernel, grid, block, shared, stream, ...) \
  WARPWATCH_UNWRAP kernel<<<grid, block, shared, stream>>>(__VA_ARGS__)
#define WARPWATCH_UNWRAP(...) __VA_ARGS__

#if WARPWATCH_EMULATED_AMD
#define HIP_VERSION_PATCH 0
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000)
#else
#define CUDART_VERSION 12080
#define CUDA_VERSION 12080
#endif

// Helper headers test the toolkits' include guards to learn which API they may use.
#if WARPWATCH_EMULATED_AMD
#define HIP_INCLUDE_HIP_HIP_RUNTIME_H
#define HIP_INCLUDE_HIP_HIP_RUNTIME_API_H
#define HIP_INCLUDE_HIP_DRIVER_TYPES_H
#define HIP_INCLUDE_HIP_HIP_VECTOR_TYPES_H
#else
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#define __VECTOR_TYPES_H__
#define __VECTOR_FUNCTIONS_H__
#define __HOST_DEFINES_H__
#endif

extern WARPWATCH_HIDDEN const uint3 threadIdx, blockIdx;
extern WARPWATCH_HIDDEN const dim3 blockDim, gridDim;

namespace warpwatch_emulator {
constexpr int warp_width = WARPWATCH_EMULATED_WARP_SIZE;
struct WaveWidth {
  operator int() const noexcept { return warp_width; }
};
}  // namespace warpwatch_emulator

#if WARPWATCH_EMULATED_AMD && HIP_VERSION_MAJOR >= 7
constexpr warpwatch_emulator::WaveWidth warpSize{};  // It converts to an int, but not in a constant expression.
#else
constexpr int warpSize = warpwatch_emulator::warp_width;
#endif

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

namespace warpwatch_emulator {

extern __attribute__((weak)) WARPWATCH_HIDDEN const Architecture architecture = {
    WARPWATCH_EMULATED_NAME,  WARPWATCH_EMULATED_AMD,    WARPWATCH_EMULATED_WARP_SIZE,    WARPWATCH_EMULATED_MAJOR,
    WARPWATCH_EMULATED_MINOR, WARPWATCH_EMULATED_SHARED, WARPWATCH_EMULATED_SHARED_OPT_IN};

template <class T> struct Identity { using type = T; };
template <class T> using Same = typename Identity<T>::type;  // Keeps a parameter out of type deduction.

template <class To, class From>
inline To reinterpret(const From& from) {
  To to{};
  __builtin_memcpy((void*)&to, (const void*)&from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

constexpr unsigned thread_bound(unsigned threads = 1024, unsigned = 0, unsigned = 0) {
  return threads ? threads : 1024;
}

// Each thread gets its own copy of the parameters, made byte by byte as on a GPU.
template <class Body>
void run_thread(const void* body) {
  alignas(Body) char copy[sizeof(Body)];
  __builtin_memcpy(copy, body, sizeof(Body));
  (*reinterpret_cast<Body*>(copy))();
}

// Inlined so that run_grid's return address lies in the kernel, which is how it knows the kernel's address.
template <class Body>
__attribute__((always_inline)) inline void launch(const char* signature, unsigned bound, Body body) {
#ifdef __GXX_RTTI
  const char* body_type = typeid(Body).name();  // It holds the kernel's mangled name.
#else
  const char* body_type = nullptr;
#endif
  run_grid(signature, body_type, bound, run_thread<Body>, &body, sizeof body);
}

template <class Declared>
auto& dynamic_shared() {
  using Unbounded = std::conditional_t<std::is_array_v<Declared>, std::remove_extent_t<Declared>[], Declared>;
  return *static_cast<Unbounded*>(dynamic_shared_start());
}

constexpr void poll(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!__builtin_is_constant_evaluated()) spin(Site(file, line));
}

template <class T, int lanes>
struct ExtVector {
  typedef T type __attribute__((vector_size(sizeof(T) * (lanes == 3 ? 4 : lanes))));
};

void inline_assembly()
    __attribute__((error("the emulator lacks inline PTX and GCN assembly. Give the code a portable path under #ifdef "
                         "__WARPWATCH_EMULATOR__")));

}  // namespace warpwatch_emulator
