// 1 local-memory: the insertion is a loop that is not unrolled
// 2 divergence: the insertion stops as soon as the value has found its place
// 3 coalescing: the winners are stored rank by rank, by the first lane
// 4 latency: one load at a time, not four
// 5 barriers: the block waits after each round of the merge
// 6 occupancy: blocks of one warp
#include "edit.h"
constexpr int ROWS = 8192, COLUMNS = 2048, K = 8, WARPS = E == 6 ? 1 : 4, AHEAD = E == 4 ? 1 : 4;

__global__ void top_k(const float* __restrict__ a, float* __restrict__ y, int columns) {
  int lane = threadIdx.x % 32, row = blockIdx.x * WARPS + threadIdx.x / 32;
  float best[K], kept = 0;
  for (int k = 0; k < K; ++k) best[k] = -1;
#pragma unroll 1
  for (int i = lane; i < columns; i += 32 * AHEAD) {
    float x[AHEAD];
    for (int j = 0; j < AHEAD; ++j) x[j] = a[row * columns + i + 32 * j];
#pragma unroll
    for (int j = 0; j < AHEAD; ++j) {
      float v = x[j];
      if (E == 2) {
        if (v <= best[K - 1]) continue;
        best[K - 1] = v;
#pragma unroll
        for (int k = K - 1; k; --k) {
          if (v <= best[k - 1]) break;
          best[k] = best[k - 1], best[k - 1] = v;
        }
      } else {
#pragma unroll(E == 1 ? 1 : K)
        for (int k = 0; k < K; ++k) {
          float low = fminf(v, best[k]);
          best[k] = fmaxf(v, best[k]), v = low;
        }
      }
    }
  }
#pragma unroll
  for (int rank = 0; rank < K; ++rank) {
    float top = best[0];
    for (int d = 16; d; d /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
    bool won = lane == __ffs(__ballot_sync(~0u, top == best[0])) - 1;
    for (int k = 0; k + 1 < K; ++k) best[k] = won ? best[k + 1] : best[k];
    if (won) best[K - 1] = -1;
    if (lane == rank) kept = top;
    if (E == 3 && lane == 0) y[row * K + rank] = top;
    if (E == 5) __syncthreads();
  }
  if (E != 3 && lane < K) y[row * K + lane] = kept;
}

RUN {
  top_k<<<ROWS / WARPS, 32 * WARPS, 0, stream>>>(a, y, COLUMNS);
  return cudaGetLastError();
}
