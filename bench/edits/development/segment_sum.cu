// 1 atomics: every lane adds its own runs, with no merging across the warp
// 2 barriers: the warp's scan goes through shared memory, with barriers of the whole block
// 3 divergence: the scan's steps are branches around a call
// 4 fp64: the running sums are doubles
// 5 occupancy: a persistent grid of 264 blocks
// 6 local-memory: the four values are walked by a loop that is not unrolled
#include "edit.h"
constexpr int N = 3 << 22, SHIFT = 6, T = 256;
using Real = DoubleIn<4>;
__device__ __noinline__ float plus(float p, float q) { return p + q; }

// Each stretch of 64 elements has one boundary, at a place that b gives, so the keys rise and the segments vary in length.
__global__ void segment_sum(const float4* __restrict__ a, const float* __restrict__ b, float* y, int vectors) {
  __shared__ float staged[T];
  int t = threadIdx.x, lane = t % 32;
  for (int i = blockIdx.x * T + t; i < vectors; i += gridDim.x * T) {
    float4 loaded = a[i];
    float x[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
    int stretch = 4 * i >> SHIFT, boundary = (stretch << SHIFT) + int(b[stretch] * (1 << SHIFT)), key = stretch + (4 * i >= boundary);
    Real sum = 0;
#pragma unroll(E == 6 ? 1 : 4)
    for (int j = 0; j < 4; ++j) {
      if (j && 4 * i + j == boundary) atomicAdd(y + key++, float(sum)), sum = 0;
      sum += x[j];
    }
    if (E != 1)
      for (int d = 1; d < 32; d *= 2) {
        if (E == 2) __syncthreads(), staged[t] = sum, __syncthreads();
        Real other = E == 2 ? staged[max(t - d, 0)] : __shfl_up_sync(~0u, sum, d);
        bool joins = __shfl_up_sync(~0u, key, d) == key && lane >= d;
        if (E != 3) sum += joins ? other : 0;
        else if (joins) sum = plus(sum, other);
      }
    if (E == 1 || __shfl_down_sync(~0u, key, 1) != key || lane == 31) atomicAdd(y + key, float(sum));
  }
}

RUN {
  cudaMemsetAsync(y, 0, ((N >> SHIFT) + 1) * sizeof(float), stream);
  segment_sum<<<E == 5 ? 264 : N / 4 / T, T, 0, stream>>>((const float4*)a, b, y, N / 4);
  return cudaGetLastError();
}
