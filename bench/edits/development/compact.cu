// 1 barriers: the warps' counts are summed by one thread, between two barriers
// 2 coalescing: the survivors go straight to the output, not through shared memory
// 3 bank-conflicts: the staged survivors are two words apart
// 4 atomics: the block's total is also gathered by an atomic from every thread
// 5 divergence: each thread walks the set bits of its mask, and loads those elements again
// 6 local-memory: the survivors are first packed into an array of each thread's own
#include "edit.h"
constexpr int ROWS = 8192, T = 256, EACH = 8, COLUMNS = T * EACH, APART = E == 3 ? 2 : 1;

// The elements above the threshold move to the start of their row. The row's last place holds their count.
__global__ void compact(const float* __restrict__ a, float* __restrict__ y, float threshold) {
  __shared__ float staged[COLUMNS * APART];
  __shared__ int counts[T / 32 + 1], gathered;
  int t = threadIdx.x, lane = t % 32, first = blockIdx.x * COLUMNS;
  float4 p = ((const float4*)(a + first))[2 * t], q = ((const float4*)(a + first))[2 * t + 1];
  float x[EACH] = {p.x, p.y, p.z, p.w, q.x, q.y, q.z, q.w};
  unsigned mask = 0;
  for (int j = 0; j < EACH; ++j) mask |= (x[j] > threshold) << j;
  int own = __popc(mask), upto = own, total = 0;
  for (int d = 1; d < 32; d *= 2) {
    int other = __shfl_up_sync(~0u, upto, d);
    if (lane >= d) upto += other;
  }
  if (lane == 31) counts[t / 32] = upto;
  if (E == 4 && t == 0) gathered = 0;
  __syncthreads();
  int at = upto - own;
  if (E == 1) {
    if (t == 0) {
      for (int w = 0; w < T / 32; ++w) {
        int count = counts[w];
        counts[w] = total, total += count;
      }
      counts[T / 32] = total;
    }
    __syncthreads();
    at += counts[t / 32], total = counts[T / 32];
  } else
    for (int w = 0; w < T / 32; ++w) at += w < t / 32 ? counts[w] : 0, total += counts[w];
  if (E == 4) atomicAdd(&gathered, own);
  auto put = [&](float v) { (E == 2 ? y[first + at] : staged[at * APART]) = v, ++at; };
  if (E == 5)
    for (; mask; mask &= mask - 1) put(a[first + t * EACH + __ffs(mask) - 1]);
  else if (E == 6) {
    float kept[EACH];
    for (int j = 0, n = 0; j < EACH; ++j)
      if (mask >> j & 1) kept[n++] = x[j];
    for (int j = 0; j < own; ++j) put(kept[j]);
  } else
    for (int j = 0; j < EACH; ++j)
      if (mask >> j & 1) put(x[j]);
  if (E != 2) {
    __syncthreads();
    for (int i = t; i < total; i += T) y[first + i] = staged[i * APART];
  }
  if (t == 0 && total < COLUMNS) y[first + COLUMNS - 1] = E == 4 ? gathered : total;
}

RUN {
  compact<<<ROWS, T, 0, stream>>>(a, y, 0.5f);
  return cudaGetLastError();
}
