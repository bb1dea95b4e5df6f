// 1 divergence: the search stops as soon as it finds its key
// 2 traffic: the vertex's own list is searched in global memory
// 3 atomics: every match is added to the result at once
// 4 latency: one neighbour's list at a time, not four
// 5 barriers: the block sums its matches after every round
// 6 bank-conflicts: the list's entries are pairs of an index and a flag
#include "edit.h"
constexpr int NODES = 1 << 13, DEGREE = 64, BAND = NODES / DEGREE, T = 128, GAP = E == 6 ? 2 : 1;
__device__ int lists[NODES * DEGREE];

// A vertex has one neighbour in each band, so its list is sorted.
__global__ void link(const float* a, float* y) {
  int i = blockIdx.x * T + threadIdx.x;
  lists[i] = i % DEGREE * BAND + int(a[i] * a[i] * BAND) % BAND;
  if (i < NODES) y[i] = 0;
}

__global__ void triangles(float* y) {
  __shared__ int own[DEGREE * GAP];
  int t = threadIdx.x, v = blockIdx.x, found = 0;
  if (E != 2 && t < DEGREE) own[t * GAP] = lists[v * DEGREE + t];
  __syncthreads();
  auto entry = [&](int i) { return E == 2 ? __ldg(lists + v * DEGREE + i) : own[i * GAP]; };
#pragma unroll(E == 4 ? 1 : 4)
  for (int k = t / DEGREE; k < DEGREE; k += T / DEGREE) {
    int key = __ldg(lists + entry(k) * DEGREE + t % DEGREE), at = 0;
#pragma unroll
    for (int d = DEGREE / 2; d; d /= 2) {
      int seen = entry(at + d);
      if (seen <= key) at += d;
      if (E == 1 && seen == key) break;
    }
    bool match = entry(at) == key;
    if (E == 3 && match) atomicAdd(y + v, 1.f);
    found += E == 5 ? __syncthreads_count(match) : match;
  }
  if (E == 3) return;
  if (E != 5) found = block_sum(found);
  if (t == 0) y[v] = found;
}

RUN {
  link<<<NODES * DEGREE / T, T, 0, stream>>>(a, y);
  triangles<<<NODES, T, 0, stream>>>(y);
  return cudaGetLastError();
}
