// 1 atomics: every thread adds its sums to the global totals, with no stage in shared memory
// 2 fp64: the mean and variance are finished in double
// 3 latency: the statistics' loop is not unrolled, and a block takes four times as many pixels
// 4 instructions: expf and a division in place of the fast forms
// 5 traffic: the activation is a kernel of its own
// 6 bank-conflicts: the groups' sums in shared memory are 32 words apart
#include "edit.h"
constexpr int IMAGES = 16, PIXELS = 4096, C = 256, GROUPS = 32, T = 256, SPAN = E == 3 ? 256 : 64, GAP = E == 6 ? 32 : 1;
__device__ float totals[IMAGES * 2 * GROUPS];
__device__ float silu(float x) { return E == 4 ? x / (1 + expf(-x)) : __fdividef(x, 1 + __expf(-x)); }

__global__ void clear() { totals[threadIdx.x] = 0; }

__global__ void statistics(const float4* __restrict__ a, int span) {
  __shared__ float part[2 * GROUPS * GAP];
  int t = threadIdx.x, g = t % 64 / 2;
  if (t < 2 * GROUPS) part[t * GAP] = 0;
  __syncthreads();
  float sum = 0, squares = 0, *own = totals + blockIdx.y * 2 * GROUPS;
#pragma unroll(E == 3 ? 1 : 4)
  for (int p = 0; p < span; p += 4) {
    float4 v = a[(blockIdx.y * PIXELS + blockIdx.x * span + p) * (C / 4) + t];
    sum += v.x + v.y + v.z + v.w, squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  }
  if (E == 1) {
    atomicAdd(own + g, sum), atomicAdd(own + GROUPS + g, squares);
    return;
  }
  atomicAdd(part + g * GAP, sum), atomicAdd(part + (GROUPS + g) * GAP, squares);
  __syncthreads();
  if (t < 2 * GROUPS) atomicAdd(own + t, part[t * GAP]);
}

__global__ void apply(const float4* __restrict__ a, const float4* __restrict__ b, float4* __restrict__ y) {
  int t = threadIdx.x, g = blockIdx.y * 2 * GROUPS + t % 64 / 2;
  DoubleIn<2> count = PIXELS * 8, m = totals[g] / count;
  float mean = m, scale = rsqrt(totals[g + GROUPS] / count - m * m + 1e-5f);
  float4 w = b[t % 64];
  auto f = [&](float x, float gain) { return x = (x - mean) * scale * gain + 2, E == 5 ? x : silu(x); };
  for (int j = 0; j < 4; ++j) {
    int i = blockIdx.y * PIXELS * (C / 4) + (blockIdx.x * 4 + j) * T + t;
    float4 v = a[i];
    y[i] = make_float4(f(v.x, w.x), f(v.y, w.y), f(v.z, w.z), f(v.w, w.w));
  }
}

__global__ void activate(float4* y) {
  float4& v = y[blockIdx.x * T + threadIdx.x];
  v = make_float4(silu(v.x), silu(v.y), silu(v.z), silu(v.w));
}

RUN {
  clear<<<1, IMAGES * 2 * GROUPS, 0, stream>>>();
  statistics<<<dim3(PIXELS / SPAN, IMAGES), T, 0, stream>>>((const float4*)a, SPAN);
  apply<<<dim3(PIXELS / 16, IMAGES), T, 0, stream>>>((const float4*)a, (const float4*)b, (float4*)y);
  if (E == 5) activate<<<(1 << 22) / T, T, 0, stream>>>((float4*)y);
  return cudaGetLastError();
}
