// 1 atomics: every element is added to the result in global memory
// 2 coalescing: each thread reads a stretch of its own
// 3 bank-conflicts: the bins are 32 words apart
// 4 occupancy: a grid of 64 blocks
// 5 barriers: a barrier after each element
// 6 atomics: eight times the blocks, each of which adds its bins to the result
#include "edit.h"
constexpr int N = 1 << 24, BINS = 256, T = 256, BLOCKS = E == 4 ? 64 : E == 6 ? 16384 : 2048, EACH = N / T / BLOCKS;
constexpr int APART = E == 3 ? 32 : 1;

__global__ void histogram(const float* __restrict__ a, float* y) {
  __shared__ int bins[BINS * APART];
  bins[threadIdx.x * APART] = 0;
  __syncthreads();
  const float* part = a + blockIdx.x * T * EACH;
#pragma unroll 4
  for (int j = 0; j < EACH; ++j) {
    int bin = min(BINS - 1, int(BINS * part[E == 2 ? threadIdx.x * EACH + j : j * T + threadIdx.x]));
    if (E == 1) atomicAdd(y + bin, 1.f);
    else atomicAdd(bins + bin * APART, 1);
    if (E == 5) __syncthreads();
  }
  __syncthreads();
  if (E != 1) atomicAdd(y + threadIdx.x, float(bins[threadIdx.x * APART]));
}

RUN {
  cudaMemsetAsync(y, 0, BINS * sizeof(float), stream);
  histogram<<<BLOCKS, T, 0, stream>>>(a, y);
  return cudaGetLastError();
}
