// 1 coalescing: blocks of 4 by 32 cells, not 128 by 1
// 2 fp64: the equilibrium has double literals
// 3 traffic: density and velocity come from a kernel of their own
// 4 instructions: the edges wrap by remainders
// 5 local-memory: the collision is a loop that is not unrolled
// 6 divergence: solid cells bounce back in a branch of their own
#include "edit.h"
constexpr int W = 2048, H = 896, X = E == 1 ? 4 : 128, Y = 128 / X;
using Real = DoubleIn<2>;
__device__ float fields[3 * W * H];
__device__ int cx(int q) { return q % 3 - 1; }
__device__ int cy(int q) { return q / 3 - 1; }
__device__ int wrap(int i, int n) { return E == 4 ? (i + n) % n : i < 0 ? n - 1 : i == n ? 0 : i; }

template <bool MOMENTS> __global__ void step(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int w, int h, float omega) {
  int c = blockIdx.x * X + threadIdx.x, r = blockIdx.y * Y + threadIdx.y, n = w * h, i = r * w + c;
  float f[9], rho = 0, u = 0, v = 0;
#pragma unroll
  for (int q = 0; q < 9; ++q) f[q] = a[q * n + wrap(r - cy(q), h) * w + wrap(c - cx(q), w)] + 1, rho += f[q], u += cx(q) * f[q], v += cy(q) * f[q];
  u /= rho, v /= rho;
  if (MOMENTS) {
    fields[i] = rho, fields[n + i] = u, fields[2 * n + i] = v;
    return;
  }
  if (E == 3) rho = fields[i], u = fields[n + i], v = fields[2 * n + i];
  bool solid = b[i] < 0.05f;
  if (E == 6 && solid) {
#pragma unroll
    for (int q = 0; q < 9; ++q) y[q * n + i] = f[8 - q];
    return;
  }
#pragma unroll(E == 5 ? 1 : 9)
  for (int q = 0; q < 9; ++q) {
    float along = cx(q) * u + cy(q) * v, weight = (cx(q) ? 1.f / 6 : 2.f / 3) * (cy(q) ? 1.f / 6 : 2.f / 3);
    float rest = weight * rho * (1 + Real(3) * along + Real(4.5) * along * along - Real(1.5) * (u * u + v * v));
    y[q * n + i] = solid ? f[8 - q] : f[q] + omega * (rest - f[q]);
  }
}

RUN {
  if (E == 3) step<true><<<dim3(W / X, H / Y), dim3(X, Y), 0, stream>>>(a, b, y, W, H, 0.6f);
  step<false><<<dim3(W / X, H / Y), dim3(X, Y), 0, stream>>>(a, b, y, W, H, 0.6f);
  return cudaGetLastError();
}
