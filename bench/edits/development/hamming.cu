// 1 instructions: the bits are counted by masks and shifts, not by __popc
// 2 bank-conflicts: each lane starts at a descriptor of its own in the tile
// 3 latency: the tiles are copied by plain loads, not ahead by cp.async
// 4 atomics: the best match is sent to global memory after each tile
// 5 divergence: a pair is dropped once its first half is already too far
// 6 barriers: tiles of 16 descriptors, not 128
#include <cuda_pipeline.h>
#include "edit.h"
constexpr int QUERIES = 8192, KNOWN = 8192, SPLIT = 16, T = 128, TILE = E == 6 ? 16 : 128;
__device__ unsigned matches[QUERIES];

__device__ int bits(unsigned v) {
  if (E != 1) return __popc(v);
  v -= v >> 1 & 0x55555555, v = (v & 0x33333333) + (v >> 2 & 0x33333333);
  return ((v + (v >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}
__device__ int distance(uint4 p, uint4 q) { return bits(p.x ^ q.x) + bits(p.y ^ q.y) + bits(p.z ^ q.z) + bits(p.w ^ q.w); }

__global__ void clear() { matches[blockIdx.x * T + threadIdx.x] = ~0u; }
__global__ void report(float* y) { y[blockIdx.x * T + threadIdx.x] = matches[blockIdx.x * T + threadIdx.x] & 0xffff; }

// A descriptor has 256 bits. A match holds the distance in its upper half, and the index in its lower.
__global__ void hamming(const uint4* __restrict__ queries, const uint4* __restrict__ known, int each) {
  __shared__ uint4 tiles[2][2 * TILE];
  int t = threadIdx.x, query = blockIdx.x * T + t, first = blockIdx.y * each, count = each / TILE;
  uint4 low = queries[2 * query], high = queries[2 * query + 1];
  auto copy = [&](int s) {
    for (int i = t; i < 2 * TILE; i += T)
      if (E == 3) tiles[s % 2][i] = known[2 * (first + s * TILE) + i];
      else __pipeline_memcpy_async(&tiles[s % 2][i], known + 2 * (first + s * TILE) + i, 16);
    if (E != 3) __pipeline_commit();
  };
  unsigned best = ~0u;
  if (E != 3) copy(0);
  for (int s = 0; s < count; ++s) {
    if (E == 3) copy(s);
    else __pipeline_wait_prior(0);
    __syncthreads();
    if (E != 3 && s + 1 < count) copy(s + 1);
#pragma unroll 8
    for (int j = 0; j < TILE; ++j) {
      int k = E == 2 ? (j + t) % TILE : j;
      unsigned d = distance(low, tiles[s % 2][2 * k]);
      if (E == 5 && d > best >> 16) continue;
      best = min(best, (d + distance(high, tiles[s % 2][2 * k + 1])) << 16 | (first + s * TILE + k));
    }
    if (E == 4) atomicMin(matches + query, best);
  }
  if (E != 4) atomicMin(matches + query, best);
}

RUN {
  clear<<<QUERIES / T, T, 0, stream>>>();
  hamming<<<dim3(QUERIES / T, SPLIT), T, 0, stream>>>((const uint4*)a, (const uint4*)b, KNOWN / SPLIT);
  report<<<QUERIES / T, T, 0, stream>>>(y);
  return cudaGetLastError();
}
