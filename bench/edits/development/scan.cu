// 1 barriers: the threads' totals are scanned in shared memory, with two barriers a step
// 2 bank-conflicts: the staged row is not padded
// 3 coalescing: no staging, so each thread reads and writes a stretch of its own
// 4 divergence: one thread scans the totals
// 5 local-memory: a thread's elements are kept in an array indexed at run time
// 6 fp64: double running sums
#include "edit.h"
constexpr int ROWS = 4096, COLUMNS = 4096, T = 256, EACH = COLUMNS / T;
__device__ int padded(int i) { return E == 2 ? i : i + i / 32; }

__global__ void scan(const float* __restrict__ a, float* __restrict__ y, int each) {
  __shared__ float row[COLUMNS + COLUMNS / 32], totals[T];
  int t = threadIdx.x, first = blockIdx.x * COLUMNS, count = E == 5 ? each : EACH;
  if (E != 3)
    for (int j = 0; j < EACH; ++j) row[padded(j * T + t)] = a[first + j * T + t];
  __syncthreads();
  DoubleIn<6> kept[EACH], sum = 0;
  for (int j = 0; j < count; ++j) kept[j] = sum += E == 3 ? a[first + t * EACH + j] : row[padded(t * EACH + j)];
  float upto = sum;
  if (E == 1) {
    for (int d = 1; d < T; d *= 2) {
      totals[t] = upto;
      __syncthreads();
      if (t >= d) upto += totals[t - d];
      __syncthreads();
    }
  } else if (E == 4) {
    totals[t] = upto;
    __syncthreads();
    if (t == 0)
      for (int i = 1; i < T; ++i) totals[i] += totals[i - 1];
    __syncthreads();
    upto = totals[t];
  } else {
    for (int d = 1; d < 32; d *= 2) {
      float other = __shfl_up_sync(~0u, upto, d);
      if (t % 32 >= d) upto += other;
    }
    if (t % 32 == 31) totals[t / 32] = upto;
    __syncthreads();
    for (int w = 0; w < t / 32; ++w) upto += totals[w];
  }
  for (int j = 0; j < count; ++j) (E == 3 ? y[first + t * EACH + j] : row[padded(t * EACH + j)]) = kept[j] + (upto - sum);
  __syncthreads();
  if (E != 3)
    for (int j = 0; j < EACH; ++j) y[first + j * T + t] = row[padded(j * T + t)];
}

RUN {
  scan<<<ROWS, T, 0, stream>>>(a, y, EACH);
  return cudaGetLastError();
}
