// 1 fp64: the decay rates are double literals
// 2 instructions: every thread works out the bias corrections with powf
// 3 traffic: a second kernel updates the parameters from the stored moments
// 4 atomics: each warp, not each block, adds to the gradient's norm
// 5 divergence: small gradients take a path of their own, without clipping
// 6 coalescing: each thread takes four neighbouring vectors
#include "edit.h"
constexpr int N = 5 << 18, T = 256, EACH = 4;
using Rate = DoubleIn<1>;

__device__ float moved(float p, float m, float v, float c1, float c2) { return p * 0.999f - 0.01f * __fdividef(m * c1, sqrtf(v * c2) + 1e-3f); }
__device__ __noinline__ float clipped(float g, float limit) { return fminf(g, limit); }

__global__ void adam(const float4* __restrict__ state, const float4* __restrict__ gradient, float4* __restrict__ out, float* norm, float c1, float c2, float step, float limit) {
  if (E == 2) c1 = 1 / (1 - powf(0.9f, step)), c2 = 1 / (1 - powf(0.999f, step));
  float squares = 0;
#pragma unroll
  for (int j = 0; j < EACH; ++j) {
    int i = blockIdx.x * T * EACH + (E == 6 ? threadIdx.x * EACH + j : j * T + threadIdx.x);
    float4 p = state[i], m = state[N + i], v = state[2 * N + i], g = gradient[i];
    auto update = [&](float& p, float& m, float& v, float g) {
      if (E != 5) g = fminf(g, limit);
      else if (g > limit) g = clipped(g, limit);
      squares += g * g;
      m = Rate(0.9) * m + Rate(0.1) * g, v = Rate(0.999) * v + Rate(0.001) * g * g;
      if (E != 3) p = moved(p, m, v, c1, c2);
    };
    update(p.x, m.x, v.x, g.x), update(p.y, m.y, v.y, g.y), update(p.z, m.z, v.z, g.z), update(p.w, m.w, v.w, g.w);
    if (E != 3) out[i] = p;
    out[N + i] = m, out[2 * N + i] = v;
  }
  squares = E == 4 ? warp_sum(squares) : block_sum(squares);
  if (threadIdx.x % (E == 4 ? 32 : T) == 0) atomicAdd(norm, squares / (4 * N));
}

__global__ void apply(const float4* __restrict__ state, float4* out, float c1, float c2) {
  int i = blockIdx.x * T + threadIdx.x;
  float4 p = state[i], m = out[N + i], v = out[2 * N + i];
  out[i] = make_float4(moved(p.x, m.x, v.x, c1, c2), moved(p.y, m.y, v.y, c1, c2), moved(p.z, m.z, v.z, c1, c2), moved(p.w, m.w, v.w, c1, c2));
}

RUN {
  float c1 = 1 / (1 - powf(0.9f, 500)), c2 = 1 / (1 - powf(0.999f, 500)), *norm = y + 12 * N;
  cudaMemsetAsync(norm, 0, sizeof(float), stream);
  adam<<<N / T / EACH, T, 0, stream>>>((const float4*)a, (const float4*)b, (float4*)y, norm, c1, c2, 500, 0.8f);
  if (E == 3) apply<<<N / T, T, 0, stream>>>((const float4*)a, (float4*)y, c1, c2);
  return cudaGetLastError();
}
