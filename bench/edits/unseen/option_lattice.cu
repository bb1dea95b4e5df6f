// 1 barriers: the nodes are handed on through shared memory, with two barriers a step
// 2 fp64: the tree's parameters are worked out in double
// 3 local-memory: the loop over a lane's nodes is not unrolled
// 4 instructions: the leaves' prices come from powf
// 5 divergence: lanes whose nodes have left the tree skip the step
// 6 occupancy: 50 KB of unused shared memory
#include "edit.h"
constexpr int OPTIONS = 16384, EACH = 8, T = 128;

// A warp prices one American put on a binomial tree of 255 steps.
__global__ void price(const float* __restrict__ a, const float* __restrict__ b, float* y, int steps) {
  __shared__ float edge[T + 1];
  int t = threadIdx.x, lane = t % 32, o = (blockIdx.x * T + t) / 32;
  DoubleIn<2> dt = DoubleIn<2>(1) / steps, move = (0.2f + 0.3f * b[o]) * sqrt(dt), rise = exp(move);
  float up = rise, chance = (expm1(0.03f * dt) - expm1(-move)) / (expm1(move) - expm1(-move)), keep = exp(-0.03f * dt);
  float high = keep * chance, low = keep - high, spot = 80 + 20 * a[o], s[EACH], v[EACH];
#pragma unroll
  for (int j = 0; j < EACH; ++j) {
    float k = 2 * (lane * EACH + j) - steps;
    s[j] = spot * (E == 4 ? powf(up, k) : __expf(k * float(move))), v[j] = fmaxf(100 - s[j], 0);
  }
  for (int left = steps; left > 0; --left) {
    float next;
    if (E == 1) {
      edge[t] = v[0];
      __syncthreads();
      next = edge[lane == 31 ? t : t + 1];
      __syncthreads();
    } else next = __shfl_down_sync(~0u, v[0], 1);
    if (E == 5 && lane * EACH >= left) continue;
#pragma unroll(E == 3 ? 1 : EACH)
    for (int j = 0; j < EACH; ++j) s[j] *= up, v[j] = fmaxf(low * v[j] + high * (j + 1 < EACH ? v[(j + 1) % EACH] : next), 100 - s[j]);
  }
  if (lane == 0) y[o] = v[0];
}

RUN {
  int unused = E == 6 ? 50 << 10 : 0;
  if (unused) cudaFuncSetAttribute(price, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  price<<<OPTIONS * 32 / T, T, unused, stream>>>(a, b, y, 32 * EACH - 1);
  return cudaGetLastError();
}
