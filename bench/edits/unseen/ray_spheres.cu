// 1 divergence: a warp's rays are 32 pixels apart, not neighbours
// 2 fp64: the discriminant is a double
// 3 instructions: the highlight is a powf, not four squarings
// 4 bank-conflicts: a hit's colour is read from a table with rows of 32 words
// 5 latency: the loop over the spheres is not unrolled
// 6 local-memory: the three channels are shaded by a loop that is not unrolled
#include "edit.h"
constexpr int W = 1024, SPHERES = 128, T = 256, P = E == 4 ? 32 : 3;

__global__ void trace(const float4* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int count, float shine) {
  __shared__ float4 spheres[SPHERES];
  __shared__ float colours[SPHERES * P];
  int t = threadIdx.x, id = blockIdx.x * T + t;
  if (t < count) {
    // The scene lies on a grid of 1/64, and the rays on one of 1/1024, so that every test is exact.
    float4 s = a[t];
    float r = floorf(4 + 8 * s.w) / 128;
    spheres[t] = make_float4(floorf(64 * s.x) / 64, floorf(64 * s.y) / 64, 1 + s.z, r * r);
    for (int k = 0; k < 3; ++k) colours[t * P + k] = b[3 * t + k];
  }
  __syncthreads();
  int row = id / W, column = E == 1 ? id % 32 * 32 + id % W / 32 : id % W, hit = 0;
  float u = column * (1.f / W), v = row * (1.f / W), depth = 9, facing = 0;
#pragma unroll(E == 5 ? 1 : 8)
  for (int k = 0; k < count; ++k) {
    float4 s = spheres[k];
    DoubleIn<2> du = u - s.x, dv = v - s.y, d = s.w - du * du - dv * dv;
    if (d > 0) {
      float root = sqrtf(d);
      if (s.z - root < depth) depth = s.z - root, hit = k, facing = root * rsqrtf(s.w);
    }
  }
  float gloss = facing, colour[3];
  if (E == 3) gloss = powf(facing, shine);
  else for (int k = 0; k < 4; ++k) gloss *= gloss;
  for (int k = 0; k < 3; ++k) colour[k] = colours[hit * P + k];
#pragma unroll(E == 6 ? 1 : 3)
  for (int k = 0; k < 3; ++k) y[(k * W + row) * W + column] = 0.1f + colour[k] * facing + gloss;
}

RUN {
  trace<<<W * W / T, T, 0, stream>>>((const float4*)a, b, y, SPHERES, 16);
  return cudaGetLastError();
}
