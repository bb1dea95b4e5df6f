// 1 instructions: expf in place of __expf, and a division by the variance at every tap
// 2 traffic: no tile, so the taps read global memory
// 3 divergence: taps that differ too much to matter are skipped
// 4 fp64: the guard in the final quotient is a double literal
// 5 latency: neither loop over the window is unrolled
// 6 barriers: a barrier before the store
#include "edit.h"
constexpr int W = 2048, H = 2048, R = 3, X = 32, Y = 8, P = X + 2 * R;

__global__ void bilateral(const float* __restrict__ a, float* __restrict__ y, int w, int h, float variance) {
  __shared__ float tile[(Y + 2 * R) * P];
  int x0 = blockIdx.x * X, y0 = blockIdx.y * Y, tx = threadIdx.x, ty = threadIdx.y;
  auto pixel = [&](int r, int c) { return a[min(max(r, 0), h - 1) * w + min(max(c, 0), w - 1)]; };
  if (E != 2) {
    for (int i = ty * X + tx; i < (Y + 2 * R) * P; i += X * Y) tile[i] = pixel(y0 + i / P - R, x0 + i % P - R);
    __syncthreads();
  }
  auto tap = [&](int r, int c) { return E == 2 ? pixel(y0 + ty + r, x0 + tx + c) : tile[(ty + R + r) * P + tx + R + c]; };
  float centre = tap(0, 0), sum = 0, weights = 0, k = -1 / variance;
#pragma unroll(E == 5 ? 1 : 7)
  for (int r = -R; r <= R; ++r)
#pragma unroll(E == 5 ? 1 : 7)
    for (int c = -R; c <= R; ++c) {
      float v = tap(r, c), d = v - centre, space = -0.1f * (r * r + c * c);
      if (E == 3 && fabsf(d) > 0.8f) continue;
      float weight = E == 1 ? expf(space - d * d / variance) : __expf(space + d * d * k);
      sum += weight * v, weights += weight;
    }
  if (E == 6) __syncthreads();
  y[(y0 + ty) * w + x0 + tx] = sum / (weights + DoubleIn<4>(1e-8));
}

RUN {
  bilateral<<<dim3(W / X, H / Y), dim3(X, Y), 0, stream>>>(a, y, W, H, 0.04f);
  return cudaGetLastError();
}
