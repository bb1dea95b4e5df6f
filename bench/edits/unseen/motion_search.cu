// 1 bank-conflicts: the window's rows are 32 words, not 48
// 2 atomics: every thread takes an atomic minimum in shared memory, with no reduction in the warp
// 3 traffic: the current block is read from global memory by every candidate
// 4 divergence: a candidate stops once its cost is past a limit
// 5 barriers: the minimum is a tree in shared memory
// 6 coalescing: the window is loaded down its columns
#include "edit.h"
constexpr int W = 1920, H = 1088, B = 16, T = 256, P = E == 1 ? 32 : 48;
constexpr float LIMIT = 80;

__global__ void search(const float* __restrict__ a, const float* __restrict__ b, float* y, int w, int h) {
  __shared__ float window[32 * P];
  __shared__ __align__(16) float current[B * B];
  __shared__ int best[T];
  int t = threadIdx.x, x0 = blockIdx.x * B, y0 = blockIdx.y * B, dx = t % 16, dy = t / 16;
  for (int i = t; i < 1024; i += T) {
    int r = E == 6 ? i % 32 : i / 32, c = E == 6 ? i / 32 : i % 32;
    window[r * P + c] = b[min(max(y0 + r - 8, 0), h - 1) * w + min(max(x0 + c - 8, 0), w - 1)];
  }
  if (E != 3) current[t] = a[(y0 + dy) * w + x0 + dx];
  if (t == 0) best[0] = 0x7f000000;
  __syncthreads();
  float cost = 0;
#pragma unroll 2
  for (int r = 0; r < B; ++r) {
#pragma unroll
    for (int c = 0; c < B; ++c) cost += fabsf((E == 3 ? a[(y0 + r) * w + x0 + c] : current[r * B + c]) - window[(dy + r) * P + dx + c]);
    if (E == 4 && cost > LIMIT) break;
  }
  int key = __float_as_int(fminf(cost, LIMIT));
  if (E == 5) {
    best[t] = key;
    for (int d = T / 2; d; d /= 2) {
      __syncthreads();
      if (t < d) best[t] = min(best[t], best[t + d]);
    }
  } else {
    if (E != 2) key = __reduce_min_sync(~0u, key);
    if (E == 2 || t % 32 == 0) atomicMin(best, key);
    __syncthreads();
  }
  if (t == 0) y[blockIdx.y * gridDim.x + blockIdx.x] = __int_as_float(best[0]);
}

RUN {
  search<<<dim3(W / B, H / B), T, 0, stream>>>(a, b, y, W, H);
  return cudaGetLastError();
}
