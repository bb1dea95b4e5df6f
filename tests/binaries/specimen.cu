// One kernel of each kind that a reader of binaries can get wrong. The macros are the edits that the tests make.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#ifndef WEIGHT
#define WEIGHT 4
#endif
#ifndef CALLEE_TERM
#define CALLEE_TERM 1
#endif
#ifndef THREADS
#define THREADS 32
#endif

__constant__ float weights[4] = {1, 2, 3, WEIGHT};

namespace {
__device__ __attribute__((noinline)) float weigh(float x) { return x * weights[int(x) & 3] + CALLEE_TERM; }

template <int N>
__global__ void hidden(float* x) {
  __shared__ float tile[N];
  tile[threadIdx.x] = weigh(x[0]);
  __syncthreads();
  x[threadIdx.x] = tile[N - 1 - threadIdx.x];
}
}  // namespace

static __global__ void internal(float* x) {
#ifdef LONGER
  for (int i = 1; i < 200; ++i) x[i] = x[i - 1] * x[i + 1];
#endif
  x[0] += 1;
}

extern "C" __global__ void __launch_bounds__(1024, 2) spilling(volatile float* x) {
  float held[140];
#pragma unroll
  for (int i = 0; i < 140; ++i) held[i] = x[i + threadIdx.x];
#pragma unroll
  for (int i = 0; i < 140; ++i) x[i + threadIdx.x] = held[139 - i];
}

extern "C" void launch(float* x) {
  hidden<32><<<1, THREADS>>>(x);
  internal<<<1, 1>>>(x);
}
