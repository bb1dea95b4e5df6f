// 1 atomics: every edge does its atomic minimum, without looking first
// 2 latency: a grid of 264 blocks, not 2112
// 3 atomics: each warp counts its live edges in one global counter at every step
// 4 divergence: the edge is loaded only if its source is in the frontier
// 5 fp64: the new distance is added in double
// 6 traffic: the distances are copied through a scratch array first
#include "edit.h"
constexpr int NODES = 1 << 19, DEGREE = 16, T = 256;
__device__ float scratch[NODES];
__device__ unsigned live_edges;

__global__ void copy(const float* from, float* to, float add) { to[blockIdx.x * T + threadIdx.x] = from[blockIdx.x * T + threadIdx.x] + add; }
__global__ void save(const float* b) { scratch[blockIdx.x * T + threadIdx.x] = b[blockIdx.x * T + threadIdx.x]; }
__global__ void restore(float* y) { y[blockIdx.x * T + threadIdx.x] = scratch[blockIdx.x * T + threadIdx.x] + 1; }

__global__ void relax(const float2* __restrict__ edges, const float* __restrict__ old, float* distance, int count, int nodes) {
  for (int e = blockIdx.x * T + threadIdx.x; e < count; e += gridDim.x * T) {
    float from = old[e / DEGREE];
    bool live = from < 0.75f;
    if (E == 3) {
      int n = __popc(__ballot_sync(~0u, live));
      if (threadIdx.x % 32 == 0) atomicAdd(&live_edges, n);
    }
    if (E == 4 && !live) continue;
    float2 edge = edges[e];
    int to = min(int(edge.x * nodes), nodes - 1);
    float through = live ? float(from + edge.y * DoubleIn<5>(0.9) + 0.25f) : 9.f;
    if (E == 1 ? live : through < __ldcg(distance + to)) atomicMin((int*)distance + to, __float_as_int(through));
  }
}

RUN {
  if (E == 6) save<<<NODES / T, T, 0, stream>>>(b), restore<<<NODES / T, T, 0, stream>>>(y);
  else copy<<<NODES / T, T, 0, stream>>>(b, y, 1);
  relax<<<E == 2 ? 264 : 2112, T, 0, stream>>>((const float2*)a, b, y, NODES * DEGREE, NODES);
  return cudaGetLastError();
}
