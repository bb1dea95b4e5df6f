// 1 bank-conflicts: the tiles' rows are not padded
// 2 latency: each copy is awaited at once, so none overlaps the products
// 3 barriers: a barrier after each step of eight
// 4 occupancy: 56 KB of unused shared memory
// 5 coalescing: neighbouring threads copy different rows
// 6 atomics: the depth is split among four blocks, which add to the result
#include <cuda_pipeline.h>
#include <mma.h>
#include "edit.h"
using namespace nvcuda::wmma;
constexpr int BATCH = 512, M = 64, DEPTH = 512, STEP = 32, PITCH = E == 1 ? STEP : STEP + 4, T = 128, SPLIT = E == 6 ? 4 : 1;

// Each matrix of the batch is multiplied by its own transpose, in TF32.
__global__ void gram(const float* __restrict__ a, float* __restrict__ y, int depth) {
  __shared__ __align__(128) float tiles[2 * M * PITCH];
  int t = threadIdx.x, top = t / 64 * 32, left = t / 32 % 2 * 32, steps = depth / SPLIT / STEP;
  const float* in = a + blockIdx.x * M * depth + blockIdx.y * steps * STEP;
  auto copy = [&](int s) {
    for (int i = t; i < M * STEP / 4; i += T) {
      int r = E == 5 ? i % M : i / (STEP / 4), c = 4 * (E == 5 ? i / M : i % (STEP / 4));
      __pipeline_memcpy_async(tiles + (s % 2 * M + r) * PITCH + c, in + r * depth + s * STEP + c, 16);
    }
    __pipeline_commit();
    if (E == 2) __pipeline_wait_prior(0);
  };
  fragment<accumulator, 16, 16, 8, float> sums[4];
  for (int f = 0; f < 4; ++f) fill_fragment(sums[f], 0);
  copy(0);
  for (int s = 0; s < steps; ++s) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (s + 1 < steps) copy(s + 1);
    const float* tile = tiles + s % 2 * M * PITCH;
#pragma unroll
    for (int k = 0; k < STEP; k += 8) {
      fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> p[2];
      fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> q[2];
      for (int f = 0; f < 2; ++f) load_matrix_sync(p[f], tile + (top + 16 * f) * PITCH + k, PITCH), load_matrix_sync(q[f], tile + (left + 16 * f) * PITCH + k, PITCH);
      for (int f = 0; f < 4; ++f) mma_sync(sums[f], p[f / 2], q[f % 2], sums[f]);
      if (E == 3) __syncthreads();
    }
  }
  float* out = y + blockIdx.x * M * M;
  if (E == 6) __syncthreads();
  for (int f = 0; f < 4; ++f) store_matrix_sync((E == 6 ? tiles : out) + (top + f / 2 * 16) * M + left + f % 2 * 16, sums[f], M, mem_row_major);
  if (E != 6) return;
  __syncthreads();
  for (int i = t; i < M * M; i += T) atomicAdd(out + i, tiles[i]);
}

RUN {
  int unused = E == 4 ? 56 << 10 : 0;
  if (unused) cudaFuncSetAttribute(gram, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  if (E == 6) cudaMemsetAsync(y, 0, BATCH * M * M * sizeof(float), stream);
  gram<<<dim3(BATCH, SPLIT), T, unused, stream>>>(a, y, DEPTH);
  return cudaGetLastError();
}
