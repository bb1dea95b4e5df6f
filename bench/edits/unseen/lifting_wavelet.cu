// 1 bank-conflicts: the even and odd samples stay interleaved in shared memory
// 2 barriers: blocks of 1024 threads, with two pairs for each between barriers, not eight
// 3 coalescing: the row is loaded one float at a time, even samples and then odd ones
// 4 fp64: the lifting coefficients are double literals
// 5 traffic: the row is copied to the output first, and transformed in place
// 6 instructions: the bands are divided by their gains
#include "edit.h"
constexpr int ROWS = 4096, HALF = 2048, T = E == 2 ? 1024 : 256, EACH = HALF / T;

__global__ void copy(const float4* a, float4* y) { y[blockIdx.x * 256 + threadIdx.x] = a[blockIdx.x * 256 + threadIdx.x]; }

__global__ void __launch_bounds__(T) lift(const float* a, float* y, float gain) {
  __shared__ float line[2 * HALF];
  auto at = [&](int odd, int i) -> float& { return line[E == 1 ? 2 * i + odd : odd * HALF + i]; };
  int t = threadIdx.x, first = blockIdx.x * 2 * HALF;
  if (E == 3) {
    for (int odd = 0; odd < 2; ++odd)
      for (int j = 0; j < EACH; ++j) at(odd, j * T + t) = a[first + 2 * (j * T + t) + odd];
  } else
    for (int j = 0; j < EACH; ++j) {
      float2 v = ((const float2*)(a + first))[j * T + t];
      at(0, j * T + t) = v.x, at(1, j * T + t) = v.y;
    }
  const DoubleIn<4> k[4] = {-1.586134342, -0.05298011854, 0.8829110762, 0.4435068522};
#pragma unroll
  for (int s = 0; s < 4; ++s) {
    __syncthreads();
#pragma unroll
    for (int j = 0; j < EACH; ++j) {
      int i = j * T + t, from = s % 2;
      at(1 - from, i) += k[s] * (at(from, i) + at(from, from ? max(i - 1, 0) : min(i + 1, HALF - 1)));
    }
  }
  float inverse = 1 / gain;
  for (int j = 0; j < EACH; ++j) {
    int i = j * T + t;
    y[first + i] = 4 + (E == 6 ? at(0, i) / gain : at(0, i) * inverse);
    y[first + HALF + i] = 4 + (E == 6 ? at(1, i) / inverse : at(1, i) * gain);
  }
}

RUN {
  if (E == 5) copy<<<ROWS * HALF / 2 / 256, 256, 0, stream>>>((const float4*)a, (float4*)y);
  lift<<<ROWS, T, 0, stream>>>(E == 5 ? y : a, y, 1.230174105f);
  return cudaGetLastError();
}
