// 1 fp64: the five sums are doubles
// 2 traffic: the cross term is summed by a launch of its own
// 3 atomics: every warp adds its sums to five totals, with no partial sums
// 4 latency: the loop takes one float at a time, and is not unrolled
// 5 coalescing: each warp walks a stretch of its own, with its lanes two vectors apart
// 6 local-memory: the sums are reduced by a loop that is not unrolled
#include "edit.h"
constexpr int N = 1 << 24, T = 256, BLOCKS = 1024, SUMS = 5;
using Real = DoubleIn<1>;
__device__ float partial[SUMS * BLOCKS];

__global__ void clear() { partial[threadIdx.x * BLOCKS] = 0; }

template <int FROM, int TO> __global__ void moments(const float* __restrict__ a, const float* __restrict__ b, int n) {
  Real sums[SUMS] = {};
  auto take = [&](Real p, Real q) { sums[0] += p, sums[1] += q, sums[2] += p * p, sums[3] += q * q, sums[4] += p * q; };
  int id = blockIdx.x * T + threadIdx.x, steps = n / 4 / (BLOCKS * T);
  if (E == 4) {
#pragma unroll 1
    for (int i = id; i < n; i += BLOCKS * T) take(a[i], b[i]);
  } else {
#pragma unroll 2
    for (int j = 0; j < steps; ++j) {
      int i = E == 5 ? id / 32 * 32 * steps + j / 2 * 64 + id % 32 * 2 + j % 2 : j * BLOCKS * T + id;
      float4 p = ((const float4*)a)[i], q = ((const float4*)b)[i];
      take(p.x, q.x), take(p.y, q.y), take(p.z, q.z), take(p.w, q.w);
    }
  }
#pragma unroll(E == 6 ? 1 : SUMS)
  for (int k = FROM; k < TO; ++k) {
    float sum = E == 3 ? warp_sum(sums[k]) : block_sum(sums[k]);
    if (E == 3 && threadIdx.x % 32 == 0) atomicAdd(partial + k * BLOCKS, sum);
    if (E != 3 && threadIdx.x == 0) partial[k * BLOCKS + blockIdx.x] = sum;
  }
}

__global__ void finish(float* y) {
  float mean[SUMS];
  for (int k = 0; k < SUMS; ++k) mean[k] = (E == 3 ? partial[k * BLOCKS] : block_sum(partial[k * BLOCKS + threadIdx.x])) / N;
  if (threadIdx.x) return;
  y[0] = mean[0], y[1] = mean[1];
  y[2] = (mean[4] - mean[0] * mean[1]) * rsqrtf((mean[2] - mean[0] * mean[0]) * (mean[3] - mean[1] * mean[1]));
}

RUN {
  if (E == 3) clear<<<1, SUMS, 0, stream>>>();
  moments<0, E == 2 ? SUMS - 1 : SUMS><<<BLOCKS, T, 0, stream>>>(a, b, N);
  if (E == 2) moments<SUMS - 1, SUMS><<<BLOCKS, T, 0, stream>>>(a, b, N);
  finish<<<1, E == 3 ? 32 : BLOCKS, 0, stream>>>(y);
  return cudaGetLastError();
}
