// 1 local-memory: the window is sorted by loops that are not unrolled
// 2 divergence: the window is sorted by insertion, which stops early
// 3 bank-conflicts: the tile is stored column by column, without padding
// 4 traffic: no tile, so every window is read from global memory
// 5 atomics: each warp adds the number of pixels that it changed to a counter
// 6 latency: the tile is loaded by the first two warps alone
#include "edit.h"
constexpr int W = 4096, H = 2048, PITCH = W + 32, X = 32, Y = 8, EACH = 4, HIGH = Y * EACH + 2, WIDE = X + 2;
__device__ unsigned changed[64 * 32];
__device__ void order(float& p, float& q) {
  float low = fminf(p, q);
  q = fmaxf(p, q), p = low;
}
__device__ float middle(float p, float q, float r) { return fmaxf(fminf(p, q), fminf(fmaxf(p, q), r)); }

__global__ void median(const float* __restrict__ a, float* __restrict__ y) {
  __shared__ float tile[HIGH * WIDE];
  int t = threadIdx.y * X + threadIdx.x, top = blockIdx.y * Y * EACH, left = blockIdx.x * X, loaders = E == 6 ? 64 : X * Y, changes = 0;
  auto place = [](int r, int c) { return E == 3 ? c * HIGH + r : r * WIDE + c; };
  if (E != 4) {
    if (t < loaders)
      for (int i = t; i < HIGH * WIDE; i += loaders) tile[place(i / WIDE, i % WIDE)] = a[(top + i / WIDE) * PITCH + left + i % WIDE];
    __syncthreads();
  }
#pragma unroll
  for (int j = 0; j < EACH; ++j) {
    int r = threadIdx.y * EACH + j, c = threadIdx.x;
    float v[9], result;
    for (int k = 0; k < 9; ++k) v[k] = E == 4 ? a[(top + r + k / 3) * PITCH + left + c + k % 3] : tile[place(r + k / 3, c + k % 3)];
    float centre = v[4];
    if (E == 2) {
#pragma unroll
      for (int k = 1; k < 9; ++k)
#pragma unroll
        for (int m = k; m; --m) {
          if (v[m - 1] <= v[m]) break;
          order(v[m - 1], v[m]);
        }
      result = v[4];
    } else {
#pragma unroll(E == 1 ? 1 : 3)
      for (int k = 0; k < 9; k += 3) order(v[k], v[k + 1]), order(v[k + 1], v[k + 2]), order(v[k], v[k + 1]);
      result = middle(fmaxf(fmaxf(v[0], v[3]), v[6]), middle(v[1], v[4], v[7]), fminf(fminf(v[2], v[5]), v[8]));
    }
    y[(top + r) * W + left + c] = result;
    changes += result != centre;
  }
  if (E == 5) {
    changes = warp_sum(changes);
    if (threadIdx.x == 0) atomicAdd(changed + blockIdx.y * 32, changes);
  }
}

RUN {
  median<<<dim3(W / X, H / Y / EACH), dim3(X, Y), 0, stream>>>(a, y);
  return cudaGetLastError();
}
