// 1 coalescing: a warp covers a column of 8 rows by 4 pixels, not a row of 32
// 2 fp64: the lens's polynomial is in doubles
// 3 instructions: the powers of the radius come from powf
// 4 traffic: the source positions are written to a map by one kernel, and read by another
// 5 divergence: the weights are chosen by branches on the nearest corner
// 6 latency: the channels are a loop that is not unrolled
#include "edit.h"
constexpr int W = 2560, H = 1600, CHANNELS = 3, X = E == 1 ? 4 : 32, Y = 256 / X;
using Real = DoubleIn<2>;
__device__ float2 map[E == 4 ? W * H : 1];
__device__ __noinline__ float blend(float near, float far, float share) { return near + share * (far - near); }

// The positions are offsets from the pixel, of a few dozen pixels at most, which keeps their fractions precise.
__device__ float2 offset(int x, int r, float k1, float k2, float two) {
  Real u = (x - W / 2) * Real(2. / W), v = (r - H / 2) * Real(2. / W), square = u * u + v * v;
  Real bend = k1 * square + k2 * (E == 3 ? powf(square, two) : square * square);
  return make_float2(u * bend, v * bend);
}

__global__ void make_map(float k1, float k2) {
  int x = blockIdx.x * X + threadIdx.x, r = blockIdx.y * Y + threadIdx.y;
  map[r * W + x] = offset(x, r, k1, k2, 2);
}

__global__ void undistort(const float* __restrict__ a, float* __restrict__ y, int w, int h, float k1, float k2, float two) {
  int x = blockIdx.x * X + threadIdx.x, r = blockIdx.y * Y + threadIdx.y;
  float2 d = E == 4 ? map[r * W + x] : offset(x, r, k1, k2, two);
  float fx = d.x - floorf(d.x), fy = d.y - floorf(d.y);
  int sx = x + int(floorf(d.x)), sy = r + int(floorf(d.y));
  int left = min(max(sx, 0), w - 1), right = min(max(sx + 1, 0), w - 1), top = min(max(sy, 0), h - 1), bottom = min(max(sy + 1, 0), h - 1);
  auto mix = [](float p, float q, float f) { return E != 5 ? p + f * (q - p) : f < 0.5f ? blend(p, q, f) : blend(q, p, 1 - f); };
#pragma unroll(E == 6 ? 1 : CHANNELS)
  for (int c = 0; c < CHANNELS; ++c) {
    const float* plane = a + c * w * h;
    y[(c * h + r) * w + x] = mix(mix(plane[top * w + left], plane[top * w + right], fx), mix(plane[bottom * w + left], plane[bottom * w + right], fx), fy);
  }
}

RUN {
  dim3 grid(W / X, H / Y), block(X, Y);
  if (E == 4) make_map<<<grid, block, 0, stream>>>(-24, 5);
  undistort<<<grid, block, 0, stream>>>(a, y, W, H, -24, 5, 2);
  return cudaGetLastError();
}
