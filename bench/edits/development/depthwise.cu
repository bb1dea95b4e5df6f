// 1 traffic: no sliding window, so each output loads its nine inputs
// 2 coalescing: the weights are read in their stored order, channel by channel
// 3 local-memory: the window is a ring, indexed by the column
// 4 fp64: the activation's constants are doubles
// 5 divergence: the activation branches on the three ranges
// 6 instructions: the edges are found by a remainder of the run-time width
#include "edit.h"
constexpr int IMAGES = 24, SIDE = 56, C = 128, STRIP = 14;
__device__ __noinline__ float ramp(float x) { return x * (x + 3) * (1.f / 6); }
__device__ float weights[9 * C];

__global__ void reorder(const float* __restrict__ b) { weights[blockIdx.x * C + threadIdx.x] = b[threadIdx.x * 9 + blockIdx.x]; }

__global__ void depthwise(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int side) {
  int c = threadIdx.x, left = blockIdx.x * STRIP, row = blockIdx.y, image = blockIdx.z;
  float w[9], window[3][3];
  for (int k = 0; k < 9; ++k) w[k] = E == 2 ? b[c * 9 + k] : weights[k * C + c];
  auto at = [&](int r, int x) {
    bool inside = E == 6 ? (r + side) % side == r && (x + side) % side == x : unsigned(r) < side && unsigned(x) < side;
    const float* p = a + ((image * side + r) * side + x) * C + c;
    return !inside ? 0.f : E == 1 ? __ldcg(p) : *p;
  };
  auto slot = [&](int x, int v) { return E == 3 ? (x + v) % 3 : v; };
  if (E != 1)
    for (int v = 0; v < 2; ++v)
      for (int u = 0; u < 3; ++u) window[slot(left, v)][u] = at(row + u - 1, left + v - 1);
#pragma unroll
  for (int j = 0; j < STRIP; ++j) {
    int x = left + j;
    if (E != 1)
      for (int u = 0; u < 3; ++u) window[slot(x, 2)][u] = at(row + u - 1, x + 1);
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 9; ++k) sum += w[k] * (E == 1 ? at(row + k / 3 - 1, x + k % 3 - 1) : window[slot(x, k % 3)][k / 3]);
    if (E == 4) sum = sum * fmin(fmax(sum + 3.0, 0.0), 6.0) / 6.0;
    else if (E == 5) sum = sum <= -3 ? 0 : sum >= 3 ? sum : ramp(sum);
    else sum *= __saturatef(sum * (1.f / 6) + 0.5f);
    y[((image * side + row) * side + x) * C + c] = sum;
    if (E != 1 && E != 3)
      for (int u = 0; u < 3; ++u) window[0][u] = window[1][u], window[1][u] = window[2][u];
  }
}

RUN {
  if (E != 2) reorder<<<9, C, 0, stream>>>(b);
  depthwise<<<dim3(SIDE / STRIP, SIDE, IMAGES), C, 0, stream>>>(a, b, y, SIDE);
  return cudaGetLastError();
}
