// 1 barriers: the stages within a warp go through shared memory too
// 2 bank-conflicts: the exchange is not padded
// 3 local-memory: the stages in registers are loops that are not unrolled
// 4 traffic: a second kernel scales the result
// 5 fp64: double arithmetic
// 6 divergence: the upper and lower lanes of a stage call different functions
#include "edit.h"
constexpr int ROWS = 16384, T = 32, R = 32, WARPS = 4, PITCH = E == 2 ? 32 : 33;
using Real = DoubleIn<5>;
__device__ __noinline__ float plus(float p, float q) { return p + q; }
__device__ __noinline__ float minus(float p, float q) { return p - q; }

__global__ void hadamard(const float* __restrict__ a, float* __restrict__ y) {
  __shared__ float exchange[WARPS][R * PITCH];
  int lane = threadIdx.x, first = (blockIdx.x * WARPS + threadIdx.y) * T * R;
  float* own = exchange[threadIdx.y];
  Real x[R];
  for (int j = 0; j < R; ++j) x[j] = a[first + j * T + lane];
#pragma unroll(E == 3 ? 1 : 5)
  for (int s = 0; s < 5; ++s)
#pragma unroll
    for (int j = 0; j < R / 2; ++j) {
      int d = 1 << s, low = 2 * j - (j & (d - 1));
      Real p = x[low], q = x[low + d];
      x[low] = p + q, x[low + d] = p - q;
    }
#pragma unroll
  for (int j = 0; j < R; ++j) {
    if (E == 1) __syncthreads(), own[lane] = x[j], __syncthreads();
    Real other = E == 1 ? own[lane ^ 1] : __shfl_xor_sync(~0u, x[j], 1);
    if (E == 6) x[j] = lane & 1 ? minus(other, x[j]) : plus(other, x[j]);
    else x[j] = lane & 1 ? other - x[j] : other + x[j];
  }
  __syncwarp();
  for (int j = 0; j < R; ++j) own[lane * PITCH + j] = x[j];
  __syncwarp();
  for (int j = 0; j < R; ++j) y[first + j * T + lane] = own[j * PITCH + lane] * (E == 4 ? 1 : 0.125f);
}

__global__ void scale(float4* y) {
  float4& v = y[blockIdx.x * 256 + threadIdx.x];
  v = make_float4(v.x / 8, v.y / 8, v.z / 8, v.w / 8);
}

RUN {
  hadamard<<<ROWS / WARPS, dim3(T, WARPS), 0, stream>>>(a, y);
  if (E == 4) scale<<<ROWS * T * R / 4 / 256, 256, 0, stream>>>((float4*)y);
  return cudaGetLastError();
}
