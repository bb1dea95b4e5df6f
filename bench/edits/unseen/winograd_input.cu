// 1 local-memory: the second pass is a loop that is not unrolled
// 2 coalescing: a warp takes 4 channels of 8 tiles, not 32 channels of one
// 3 occupancy: a bound of 16 blocks for each multiprocessor, which leaves 32 registers
// 4 instructions: the tile's place comes from divisions by run-time sizes
// 5 fp64: the transform is done in double
// 6 divergence: tiles at the border take a path of their own
#include "edit.h"
constexpr int IMAGES = 16, SIDE = 56, C = 128, ACROSS = SIDE / 4, TILES = IMAGES * ACROSS * ACROSS, T = 128;
using Real = DoubleIn<5>;

__device__ __forceinline__ void mix(Real& p, Real& q, Real& r, Real& s, Real& t, Real& u) {
  Real e = t - 4 * r, f = s - 4 * q, g = t - r, h = 2 * (s - q);
  p = 4 * p - 5 * r + t, u = 4 * q - 5 * s + u, q = e + f, r = e - f, s = g + h, t = g - h;
}

__global__ void __launch_bounds__(T, E == 3 ? 16 : 1) transform(const float* __restrict__ a, float* __restrict__ y, int across) {
  int id = blockIdx.x * T + threadIdx.x, n = E == 4 ? across : ACROSS;
  int c = E == 2 ? id / 32 % 32 * 4 + id % 4 : id % C, tile = E == 2 ? id / 1024 * 8 + id / 4 % 8 : id / C;
  int x0 = tile % n * 4 - 1, y0 = tile / n % n * 4 - 1, image = tile / n / n;
  Real d[6][6];
  auto pixel = [&](int k) { return a[((image * SIDE + y0 + k / 6) * SIDE + x0 + k % 6) * C + c]; };
  if (E == 6 && x0 >= 0 && y0 >= 0 && x0 + 5 < SIDE && y0 + 5 < SIDE) {
#pragma unroll
    for (int k = 0; k < 36; ++k) d[k / 6][k % 6] = pixel(k);
  } else {
#pragma unroll
    for (int k = 0; k < 36; ++k) d[k / 6][k % 6] = unsigned(y0 + k / 6) < SIDE && unsigned(x0 + k % 6) < SIDE ? pixel(k) : 0;
  }
#pragma unroll
  for (int k = 0; k < 6; ++k) mix(d[0][k], d[1][k], d[2][k], d[3][k], d[4][k], d[5][k]);
#pragma unroll(E == 1 ? 1 : 6)
  for (int r = 0; r < 6; ++r) {
    mix(d[r][0], d[r][1], d[r][2], d[r][3], d[r][4], d[r][5]);
#pragma unroll
    for (int k = 0; k < 6; ++k) y[((r * 6 + k) * TILES + tile) * C + c] = d[r][k] + 100;
  }
}

RUN {
  transform<<<TILES * C / T, T, 0, stream>>>(a, y, ACROSS);
  return cudaGetLastError();
}
