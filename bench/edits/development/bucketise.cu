// 1 bank-conflicts: the edges are searched in sorted order, not as a tree laid out by levels
// 2 traffic: the tree is searched in global memory
// 3 latency: the four searches of a thread run one after another
// 4 divergence: a search stops early when it meets its own value
// 5 occupancy: blocks of 1024 threads, one for each multiprocessor
// 6 fp64: the values are scaled by a double before the search
#include "edit.h"
constexpr int N = 1 << 23, LEVELS = 11, EDGES = 1 << LEVELS, T = E == 5 ? 1024 : 256, BLOCKS = E == 5 ? 132 : 1056;
__device__ float edges[EDGES];

// Node k of the tree has the children 2k and 2k + 1. The edge of rank r lies between r and r + 1.
__global__ void make_edges(const float* __restrict__ b) {
  int k = blockIdx.x * 256 + threadIdx.x, level = 31 - __clz(k | 1);
  int rank = E == 1 || k == 0 ? k : (2 * (k - (1 << level)) + 1) << (LEVELS - 1 - level);
  edges[k] = rank + 0.5f * b[rank];
}

__global__ void bucketise(const float4* __restrict__ a, float4* __restrict__ y, int vectors, DoubleIn<6> scale) {
  __shared__ float staged[EDGES];
  if (E != 2) {
    for (int k = threadIdx.x; k < EDGES; k += T) staged[k] = edges[k];
    __syncthreads();
  }
  auto step = [&](int k, float x, int level) {
    int half = EDGES >> (level + 1);
    return E == 1 ? k + (staged[k + half] <= x ? half : 0) : 2 * k + ((E == 2 ? edges[k] : staged[k]) <= x);
  };
  for (int i = blockIdx.x * T + threadIdx.x; i < vectors; i += gridDim.x * T) {
    float4 v = a[i];
    float x[4] = {float(v.x * scale), float(v.y * scale), float(v.z * scale), float(v.w * scale)};
    int k[4] = {E != 1, E != 1, E != 1, E != 1};
    if (E == 3 || E == 4) {
#pragma unroll
      for (int j = 0; j < 4; ++j)
#pragma unroll(E == 3 ? 1 : LEVELS)
        for (int level = 0; level < LEVELS; ++level) {
          if (E == 4 && staged[k[j]] == x[j]) {
            k[j] = (2 * k[j] + 1) << (LEVELS - 1 - level);
            break;
          }
          k[j] = step(k[j], x[j], level);
        }
    } else {
#pragma unroll
      for (int level = 0; level < LEVELS; ++level)
        for (int j = 0; j < 4; ++j) k[j] = step(k[j], x[j], level);
    }
    y[i] = make_float4(k[0] % EDGES, k[1] % EDGES, k[2] % EDGES, k[3] % EDGES);
  }
}

RUN {
  make_edges<<<EDGES / 256, 256, 0, stream>>>(b);
  bucketise<<<BLOCKS, T, 0, stream>>>((const float4*)a, (float4*)y, N / 4, EDGES);
  return cudaGetLastError();
}
